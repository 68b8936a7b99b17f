package smi

import (
	"time"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/replicator/status"
)

func lagTable() Table {
	type row = status.LaneView
	return newTable("syscdrlag", "Delivery from each database to each other", View.Lanes,
		serverName("source", "Source server", func(l row) catalog.ID { return l.Route.Source.Server }),
		serverName("target", "Target server", func(l row) catalog.ID { return l.Route.Target.Server }),
		word("dbsname", "Source database", func(_ View, l row) string { return l.Route.Source.Database }),
		word("lane", "main, or a replicate or group that is suspended, scheduled or parallel", func(_ View, l row) string { return l.Name }),
		word("state", "OK, COPYING, BEHIND, SCHEDULED, SUSPENDED, HELD, UNREACHABLE or NEEDS SYNC", func(_ View, l row) string { return string(l.State) }),
		bigint("lag_ms", "How far the target is behind; NULL until something is applied", func(_ View, l row) int64 { return l.Lag.Milliseconds() }).
			when(func(_ View, l row) bool { return !l.AppliedCommitTime.IsZero() }),
		bigint("queued_txns", "Transactions captured but not yet applied", func(_ View, l row) int64 { return l.QueuedTxns }),
		bigint("queued_bytes", "Their size", func(_ View, l row) int64 { return l.QueuedBytes }),
		word("applied_position", "Position in the source's log up to which all is applied", func(_ View, l row) string { return l.AppliedPosition }).orNull(),
		datetime("applied_commit_time", "Commit time at that position", func(l row) time.Time { return l.AppliedCommitTime }),
		prose("reason", "Why the state is not OK", func(_ View, l row) string { return l.Reason }).orNull(),
		prose("fix", "What to do about it", func(_ View, l row) string { return l.Fix }).orNull(),
		datetime("as_of", "Time of the oldest report behind this row", func(l row) time.Time { return l.AsOf }),
		word("target_dbsname", "Target database", func(_ View, l row) string { return l.Route.Target.Database }),
		word("captured_position", "Position in the source's log up to which all is queued", func(_ View, l row) string { return l.CapturedPosition }).orNull(),
	)
}

func queueTable() Table {
	type row = status.QueueView
	source := func(q row) catalog.ID { return q.Source }
	target := func(q row) catalog.ID { return q.Target }
	return newTable("syscdrq", "What each replicate has queued from each server for each other", View.Queues,
		serverNumber("srvid", "Id of the destination server", target),
		integer("repid", "Replicate id", func(_ View, q row) int { return int(q.Replicate.ID.Number()) }),
		serverNumber("srcid", "Id of the source server", source),
		serverName("srvname", "Destination server", target),
		word("replname", "Replicate name", func(_ View, q row) string { return q.Replicate.Name }),
		serverName("srcname", "Source server", source),
		bigint("bytesqued", "Bytes captured but not yet applied", func(_ View, q row) int64 { return q.Bytes }),
	)
}

func jobTable() Table {
	type row = status.JobView
	return newTable("syscdrjob", "The last copy, and the last checks and syncs, of each table from each source to each target", View.Jobs,
		bigint("id", "Job id", func(_ View, j row) int64 { return j.ID }),
		word("replname", "Replicate name", func(_ View, j row) string { return j.Replicate.Name }),
		serverName("source", "Source server", func(j row) catalog.ID { return j.Source.Server }),
		serverName("target", "Target server", func(j row) catalog.ID { return j.Target.Site.Server }),
		word("target_dbsname", "Target database", func(_ View, j row) string { return j.Target.Site.Database }),
		word("owner", "Target schema", func(_ View, j row) string { return j.Target.Table.Schema }),
		word("tabname", "Target table", func(_ View, j row) string { return j.Target.Table.Name }),
		word("state", "WAITING, RUNNING, INDEXING, DONE, FAILED or CANCELLED", func(_ View, j row) string { return string(j.State) }),
		bigint("rows_done", "Rows copied or compared", func(_ View, j row) int64 { return j.RowsDone }),
		bigint("rows_total", "Rows in all; an estimate until the job is done", func(_ View, j row) int64 { return j.RowsTotal }),
		double("percent_done", "rows_done as a share of rows_total", percentDone),
		bigint("seconds_left", "Estimated time left; NULL if unknown", func(_ View, j row) int64 { return int64(j.Left.Round(time.Second).Seconds()) }).
			when(func(_ View, j row) bool { return j.Left >= 0 }),
		datetime("started", "When it began", func(j row) time.Time { return j.Started }),
		datetime("finished", "When it ended", func(j row) time.Time { return j.Finished }),
		prose("reason", "What it waits for, or why it did not get through", func(_ View, j row) string { return j.Reason }).orNull(),
		word("kind", "COPY, CHECK, REPAIR or SYNC", func(_ View, j row) string { return string(j.Kind) }),
		found("missing", "Rows that the target lacked", func(t status.Tally) int64 { return t.Missing }),
		found("extra", "Rows that only the target had", func(t status.Tally) int64 { return t.Extra }),
		found("different", "Rows whose values differed", func(t status.Tally) int64 { return t.Different }),
		found("skipped", "Rows that were being written each time that they were looked at", func(t status.Tally) int64 { return t.Skipped }),
	)
}

// percentDone rounds down to a tenth. The total is only an estimate, so 100 is
// kept for a job that has all its rows.
func percentDone(_ View, j status.JobView) float64 {
	if j.State == status.JobDone || j.State == status.JobIndexing {
		return 100
	}
	return float64(min(999, 1000*j.RowsDone/max(1, j.RowsTotal))) / 10
}
