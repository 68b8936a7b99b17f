package status

import (
	"cmp"
	"encoding/json"
	"slices"
	"time"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/replicator/change"
)

// Invited lists the catalog once for each server that is invited and has not joined.
func (d Domain) Invited() (queued []Queued) {
	for _, s := range d.Catalog.Servers() {
		if !s.Joined() {
			queued = append(queued, d.Changes(s.ID, d.Catalog.RecordsFor(s.ID), 0)...)
		}
	}
	return queued
}

// Changes lists the records written after a time, as they wait for a server, oldest first. Those of one statement are one change.
func (d Domain) Changes(to catalog.ID, records catalog.Records, after int64) (queued []Queued) {
	all := slices.Concat(
		measure(records.Servers, func(r catalog.Server) catalog.Meta { return r.Meta }),
		measure(records.Settings, func(r catalog.Setting) catalog.Meta { return r.Meta }),
		measure(records.Replicates, func(r catalog.Replicate) catalog.Meta { return r.Meta }),
		measure(records.Groups, func(r catalog.Group) catalog.Meta { return r.Meta }))
	all = slices.DeleteFunc(all, func(r measured) bool { return r.Version.Time <= after })
	slices.SortStableFunc(all, func(a, b measured) int { return cmp.Or(a.Version.Compare(b.Version), cmp.Compare(a.ID, b.ID)) })
	for i, r := range all {
		if v := r.Version; i == 0 || v != all[i-1].Version {
			queued = append(queued, Queued{
				Origin: v.Writer, From: d.Self, To: to, Position: change.Position(v.Time), Time: time.UnixMicro(v.Time).UTC(), Frame: uint64(v.Time), Index: len(queued) + 1,
			})
		}
		last := &queued[len(queued)-1]
		last.Pieces = append(last.Pieces, Piece{r.ID, r.size})
	}
	return queued
}

// Unreported lists the lanes here that have applied transactions from behind a neighbour since the report that it last took.
func (d Domain) Unreported(neighbour catalog.ID, taken Report) (queued []Queued) {
	told := map[track]int64{}
	for _, a := range taken.Appliers {
		told[track{a.Route, a.Lane}] = a.Counts.TxnsCommitted + a.Counts.TxnsAborted
	}
	for _, a := range d.Reports[d.Self].Appliers {
		if source := a.Route.Source.Server; d.Catalog.NextHop(d.Self, source) == neighbour && a.Counts.TxnsCommitted+a.Counts.TxnsAborted > told[track{a.Route, a.Lane}] {
			queued = append(queued, Queued{
				Origin: source, From: d.Self, To: neighbour, Position: a.Offset, Time: a.CommitTime, Frame: a.Frame, Index: 2 + len(queued), Pieces: []Piece{{Size: sizeOf(a)}},
			})
		}
	}
	return queued
}

// sizeOf returns the size of plain data on a link.
func sizeOf[T any](value T) int64 {
	data, _ := json.Marshal(value) // it cannot fail
	return int64(len(data))
}

// measured is a record, with its size on a link.
type measured struct {
	catalog.Meta
	size int64
}

func measure[R any](records []R, meta func(R) catalog.Meta) (all []measured) {
	for _, r := range records {
		all = append(all, measured{meta(r), sizeOf(r)})
	}
	return all
}
