package smi

import (
	"slices"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/replicator/status"
)

// queuedFor is what this server has queued of a replicate or group for a server.
type queuedFor struct {
	server catalog.ID
	object catalog.Object
}

// queuedHere is all that is on its way from this server or, at a forwarder, what that holds.
func (v View) queuedHere(q status.QueueView) (bytes int64) {
	if q.Source == v.Self {
		return q.Bytes
	}
	for _, f := range v.own().Forwards {
		for _, backlog := range f.Queues {
			if f.Origin.Server == q.Source && backlog.Server == v.Catalog.NextHop(v.Self, q.Target) {
				bytes += backlog.Bytes[q.Replicate.ID]
			}
		}
	}
	return bytes
}

func queuedTable() Table {
	type row struct {
		queuedFor
		bytes int64
	}
	rows := func(v View) (rows []row) {
		at := map[queuedFor]int{}
		for _, q := range v.Queues() {
			path := v.Catalog.Path(q.Source, q.Target)
			if q.Source != v.Self && !slices.Contains(path[:len(path)-1], v.Self) {
				continue
			}
			key := queuedFor{q.Target, v.Catalog.Controller(q.Replicate)}
			if _, listed := at[key]; !listed {
				at[key], rows = len(rows), append(rows, row{queuedFor: key})
			}
			rows[at[key]].bytes += v.queuedHere(q)
		}
		return rows
	}
	return newTable("syscdrqueued", "What this server has queued for each other, of each group and each replicate that is in none", rows,
		serverName("servername", "Destination server", func(q row) catalog.ID { return q.server }),
		word("name", "Group or replicate name", func(_ View, q row) string { return q.object.Name }),
		bigint("bytesqueued", "Bytes captured here and not yet applied, or waiting here to be forwarded", func(_ View, q row) int64 { return q.bytes }),
	)
}

// progress is a replicate on a lane.
type progress struct {
	replicate catalog.ID
	*status.Applier
}

func progresses(v View) (all []progress) {
	for _, s := range v.Catalog.Servers() {
		for _, applier := range v.Reports[s.ID].Appliers {
			for _, r := range v.Catalog.Replicates() {
				if flow, flows := r.Flow(applier.Route); flows && r.Lane() == applier.Lane && flow.Run().Generation != 0 && applier.Offset != 0 {
					all = append(all, progress{r.ID, &applier})
				}
			}
		}
	}
	return all
}

func progressTable() Table {
	type row = progress
	source := func(p row) catalog.ID { return p.Route.Source.Server }
	return newTable("syscdrprog", "How far each destination has applied each replicate from each source", progresses,
		serverNumber("dest_id", "Id of the destination server", func(p row) catalog.ID { return p.Route.Target.Server }),
		integer("group_id", "Replicate id, as repid in syscdrq", func(_ View, p row) int { return int(p.replicate.Number()) }),
		serverNumber("source_id", "Id of the source server", source),
		serverNumber("key_acked_srv", "Id of the server in whose log the position lies", source),
		bigint("key_acked_lgid", "High half of the position up to which all is applied", func(_ View, p row) int64 { return high(p.Offset) }),
		bigint("key_acked_lgpos", "Low half of that position", func(_ View, p row) int64 { return low(p.Offset) }),
		bigint("key_acked_seq", "How often the destination has stored its progress", func(_ View, p row) int64 { return p.Commits }),
		bigint("tx_stamp_1", "With tx_stamp_2, how far in the queue: all is applied up to this frame", func(_ View, p row) int64 { return int64(p.Frame) }),
		integer("tx_stamp_2", "Transactions of the next frame that are applied too", func(_ View, p row) int { return p.Within }),
		word("dbsname", "Source database", func(_ View, p row) string { return p.Route.Source.Database }),
		word("target_dbsname", "Target database", func(_ View, p row) string { return p.Route.Target.Database }),
	)
}

func sourceID(source catalog.ID) catalog.ID { return source }

func transactionTable() Table {
	return newTable("syscdrtx", "What this server has applied from each source since it started, or RESET STATISTICS", senders, append(
		[]column[catalog.ID]{serverNumber("srvid", "Id of the source server", sourceID)},
		countColumns("srvname", "txprocssd", "txcmmtd", "txabrtd", "rowscmmtd", "rowsabrtd")...)...)
}

func processedTable() Table {
	return newTable("syscdrtxproc", "The counts of syscdrtx, under longer names", senders,
		countColumns("servername", "txprocessed", "txcommitted", "txaborted", "rowscommitted", "rowsaborted")...)
}

func countColumns(server, processed, committed, aborted, rowsCommitted, rowsAborted string) []column[catalog.ID] {
	type row = catalog.ID
	return []column[row]{
		serverName(server, "Source server", sourceID),
		bigint(processed, "Transactions committed or aborted", func(v View, s row) int64 { return v.Counts(s).TxnsCommitted + v.Counts(s).TxnsAborted }),
		bigint(committed, "Transactions committed", func(v View, s row) int64 { return v.Counts(s).TxnsCommitted }),
		bigint(aborted, "Transactions aborted and spooled", func(v View, s row) int64 { return v.Counts(s).TxnsAborted }),
		bigint(rowsCommitted, "Rows committed", func(v View, s row) int64 { return v.Counts(s).RowsCommitted }),
		bigint(rowsAborted, "Rows of aborted transactions", func(v View, s row) int64 { return v.Counts(s).RowsAborted }),
		bigint("txbadcnt", "Transactions whose commit time was ahead of our clock", func(v View, s row) int64 { return v.Counts(s).TxnsAhead }),
	}
}

// senders lists the servers that send to this one, which may include itself.
func senders(v View) (servers []catalog.ID) {
	for _, route := range v.Catalog.Routes() {
		if route.Target.Server == v.Self && !slices.Contains(servers, route.Source.Server) {
			servers = append(servers, route.Source.Server)
		}
	}
	return servers
}

// briefServerTable is syscdrserver's first columns, some under shorter names.
func briefServerTable() Table {
	full := serverTable()
	renamed := map[string]string{"servername": "servname", "connstate": "cnnstate", "connstatechange": "cnnstatechg", "idletimeout": "timeout"}
	return full.abridged("syscdrs", full.Schema.IndexOfColName("idletimeout")+1, renamed)
}
