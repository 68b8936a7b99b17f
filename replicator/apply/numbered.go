package apply

import (
	"context"
	"hash/maphash"
	"slices"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/replicator/change"
	"cdr.example/cdr/replicator/conflict"
	"cdr.example/cdr/replicator/store"
)

// A database that cannot interleave its keys may give a new row the key of another site's new row. The two
// are not versions of one row, so neither may overwrite the other: each site refuses the other's insert,
// and for as long as that is unresolved also the later writes that are meant for it.

const sameNumber = "two sites have given its key to different new rows, and one of those must get another"

// contests holds the unresolved transactions that were refused for that, by the rows that they insert.
type contests map[contested][]int64

type contested struct {
	replicate catalog.ID
	key       uint64
}

func contestedBy(replicate catalog.ID, shape *change.Shape, c change.Change) contested {
	return contested{replicate, maphash.Bytes(rowSeed, shape.Identity(c.Row()))}
}

// contest notes the inserts of a spooled transaction, if it was refused for that.
func (s *session) contest(spool store.Spool) error {
	if !spool.State.Unresolved() || len(spool.Conflicts) == 0 || spool.Conflicts[0].Reason != sameNumber {
		return nil
	}
	if s.contests == nil {
		s.contests = contests{}
	}
	for units, err := range spoolUnits(s.Store, spool) {
		if err != nil {
			return err
		}
		for _, u := range units {
			for index, c := range u.txn.Changes.All() {
				if source := u.frame.Tables[index]; c.Op == change.Insert && len(s.contests) < maxSpooledRows {
					row := contestedBy(source.Replicate, source.Shape, c)
					s.contests[row] = appendOnce(s.contests[row], spool.Seq)
				}
			}
		}
	}
	return nil
}

// contested reports whether the insert of a change's row is in such a transaction.
func (s *session) contested(t *table, c change.Change) bool {
	if len(s.contests) == 0 {
		return false
	}
	row := contestedBy(t.ID, t.shape, c)
	if !slices.ContainsFunc(s.contests[row], func(seq int64) bool { return s.Store.Spool(seq).State.Unresolved() }) {
		delete(s.contests, row)
	}
	return len(s.contests[row]) > 0
}

// meetsAnother reports whether a change is meant for another row than the one that has its key here. A
// device gives way to its hub, which holds the device's own row as an entry.
func (w *writer) meetsAnother(ctx context.Context, t *table, m *meeting, v conflict.Verdict, contested bool) (bool, error) {
	if !t.atDevice && t.NumberedAlike(m.incoming, m.known, v) {
		return true, nil
	}
	if !contested || m.known.Origin == w.origin {
		return false, nil
	}
	return w.holds(ctx, t, m)
}

// holds reports whether the table has a row with just the key of a change.
func (w *writer) holds(ctx context.Context, t *table, m *meeting) (bool, error) {
	if err := w.flush(ctx); err != nil {
		return false, err
	}
	missing, err := w.target.Write(ctx, t.to, change.Step{Kind: change.StepLock, Shape: t.shape, Rows: []change.Row{t.shape.Identity(m.Row())}})
	return len(missing) == 0 && err == nil, err
}

// keepApart deals with such a change. A delete has nothing to remove here, and so a row can be given another key.
func (w *writer) keepApart(ctx context.Context, t *table, m *meeting) error {
	if m.Op == change.Delete {
		return nil
	}
	return w.abort(ctx, t, m, sameNumber, 0)
}
