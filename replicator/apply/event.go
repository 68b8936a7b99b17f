package apply

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/replicator/change"
	"cdr.example/cdr/replicator/engine"
	"cdr.example/cdr/replicator/status"
	"cdr.example/cdr/replicator/version"
)

// gap stops following everything. The tables stay at a state that the source had.
func (w *writer) gap(frame *change.Frame) {
	reason := cmp.Or(frame.Gap, "the target database, or a server's data folder, was restored from an earlier state")
	for id, f := range w.state.Follows {
		if r, flow, ok := flowOf(w.cat, w.Route, id, f.Generation); ok && flow.Run().Active {
			w.needsSync(r, reason)
		}
	}
	w.edit().Gap, w.frame = reason, nil
	clear(w.state.Follows)
}

func (w *writer) needsSync(r catalog.Replicate, reason string) {
	w.warned[r.ID] = true
	w.notice(r, fmt.Sprintf("replicate %s has missed changes: %s", r.Name, reason), "")
}

func (w *writer) unchecked(r catalog.Replicate, f *follow) {
	f.Unchecked = true
	w.notice(r, fmt.Sprintf("replicate %s started on a table that has rows, so none were copied or compared", r.Name), "if it may differ, ")
}

// notice has the commit log that a sync is needed, on a condition that may be empty.
func (w *writer) notice(r catalog.Replicate, what, condition string) {
	if !slices.ContainsFunc(w.notices, func(err error) bool { return err.Error() == what }) {
		w.notices = append(w.notices, &engine.Failure{Err: catalog.Errorf(catalog.CodeNeedsSync, "%s", what), Fix: condition + status.SyncFix(w.cat, r, w.Route.Source)})
	}
}

// tail carries out what follows a frame's transactions.
func (w *writer) tail(ctx context.Context, frame *change.Frame) error {
	// Whether a missing row must be fetched depends on whether the copy is still running.
	if c := frame.Copy; c != nil && c.Done || len(frame.Events) > 0 {
		if err := w.flush(ctx); err != nil {
			return err
		}
	}
	if c := frame.Copy; c != nil {
		if f := w.state.Follows[c.Replicate]; f.answers(c, w.Route.Target) {
			w.update(c.Replicate, func(f *follow) { f.received(c) })
		}
	}
	for _, event := range frame.Events {
		if err := w.event(ctx, event, frame.Number); err != nil {
			return err
		}
	}
	return nil
}

func (w *writer) event(ctx context.Context, e change.Event, frame uint64) (err error) {
	own := e.RunOf(w.Route.Target)
	run := catalog.Between(e.Run, own)
	r, flow, ok := flowOf(w.cat, w.Route, e.Replicate, run.Generation)
	f, following := w.state.Follows[e.Replicate]
	switch {
	case !ok || !run.Active:
		if following && ok && (f.Request != nil || f.Missing != nil || f.Joining) {
			w.needsSync(r, "it was stopped during a copy")
		}
		if following {
			delete(w.edit().Follows, e.Replicate)
			w.frame = nil
		}
		return nil
	case run.Generation > e.Previous:
		f, err = w.start(ctx, r, flow.Receiver, e, frame)
	case !following:
		return nil // it was lost in a gap, which only a new run mends
	case len(f.Key) == 0 && len(e.Key) > 0:
		// The table has its rows already, and a new primary is no reason to copy it again.
		_, err = w.Hub.Versions.UpdateJoin(r.ID, func(j *version.Join) { *j = version.Join{Run: own.Generation, Decided: true} })
	}
	if f.Key = e.Key; err == nil && e.Lost != "" && f.Lost == "" {
		w.needsSync(r, e.Lost)
		f.Lost, f.Request, f.Missing, f.Job, f.Joining, f.Sweeping = e.Lost, nil, nil, nil, false, false
	}
	w.update(r.ID, func(stored *follow) { *stored = f })
	return err
}

// start returns the follow of a new run.
func (w *writer) start(ctx context.Context, r catalog.Replicate, receiver catalog.Member, e change.Event, frame uint64) (follow, error) {
	own := e.RunOf(w.Route.Target)
	run := catalog.Between(e.Run, own)
	f := follow{Follow: status.Follow{Replicate: r.ID, Generation: run.Generation, Source: e.Run.Generation, Indexing: r.Options.CreateTables}}
	if err := w.Defined(r); err != nil {
		return f, err
	}
	switch delete(w.warned, r.ID); {
	case len(e.Key) > 0:
		return f, w.startVersioned(ctx, &f, receiver, own, e)
	case run.Sync == catalog.SyncReplace:
		f.ask(change.Request{Kind: change.Replace}, frame)
	case run.Sync == catalog.SyncFill:
		empty, err := w.target.Empty(ctx, receiver.Table)
		if err != nil {
			return f, err
		}
		if empty {
			f.ask(change.Request{Kind: change.Fill}, frame)
		} else {
			w.unchecked(r, &f)
		}
	}
	return f, nil
}

// tend does what the follows need between batches: it moves joins on, builds the
// indexes of created tables whose copies are done, and forgets what was dropped.
// It reports whether any is waiting for another lane.
func (s *session) tend(ctx context.Context) (waiting bool, err error) {
	for id, f := range s.state.Follows {
		if _, flow, ok := flowOf(s.Store.Catalog(), s.Route, id, f.Generation); ok && f.Sweeping {
			if err := s.sweep(ctx, flow.Receiver.Table, f); err != nil {
				return false, err
			}
		}
	}
	w := s.newWriter(true)
	for id, f := range s.state.Follows {
		r, _ := w.cat.Runnable(id)
		switch flow, takesPart := r.Flow(s.Route); {
		case !takesPart || w.cat.Clash(id) != nil:
			delete(w.edit().Follows, id)
		case f.Joining:
			err = w.join(ctx, r, f)
			waiting = waiting || w.state.Follows[id].Joining
		case f.Sweeping:
			w.update(id, func(f *follow) { f.Sweeping = false })
		case f.Indexing && !f.copying():
			if s.Hub.copies(r, s.Route.Source) {
				err = s.target.Finish(ctx, flow.Receiver.Table)
			}
			w.update(id, func(f *follow) { f.Indexing = false })
		}
		if err != nil {
			return false, err
		}
	}
	if !w.edited {
		return waiting, nil
	}
	return waiting, w.commit(ctx, whole(nil))
}

// copies reports whether a table's copy, if it has one, is the given source's to finish.
func (h *Hub) copies(r catalog.Replicate, source catalog.Site) bool {
	from := h.Versions.Join(r.ID).Source
	return from == source || from == catalog.Site{} || !r.Shared()
}
