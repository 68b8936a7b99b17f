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
			queued = append(queued, d.Changes(s.ID, d.Catalog.Records())...)
		}
	}
	return queued
}

// Changes lists records that wait for a server, oldest first. Those of one statement are one change.
func (d Domain) Changes(to catalog.ID, records catalog.Records) (queued []Queued) {
	all := slices.Concat(
		measure(records.Servers, func(r catalog.Server) catalog.Meta { return r.Meta }),
		measure(records.Settings, func(r catalog.Setting) catalog.Meta { return r.Meta }),
		measure(records.Replicates, func(r catalog.Replicate) catalog.Meta { return r.Meta }),
		measure(records.Groups, func(r catalog.Group) catalog.Meta { return r.Meta }))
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

// measured is a record, with its size on a link.
type measured struct {
	catalog.Meta
	size int64
}

func measure[R any](records []R, meta func(R) catalog.Meta) (all []measured) {
	for _, r := range records {
		data, _ := json.Marshal(r) // records are plain data
		all = append(all, measured{meta(r), int64(len(data))})
	}
	return all
}
