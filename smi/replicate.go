package smi

import (
	"cmp"

	"github.com/dolthub/go-mysql-server/sql/types"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/replicator/status"
)

func replicateTable() Table {
	type row = status.ReplicateView
	return newTable("syscdrrepl", "The replicates", View.Replicates,
		word("replname", "Replicate name", func(_ View, r row) string { return r.Name }),
		word("grpname", "Its group; NULL for none", func(v View, r row) string { return v.Catalog.Group(r.Group).Name }).orNull(),
		word("replstate", stateComment, func(_ View, r row) string { return string(r.State) }),
		fixed[row]("freqtype", "C continuous", letterType, "C"),
		null[row]("freqmin", "Minute of its schedule; NULL if continuous", types.Int32),
		null[row]("freqhour", "Hour of its schedule; NULL if continuous", types.Int32),
		null[row]("freqday", "Day of its schedule; NULL if continuous", types.Int32),
		fixed[row]("scope", "Scope of conflict resolution: R row", letterType, "R"),
		fixed[row]("invokerowspool", "Y if it writes row spool files", letterType, "N"),
		fixed[row]("invoketranspool", "Y if it writes transaction spool files", letterType, "N"),
		fixed[row]("primresolution", "Conflict rule: A always apply", letterType, "A"),
		null[row]("secresolution", "Second conflict rule; NULL for none", letterType),
		null[row]("storedprocname", "Conflict procedure; NULL for none", wordType),
		fixed[row]("istriggerfire", "Y if the targets' triggers fire", letterType, "N"),
		fixed[row]("iscanonical", "Y if floats are converted; they always travel exactly", letterType, "N"),
		word("onerror", "What a target does after a data error: HALT or SPOOL", func(_ View, r row) string {
			return string(cmp.Or(r.Options.OnError, catalog.OnErrorHalt))
		}),
	)
}

const stateComment = "PENDING, DEFN FAILED, INACTIVE, ACTIVE, QUIESCENT or NEEDS SYNC"

type participant struct {
	replicate string
	status.PartView
}

func participants(v View) (all []participant) {
	for _, r := range v.Replicates() {
		for _, part := range r.Parts {
			all = append(all, participant{r.Name, part})
		}
	}
	return all
}

func participantTable() Table {
	type row = participant
	return newTable("syscdrpart", "The participants of each replicate", participants,
		word("replname", "Replicate name", func(_ View, p row) string { return p.replicate }),
		serverName("servername", "Server name", func(p row) catalog.ID { return p.Site.Server }),
		word("partstate", stateComment, func(_ View, p row) string { return string(p.State) }),
		letter("partmode", "P primary, R target", func(_ View, p row) string { return string(p.Mode) }),
		fixed[row]("usetabowner", "1 if rows are applied as the table's owner", types.Int32, int32(0)),
		word("dbsname", "Database, as --db names it", func(_ View, p row) string { return p.Site.Database }),
		word("owner", "Schema", func(_ View, p row) string { return p.Table.Schema }),
		word("tabname", "Table", func(_ View, p row) string { return p.Table.Name }),
		prose("selectstmnt", "The rows and columns that take part", func(_ View, p row) string { return "select * from " + p.Table.String() }),
		prose("note", "Why it is in that state", func(_ View, p row) string { return p.Note }).orNull(),
	)
}

func groupTable() Table {
	type row = catalog.Group
	return newTable("syscdrgrp", "The groups of replicates",
		func(v View) []row { return v.Catalog.Groups() },
		word("grpname", "Group name", func(_ View, g row) string { return g.Name }),
		fixed[row]("isseq", "Y if its transactions are applied in commit order", letterType, "Y"),
	)
}
