package apply

import (
	"cmp"
	"context"
	"time"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/replicator/change"
	"cdr.example/cdr/replicator/engine"
	"cdr.example/cdr/replicator/version"
)

// A versioned table may receive from several lanes, and is copied from only one.
// Each lane marks its follow as Joining at the start. Once all have, they agree
// on the source. That lane fixes the cutoff and asks for the copy. Then it sweeps
// out the rows that neither the copy nor a later write has given a version, so the
// application never misses a row that is to stay. A table that began empty is swept
// first, which spares its copied rows their versions.

// sweepRows is how many rows one transaction sweeps.
const sweepRows = 5000

// startVersioned sets up the follow of a versioned table, whose own run is given.
func (w *writer) startVersioned(ctx context.Context, f *follow, receiver catalog.Member, own catalog.Run, event change.Event) error {
	join := w.Hub.Versions.Join(f.Replicate)
	if join.Run != own.Generation {
		// A primary's own marker tells exactly; its application may have written since.
		empty, err := w.Hub.Announced(f.Replicate).Empty, error(nil)
		if receiver.Mode == catalog.Target {
			empty, err = w.target.Empty(ctx, receiver.Table, catalog.View{})
		}
		if err == nil {
			join, err = w.Hub.Versions.UpdateJoin(f.Replicate, func(j *version.Join) { *j = version.Join{Run: own.Generation, Empty: empty} })
		}
		if err != nil {
			return err
		}
	}
	f.Own, f.SourceEmpty, f.Joining = own, event.Empty, !join.Decided
	return nil
}

// chooseSource picks the primary to copy from, if any, once every one's start has arrived. No table is copied from a device.
func (h *Hub) chooseSource(r catalog.Replicate, own catalog.Run) (source catalog.Site, known bool) {
	for _, flow := range r.Around(h.Site).Flows() {
		if flow.Receiver.Site != h.Site || !flow.Source.Run.Active {
			continue
		}
		f, _ := h.follow(r.ID, flow.Source.Site)
		if f.Generation < own.Generation {
			return catalog.Site{}, false
		}
		// One that was running already may be empty only for now, and know of deletes.
		worthCopying := own.Sync == catalog.SyncFill && (!f.SourceEmpty || f.Source < own.Generation)
		// One that began to send later, with no copy, is taken to have the rows that are here.
		worthCopying = worthCopying && (flow.Source.Run.Sync != catalog.SyncNone || f.Source <= own.Generation)
		if flow.Source.Site == own.From || flow.Receiver.Device() && own.Sync == catalog.SyncReplace || worthCopying && source == (catalog.Site{}) {
			source = flow.Source.Site
		}
	}
	return source, true
}

// join moves a Joining follow on, if it can be yet.
func (w *writer) join(ctx context.Context, r catalog.Replicate, f follow) error {
	// The cutoff must be above all that the other lanes have passed.
	if _, found := w.Hub.unconnected(r); found {
		return nil
	}
	source, known := w.Hub.chooseSource(r, f.Own)
	join, err := w.Hub.Versions.UpdateJoin(r.ID, func(j *version.Join) {
		if known && !j.Decided && j.Run == f.Own.Generation {
			j.Decided, j.Source = true, source
		}
	})
	if err != nil || !join.Decided {
		return err
	}
	switch f.Joining = false; {
	case join.Run != f.Own.Generation || !w.copiesFor(r, f, join.Source):
	case f.Own.Sync == catalog.SyncFill && !join.Empty && r.Rule() == catalog.RuleDeleteWins && f.Source < f.Own.Generation:
		f.lose("it was added with rows in its table, and under DELETEWINS only a copy tells it what was deleted")
		w.needsSync(r, f.Lost)
	case f.Own.Sync == catalog.SyncFill && !join.Empty:
		w.askCheck(&f)
	case f.Own.Job != 0 && !join.Empty && r.Mendable():
		w.askSync(&f, f.Own)
	default:
		cutoff, err := w.cut(ctx, r)
		if err != nil {
			return err
		}
		f.ask(change.Request{Kind: change.Mend, Versioned: true, Cutoff: cutoff}, w.progress.Frame)
		f.Sweeping, f.SweepFirst = !f.Own.Adds, join.Empty && !r.Split()
	}
	w.update(r.ID, func(stored *follow) { *stored = f })
	return nil
}

// copiesFor reports whether this lane copies for a join that has chosen a source. Where the
// rows are split among the primaries, so does every other whose own rows are settled.
func (s *session) copiesFor(r catalog.Replicate, f follow, chosen catalog.Site) bool {
	settled := f.Source < f.Own.Generation || f.Own.Sync == catalog.SyncFill && !f.SourceEmpty
	return chosen == s.Route.Source || r.Split() && chosen != catalog.Site{} && settled && !s.fromDevice()
}

func (s *session) cut(ctx context.Context, r catalog.Replicate) (int64, error) {
	leave, err := s.Hub.enter(ctx, s.lane)
	if err != nil {
		return 0, err
	}
	defer leave()
	return s.Hub.Versions.Cut(ctx, r.ID, s.Hub.Clock(), len(r.Options.Delta) > 0)
}

// makeRoom has a table swept at once if its copy was refused while it still had
// its old rows, one of which may hold a unique value. Its error then has the copy tried again.
func (s *session) makeRoom(ctx context.Context, c *change.Copy) error {
	if c == nil || !s.state.Follows[c.Replicate].Sweeping {
		return nil
	}
	w := s.newWriter(true)
	w.update(c.Replicate, func(f *follow) { f.SweepFirst = true })
	return cmp.Or[error](w.commit(ctx, whole(nil)), &engine.Waiting{Reason: "deleting the rows that are in the copy's way"})
}

// sweep deletes every row as a copy would, so that those with a version stay.
func (s *session) sweep(ctx context.Context, table catalog.Table, f follow) error {
	for part, more := (engine.Part{MaxRows: sweepRows, MaxBytes: s.BatchBytes(), Format: s.Database.Abilities().Keys}), true; more; {
		chunk, err := s.target.Keys(ctx, table, f.Key, part)
		if err != nil || len(chunk.Rows) == 0 {
			return err
		}
		deletes := change.Builder{Extras: change.Extras{Copy: &change.Copy{Replicate: f.Replicate, Target: s.Route.Target}}}
		for _, key := range chunk.Rows {
			deletes.Add(change.Table{Replicate: f.Replicate, Generation: f.Source, Lane: s.id, Versioned: true, Shape: chunk.Shape}, change.Change{Op: change.Delete, Old: key})
			part.After = key
		}
		deletes.Commit(change.Commit{Time: time.Now().UnixMicro()})
		frame := deletes.Seal(0, 0)
		txns, err := frame.Transactions()
		if err == nil {
			err = s.attempt(ctx, whole([]unit{{frame: frame, txn: txns[0], kind: asideUnit}}), nil)
		}
		if more = chunk.More; err != nil {
			return err
		}
	}
	return nil
}
