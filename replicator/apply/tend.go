package apply

import (
	"context"

	"cdr.example/cdr/catalog"
)

// tend does what the follows need between batches: it moves joins on, builds the
// indexes of created tables whose copies are done, and forgets what was dropped.
// It reports whether any is waiting for another lane.
func (s *session) tend(ctx context.Context) (waiting bool, err error) {
	for id, f := range s.state.Follows {
		if _, flow, ok := flowOf(s.Store.Catalog(), s.Route, id, f.Generation); ok && f.sweepDue() {
			if err := s.sweep(ctx, flow.Receiver.Table, f); err != nil {
				return false, err
			}
		}
	}
	w := s.newWriter(true)
	for id := range s.state.Incomplete {
		if _, ok := w.cat.Replicate(id); !ok {
			delete(w.edit().Incomplete, id)
		}
	}
	for id, f := range s.state.Follows {
		r, _ := w.cat.Runnable(id)
		switch flow, takesPart := r.Flow(s.Route); {
		case !takesPart || w.cat.Clash(id) != nil:
			delete(w.edit().Follows, id)
		case f.Joining:
			err = w.join(ctx, r, f)
			waiting = waiting || w.state.Follows[id].Joining
		case f.sweepDue():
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
