package smi

import (
	"strings"
	"time"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/replicator/status"
)

const detailComment = "The database's own words, which may quote rows; NULL without SELECT ON cdr_rows.*"

func errorTable() Table {
	type row = status.Error
	return newTable("syscdrerror", "The errors of the whole domain; a repeating error is one row", View.Errors,
		integer("errornum", "Return code", func(_ View, e row) int { return int(e.Code) }),
		serverName("errorserv", "Server where it happened", func(e row) catalog.ID { return e.Server }),
		bigint("errorseqnum", "Its number at that server", func(_ View, e row) int64 { return e.Seq }),
		prose("errorstmnt", "The message", func(_ View, e row) string { return e.Message }),
		datetime("errortime", "When it first happened", func(e row) time.Time { return e.First }),
		serverName("sendserv", "Server whose data caused it, if any", func(e row) catalog.ID { return e.Sender }).orNull(),
		fixed[row]("reviewed", "Y if an administrator has marked it", letterType, "N"),
		bigint("errorcount", "How often it has happened", func(_ View, e row) int64 { return e.Count }),
		datetime("lasttime", "When it last happened", func(e row) time.Time { return e.Last }),
		prose("detail", detailComment, func(v View, e row) string { return v.guarded(e.Detail) }).orNull(),
	)
}

func spoolTable() Table {
	type row = status.Spooled
	return newTable("syscdrats", "Transactions that a target refused, kept whole", View.Spools,
		bigint("id", "The id for RETRY TRANSACTION and DISCARD TRANSACTION", func(_ View, s row) int64 { return s.ID }),
		serverName("source", "Source server", func(s row) catalog.ID { return s.Route.Source.Server }),
		serverName("target", "Target server", func(s row) catalog.ID { return s.Route.Target.Server }),
		datetime("time", "When it was refused", func(s row) time.Time { return s.Time }),
		prose("error", "Why", func(_ View, s row) string { return s.Error }),
		word("state", "HELD (its lane waits), SPOOLED (its lane went on), RETRIED or DISCARDED", func(_ View, s row) string { return string(s.State) }),
		word("dbsname", "Source database", func(_ View, s row) string { return s.Route.Source.Database }),
		word("target_dbsname", "Target database", func(_ View, s row) string { return s.Route.Target.Database }),
		prose("replicates", "The replicates that it changes, separated by commas", func(_ View, s row) string { return strings.Join(s.Replicates, ",") }),
		bigint("rowcount", "Rows that it changes", func(_ View, s row) int64 { return s.Rows }),
		word("commit_position", "Its position in the source's log", func(_ View, s row) string { return s.Position }),
		datetime("commit_time", "When it committed at the source", func(s row) time.Time { return s.CommitTime }),
		prose("detail", detailComment, func(v View, s row) string { return v.guarded(s.Detail) }).orNull(),
	)
}
