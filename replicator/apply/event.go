package apply

import (
	"cmp"
	"context"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/replicator/change"
	"cdr.example/cdr/replicator/engine"
	"cdr.example/cdr/replicator/status"
)

// participant returns a replicate's table at this target, unless changes of the
// given generation no longer matter: it was dropped, or is to be copied anew.
func (a *Applier) participant(cat *catalog.Catalog, id catalog.ID, generation catalog.Generation) (catalog.Replicate, catalog.Table, bool) {
	r, runnable := cat.Runnable(id)
	target, takesPart := r.TargetAt(a.Route.Target)
	replaced := r.Run.Generation > generation && r.Run.Sync == catalog.SyncReplace
	return r, target.Table, runnable && takesPart && !replaced
}

// gap stops following everything. The tables stay at a state that the source had.
func (w *writer) gap(frame *change.Frame) {
	reason := cmp.Or(frame.Gap, "the target database, or a server's data folder, was restored from an earlier state")
	for id, f := range w.state.Follows {
		if r, _, ok := w.participant(w.cat, id, f.Generation); ok && r.Run.Active {
			w.notices = append(w.notices, w.needsSync(r, reason))
		}
	}
	w.edit().Gap, w.frame = reason, nil
	clear(w.state.Follows)
}

func (w *writer) needsSync(r catalog.Replicate, reason string) error {
	w.warned[r.ID] = true
	return &engine.Failure{
		Err: catalog.Errorf(catalog.CodeNeedsSync, "replicate %s has missed changes: %s", r.Name, reason),
		Fix: status.SyncFix(w.cat, r),
	}
}

// tail carries out what follows a frame's transactions.
func (w *writer) tail(ctx context.Context, frame *change.Frame) error {
	if frame.Copy == nil && len(frame.Events) == 0 {
		return nil
	}
	if c := frame.Copy; c != nil {
		// Whether a missing row must be fetched depends on whether the copy is still running.
		if c.Done {
			if err := w.flush(ctx); err != nil {
				return err
			}
		}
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

func (w *writer) event(ctx context.Context, event change.Event, frame uint64) error {
	if err := w.flush(ctx); err != nil {
		return err
	}
	r, table, ok := w.participant(w.cat, event.Replicate, event.Run.Generation)
	f, following := w.state.Follows[event.Replicate]
	switch {
	case event.Lost != "":
		if ok && f.Generation == event.Run.Generation {
			w.notices = append(w.notices, w.needsSync(r, event.Lost))
			w.update(r.ID, func(f *follow) { f.Lost, f.Request, f.Missing, f.Job = event.Lost, nil, nil, nil })
		}
	case ok && event.Run.Active:
		return w.start(ctx, r, table, event.Run, frame)
	case following:
		if ok && (f.Request != nil || f.Missing != nil) {
			w.notices = append(w.notices, w.needsSync(r, "it was stopped during a copy"))
		}
		delete(w.edit().Follows, event.Replicate)
		w.frame = nil
	}
	return nil
}

func (w *writer) start(ctx context.Context, r catalog.Replicate, table catalog.Table, run catalog.Run, frame uint64) error {
	if err := w.Defined(r); err != nil {
		return err
	}
	started := follow{Follow: status.Follow{Replicate: r.ID, Generation: run.Generation, Indexing: r.Options.CreateTables}}
	switch run.Sync {
	case catalog.SyncReplace:
		started.ask(change.Request{Kind: change.Replace}, frame)
	case catalog.SyncFill:
		empty, err := w.target.Empty(ctx, table)
		if err != nil {
			return err
		}
		if started.Unchecked = !empty; empty {
			started.ask(change.Request{Kind: change.Fill}, frame)
			break
		}
		w.notices = append(w.notices, &engine.Failure{
			Err: catalog.Errorf(catalog.CodeNeedsSync, "replicate %s started on a table that has rows, so none were copied or compared", r.Name),
			Fix: "if it may differ from the primary, " + status.SyncFix(w.cat, r),
		})
	}
	delete(w.warned, r.ID)
	w.update(r.ID, func(f *follow) { *f = started })
	return nil
}

// finish builds the indexes of the created tables whose copies are done, and
// forgets the replicates that were dropped.
func (s *session) finish(ctx context.Context) error {
	w := s.newWriter(true)
	for id, f := range s.state.Follows {
		r, runnable := w.cat.Runnable(id)
		switch target, takesPart := r.TargetAt(s.Route.Target); {
		case !runnable || !takesPart:
			delete(w.edit().Follows, id)
		case f.Indexing && !f.copying():
			if err := s.target.Finish(ctx, target.Table); err != nil {
				return err
			}
			w.update(id, func(f *follow) { f.Indexing = false })
		}
	}
	if !w.edited {
		return nil
	}
	return w.commit(ctx, whole(nil))
}
