package apply

import (
	"context"
	"slices"

	"cdr.example/cdr/replicator/change"
)

// rewrite returns a piece as this database is to take it: with the administrator's amendments, and without
// the marks of a device. It is done anew for each try, and a spool keeps the piece as it came.
func (w *writer) rewrite(ctx context.Context, units []unit) (_ []unit, err error) {
	if len(w.overlay) > 0 {
		units, err = rewritten(units, func(*change.Frame) bool { return true }, w.amend)
	}
	return units, err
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
