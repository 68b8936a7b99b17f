package smi

import (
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
		choice("scope", "Scope of conflict resolution: T transaction, R row", "T", "R", func(r row) bool { return r.Options.WholeTransactions }),
		choice("invokerowspool", "Y if it writes row spool files", "Y", "N", func(r row) bool { return r.Options.RIS }),
		choice("invoketranspool", "Y if it writes transaction spool files", "Y", "N", func(r row) bool { return r.Options.ATS }),
		letter("primresolution", "Conflict rule: A always, I ignore, T timestamp, D delete wins, S procedure", func(_ View, r row) string { return ruleLetters[r.Rule()] }),
		fixed[row]("secresolution", "S if a procedure settles equal times; otherwise NULL", letterType, ruleLetters[catalog.RuleProcedure]).
			when(func(_ View, r row) bool { return r.Rule() == catalog.RuleTimestamp && r.Options.Procedure.Name != "" }),
		prose("storedprocname", "Conflict function, with its schema if one was stated; NULL for none", functionName).orNull(),
		choice("istriggerfire", "Y if triggers fire on the rows that it applies", "Y", "N", func(r row) bool { return r.Options.FireTriggers }),
		fixed[row]("iscanonical", "Y if floats are converted; they always travel exactly", letterType, "N"),
		word("onerror", "What a target does after a data error: HALT or SPOOL", func(_ View, r row) string { return string(r.OnError()) }),
	)
}

var ruleLetters = map[catalog.Rule]string{
	catalog.RuleAlways: "A", catalog.RuleIgnore: "I", catalog.RuleTimestamp: "T", catalog.RuleDeleteWins: "D", catalog.RuleProcedure: "S",
}

func functionName(_ View, r status.ReplicateView) string {
	f := r.Options.Procedure
	if f.Schema == "" {
		return f.Name
	}
	return f.Schema + "." + f.Name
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
		integer("usetabowner", "1 if rows are applied as the table's owner, otherwise 0", usesOwner),
		word("dbsname", "Database, as --db names it", func(_ View, p row) string { return p.Site.Database }),
		word("owner", "Schema", func(_ View, p row) string { return p.Table.Schema }),
		word("tabname", "Table", func(_ View, p row) string { return p.Table.Name }),
		prose("selectstmnt", "The rows and columns that take part", func(_ View, p row) string { return "select * from " + p.Table.String() }),
		prose("note", "Why it is in that state", func(_ View, p row) string { return p.Note }).orNull(),
	)
}

func usesOwner(_ View, p participant) int {
	if p.AsOwner {
		return 1
	}
	return 0
}

func groupTable() Table {
	type row = catalog.Group
	return newTable("syscdrgrp", "The groups of replicates",
		func(v View) []row { return v.Catalog.Groups() },
		word("grpname", "Group name", func(_ View, g row) string { return g.Name }),
		fixed[row]("isseq", "Y if its transactions are applied in commit order", letterType, "Y"),
	)
}
