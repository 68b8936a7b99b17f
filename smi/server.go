package smi

import (
	"time"

	"github.com/dolthub/go-mysql-server/sql/types"

	"cdr.example/cdr/catalog"
)

func serverTable() Table {
	type row = catalog.Server
	number := func(_ View, s row) int { return s.Number }
	queueDir := func(v View, s row) string { return v.Reports[s.ID].QueueDir }
	return newTable("syscdrserver", "The servers of the domain, as this one sees them",
		func(v View) []row { return v.Catalog.Servers() },
		integer("servid", "Server id", number),
		word("servername", "Server name", func(_ View, s row) string { return s.Name }),
		letter("connstate", "Link from this server: C connected, D dropped and retried, L local", connectionState),
		bigint("connstatechange", "When connstate last changed, in Unix seconds", func(v View, s row) int64 { return connectionChange(v, s).Unix() }),
		letter("servstate", "A active, S suspended, Q invited but not yet joined", serverState),
		fixed[row]("ishub", "Y if it forwards for other servers", letterType, "N"),
		fixed[row]("isleaf", "Y if it is a leaf", letterType, "N"),
		integer("rootserverid", "Id of its root; a root's own", number),
		null[row]("forwardnodeid", "Id of its parent; NULL for a root", types.Int32),
		fixed[row]("idletimeout", "Minutes before an idle link closes; 0 for never", types.Int32, int32(0)),
		prose("sendqueueloc", "Folder of its send queues", queueDir).orNull(),
		prose("rcvqueueloc", "Folder of its receive queues", queueDir).orNull(),
		prose("atsdir", "Folder of its transaction spool files", func(v View, s row) string { return v.Reports[s.ID].ATSDir }).orNull(),
		prose("risdir", "Folder of its row spool files", func(v View, s row) string { return v.Reports[s.ID].RISDir }).orNull(),
		prose("address", "Where other servers dial it", func(_ View, s row) string { return s.Address }).orNull(),
		prose("reason", "Why the link to it is down", linkError).orNull(),
		bigint("versions", "Row versions that its last pruning kept; NULL until it has reported", func(v View, s row) int64 { return v.Reports[s.ID].Versions }).
			when(func(v View, s row) bool { return !v.Reports[s.ID].AsOf.IsZero() }),
	)
}

func connectionState(v View, s catalog.Server) string {
	switch {
	case s.ID == v.Self:
		return "L"
	case v.Links[s.ID].Connected:
		return "C"
	}
	return "D"
}

// connectionChange falls back on the server's definition, since which a link
// with no history has been as it is.
func connectionChange(v View, s catalog.Server) time.Time {
	if since := v.Links[s.ID].Since; !since.IsZero() {
		return since
	}
	return time.UnixMicro(s.Created.Time)
}

func serverState(v View, s catalog.Server) string {
	switch {
	case v.Catalog.Suspended(s.ID):
		return "S"
	case !s.Joined():
		return "Q"
	}
	return "A"
}

func linkError(v View, s catalog.Server) string {
	if v.Reachable(s.ID) {
		return ""
	}
	return v.Links[s.ID].Error
}
