package smi

import (
	"time"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/replicator/status"
)

func entryTable() Table {
	type row = status.Operation
	return newTable("syscdriqueue", "The entries of devices and interface clients that wait to be applied", func(v View) []row { return v.Entries },
		bigint("id", "The id for ALTER, RETRY and DISCARD ENTRY", func(_ View, o row) int64 { return o.ID }),
		word("mid", "The device or client", func(_ View, o row) string { return o.Sender }),
		prose("tabname", "Its table", func(_ View, o row) string { return o.Table.Name }),
		prose("op", "I insert, U update, D delete; a client's as it wrote it", func(_ View, o row) string { return o.Op }),
		rowData("data", "Its values, as JSON", func(o row) string { return o.Data }),
		word("state", "WAITING, HELD (those after it wait) or SPOOLED (they went on)", func(_ View, o row) string { return string(o.State) }),
		prose("error", "Why it was refused", func(_ View, o row) string { return o.Error }).orNull(),
		serverName("servername", "Server that is to apply it", func(o row) catalog.ID { return o.Site.Server }),
		word("dbsname", "Its database there", func(_ View, o row) string { return o.Site.Database }),
		word("owner", "Its table's schema", func(_ View, o row) string { return o.Table.Schema }).orNull(),
		datetime("time", "When it was made", func(o row) time.Time { return o.Time }),
		bigint("ats_id", "Its transaction in syscdrats; NULL unless that was refused", func(_ View, o row) int64 { return o.Spool }).
			when(func(_ View, o row) bool { return o.Spool != 0 }),
		rowData("detail", detailComment, func(o row) string { return o.Detail }),
	).needing(status.WithEntries)
}

func clientTable() Table {
	type row = catalog.Client
	return newTable("syscdrclient", "Interface clients", func(v View) []row { return v.Catalog.Clients() },
		word("mid", "Its name", func(_ View, c row) string { return c.Name }),
		serverName("servername", "Server that applies its entries", func(c row) catalog.ID { return c.Site.Server }),
		word("dbsname", "Database that takes them", func(_ View, c row) string { return c.Site.Database }),
		prose("dates", "Its date mask", func(_ View, c row) string { return c.Dates }).orNull(),
		letter("state", "A active, S apply is suspended", func(v View, c row) string {
			if v.Catalog.ApplySuspended(c.Site.Server, c.Sender()) {
				return "S"
			}
			return "A"
		}),
	)
}

func idTable() Table {
	type row = status.IDPair
	id := func(name, comment string, value func(row) int64) column[row] {
		return bigint(name, comment+"; NULL without SELECT ON cdr_rows.*", func(_ View, p row) int64 { return value(p) }).when(func(v View, _ row) bool { return v.RowData })
	}
	return newTable("syscdridmap", "The rows that devices have made under TRANSLATE KEYS", func(v View) []row { return v.IDs },
		serverName("mid", "The device", func(p row) catalog.ID { return p.Route.Source.Server }),
		word("tabname", "The table", func(_ View, p row) string { return p.Table.Name }),
		id("localid", "The id that the device gave it", func(p row) int64 { return p.Local }),
		id("realid", "Its id everywhere else", func(p row) int64 { return p.Real }),
		serverName("servername", "Server that gave it that", func(p row) catalog.ID { return p.Route.Target.Server }),
		word("dbsname", "Its database there", func(_ View, p row) string { return p.Route.Target.Database }),
		word("owner", "The table's schema", func(_ View, p row) string { return p.Table.Schema }),
	).needing(status.WithIDs)
}
