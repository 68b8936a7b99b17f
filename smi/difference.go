package smi

import (
	"cdr.example/cdr/catalog"
	"cdr.example/cdr/replicator/status"
)

// difference is a row that a job found to differ.
type difference struct {
	job *status.JobView
	status.Difference
}

func differences(v View) (all []difference) {
	for _, job := range v.Jobs() {
		for _, d := range job.Differences {
			all = append(all, difference{&job, d})
		}
	}
	return all
}

func differenceTable() Table {
	type row = difference
	return newTable("syscdrdiff", "The rows that differed in the last check or sync of each table from each source to each target", differences,
		bigint("job", "Its id in syscdrjob", func(_ View, d row) int64 { return d.job.ID }),
		word("replname", "Replicate name", func(_ View, d row) string { return d.job.Replicate.Name }),
		serverName("source", "Server that was compared with", func(d row) catalog.ID { return d.job.Source.Server }),
		serverName("servername", "Server whose row differs", func(d row) catalog.ID { return d.job.Target.Site.Server }),
		word("dbsname", "Its database", func(_ View, d row) string { return d.job.Target.Site.Database }),
		word("owner", "Its schema", func(_ View, d row) string { return d.job.Target.Table.Schema }),
		word("tabname", "Its table", func(_ View, d row) string { return d.job.Target.Table.Name }),
		word("kind", "MISSING there, EXTRA there, or DIFFERENT", func(_ View, d row) string { return string(d.Kind) }),
		rowData("rowkey", "The key as JSON, or the row if there is no key", func(d row) string { return d.Key }),
		bigint("copies", "How many such rows; above 1 only if there is no key", func(_ View, d row) int64 { return d.Copies }),
		choice("repaired", "Y if the job has written, deleted or merged it", "Y", "N", func(d row) bool {
			return d.job.Extra != "" && !d.Unmerged && (d.Kind != status.Extra || d.job.Extra != catalog.ExtraKeep)
		}),
	)
}

// found is a count of a job that compares.
func found(name, comment string, count func(status.Tally) int64) column[status.JobView] {
	return bigint(name, comment+"; NULL for a copy", func(_ View, j status.JobView) int64 { return count(j.Tally) }).
		when(func(_ View, j status.JobView) bool { return j.Kind != status.JobCopy })
}
