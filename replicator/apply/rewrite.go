package apply

import (
	"cmp"
	"context"
	"slices"

	"cdr.example/cdr/replicator/change"
	"cdr.example/cdr/replicator/translate"
	"cdr.example/cdr/replicator/version"
)

// rewriting is what a writer needs once it rewrites ids.
type rewriting struct {
	// reals gives the real id of each name so far, and fresh lists the keys that are new since the last barrier.
	reals map[int64]int64
	fresh []version.Key
	// incoming is nil unless this database has terms of its own.
	incoming *translate.Incoming
}

// rewrite returns a piece as this database is to take it: with the administrator's amendments, without the marks
// of its source, and in the database's own terms. It is done anew for each try, and a spool keeps the piece as it came.
func (w *writer) rewrite(ctx context.Context, units []unit) (_ []unit, err error) {
	if len(w.overlay) > 0 {
		units, err = rewritten(units, func(frame *change.Frame) bool { return frame.Copy == nil }, w.amend)
	}
	if err == nil && anyFrame(units, hasMarks) {
		if err = w.number(ctx, units); err == nil {
			units, err = rewritten(units, hasMarks, w.unmark())
		}
	}
	if err != nil || !anyFrame(units, w.translates) {
		return units, err
	}
	if w.incoming == nil {
		w.incoming = w.Translator.Incoming(w.Route.Source)
	}
	units, err = rewritten(units, w.translates, w.incoming.Edit(ctx))
	for id, highs := range w.incoming.Highs() {
		r, _ := w.cat.Replicate(id)
		if own, takesPart := r.At(w.Route.Target); takesPart && err == nil {
			err = w.target.RaiseSequences(ctx, own.Table, highs)
		}
	}
	return units, err
}

func anyFrame(units []unit, match func(*change.Frame) bool) bool {
	for frame := range framesOf(units) {
		if match(frame) {
			return true
		}
	}
	return false
}

// translates passes over a sweep, which is made here, and over another database's copy.
func (w *writer) translates(frame *change.Frame) bool {
	return (frame.Copy == nil || frame.Copy.Request != 0 && frame.Copy.Target == w.Route.Target) && w.Translator.Concerns(frame)
}

// assumes reports whether the piece has taken ids that the application may have taken too.
func (w *writer) assumes() bool { return len(w.fresh) > 0 || w.incoming != nil && w.incoming.Assumes() }

// confirm follows a barrier, and returns version.ErrDisturbed if it has.
func (w *writer) confirm(ctx context.Context) error {
	for _, key := range w.fresh {
		if known, _, err := w.Hub.Versions.Known(key); err != nil || known.Time != 0 {
			return cmp.Or(err, version.ErrDisturbed)
		}
	}
	if w.fresh = nil; w.incoming == nil {
		return nil
	}
	return w.incoming.Confirm(ctx)
}

// rewritten edits the transactions of the frames that need it.
func rewritten(units []unit, needs func(*change.Frame) bool, edit change.Edit) (out []unit, err error) {
	var frame *change.Frame
	var rewriter *change.Rewriter
	for i, u := range units {
		if u.frame != frame {
			if frame, rewriter = u.frame, nil; needs(frame) {
				rewriter = change.NewRewriter(frame)
			}
		}
		if rewriter == nil || len(u.txn.Changes) == 0 {
			continue
		}
		if out == nil {
			out = slices.Clone(units)
		}
		out[i].frame = rewriter.Frame
		if out[i].txn, err = rewriter.Txn(u.txn, edit); err != nil {
			return nil, err
		}
	}
	if out == nil {
		return units, nil
	}
	return out, nil
}
