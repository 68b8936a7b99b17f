package apply

import (
	"context"
	"iter"
	"maps"
	"time"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/replicator/change"
	"cdr.example/cdr/replicator/engine"
	"cdr.example/cdr/replicator/status"
	"cdr.example/cdr/replicator/store"
)

// clockSlack is how far ahead of our clock a commit time may be without being counted.
const clockSlack = time.Second

// writer builds one database transaction. Nothing outside it changes until that commits.
type writer struct {
	*session
	cat    *catalog.Catalog
	folded bool
	// retrying is the spooled transaction being written, if one is.
	retrying *store.Spool

	progress engine.Progress
	state    state
	edited   bool

	tables map[catalog.ID]*table
	// pending lists the tables with changes that are not yet written, and size is their bytes.
	pending []*table
	size    int
	// frame is being written, and places gives the destination of each of its tables.
	frame  *change.Frame
	places []*table

	counts  status.Counts
	txnRows int64
	notices []error
}

// table is the destination of one replicate's changes of one shape.
type table struct {
	replicate catalog.ID
	name      catalog.Table
	shape     *change.Shape
	traits    change.Traits
	fold      *change.Fold
	pending   bool
	// spooled is set if unresolved transactions change the table too.
	spooled bool
}

// nowhere is the destination of changes that are skipped.
var nowhere = new(table)

func (s *session) newWriter(folded bool) *writer {
	return &writer{session: s, cat: s.Store.Catalog(), folded: folded, progress: s.progress, state: s.state, tables: map[catalog.ID]*table{}}
}

// commit writes the pieces and commits, or rolls back.
func (w *writer) commit(ctx context.Context, pieces iter.Seq2[[]unit, error]) error {
	err := w.write(ctx, pieces)
	if err == nil {
		err = w.target.Commit(ctx)()
	}
	if err != nil {
		return w.rollBack(ctx, err)
	}
	return w.committed(w)
}

// rollBack returns the cause, unless the connection has been lost since.
func (s *session) rollBack(ctx context.Context, cause error) error {
	if err := s.target.Rollback(ctx); err != nil && engine.FailureOf(cause).Class != engine.Passing {
		return err
	}
	return cause
}

func (w *writer) write(ctx context.Context, pieces iter.Seq2[[]unit, error]) error {
	if w.retrying != nil {
		w.edit().Notes.Retried = w.retrying.Seq
	}
	begun, moved := false, false
	for units, err := range pieces {
		if err != nil {
			return err
		}
		for i := 0; i < len(units) && w.retrying == nil; i++ {
			w.progress = units[i].after(w.progress)
		}
		// Progress is the first write, so that a second applier gets no further.
		if moved = begun; !begun {
			if err := w.advance(ctx, nil); err != nil {
				return err
			}
			begun = true
		}
		for _, u := range units {
			if err := w.unit(ctx, u); err != nil {
				return err
			}
		}
	}
	if err := w.flush(ctx); err != nil {
		return err
	}
	if w.askForMissing(); w.edited {
		return w.advance(ctx, store.JSON(w.state))
	}
	if moved {
		return w.advance(ctx, nil)
	}
	return nil
}

func (w *writer) advance(ctx context.Context, state []byte) error {
	w.progress.Count, w.progress.State = w.progress.Count+1, state
	return w.target.Advance(ctx, w.progress)
}

// edit returns the state, for changing.
func (w *writer) edit() *state {
	if !w.edited {
		follows := map[catalog.ID]follow{}
		maps.Copy(follows, w.state.Follows)
		w.state.Follows, w.state.Notes, w.edited = follows, notes{}, true
	}
	return &w.state
}

// update changes a follow.
func (w *writer) update(replicate catalog.ID, change func(*follow)) {
	f := w.edit().Follows[replicate]
	change(&f)
	w.state.Follows[replicate], w.frame = f, nil
}

func (w *writer) unit(ctx context.Context, u unit) error {
	switch u.kind {
	case gapUnit:
		w.gap(u.frame)
		return nil
	case tailUnit:
		return w.tail(ctx, u.frame)
	}
	for rest := u.txn.Changes; len(rest) > 0; {
		index, c, next := rest.Next()
		rest = next
		t, err := w.place(ctx, u.frame, index)
		if err == nil && t != nowhere {
			err = w.add(ctx, t, c)
		}
		if err != nil {
			return err
		}
	}
	w.count(u)
	if w.size += len(u.txn.Changes); u.kind == openUnit && w.size >= w.BatchBytes {
		return w.flush(ctx)
	}
	return nil
}

func (w *writer) count(u unit) {
	if u.kind == openUnit {
		return
	}
	if w.txnRows > 0 && u.frame.Copy == nil {
		w.counts.TxnsCommitted++
		w.counts.RowsCommitted += w.txnRows
		if u.txn.Commit.Time > w.horizon {
			if w.horizon = time.Now().Add(clockSlack).UnixMicro(); u.txn.Commit.Time > w.horizon {
				w.counts.TxnsAhead++
			}
		}
	}
	w.txnRows = 0
}

func (w *writer) add(ctx context.Context, t *table, c change.Change) error {
	w.txnRows++
	if t.spooled {
		w.overtake(t, c)
	}
	if c.Op == change.Recopy {
		w.update(t.replicate, func(f *follow) { f.ask(change.Request{Kind: change.Replace}, w.progress.Frame) })
		return nil
	}
	if !w.folded {
		return w.run(ctx, t, change.Unfolded(nil, t.shape, t.traits, c))
	}
	if t.fold.Add(c); !t.pending {
		t.pending, w.pending = true, append(w.pending, t)
	}
	return nil
}

// place returns the destination of one of a frame's tables.
func (w *writer) place(ctx context.Context, frame *change.Frame, index int) (*table, error) {
	if w.frame != frame {
		w.frame, w.places = frame, append(w.places[:0], make([]*table, len(frame.Tables))...)
	}
	source := &frame.Tables[index]
	// A table that is no longer current was replaced by another shape.
	if t := w.places[index]; t == nowhere || t != nil && t.fold != nil {
		return t, nil
	}
	name, wanted := w.wanted(frame, source)
	if !wanted {
		w.places[index] = nowhere
		return nowhere, nil
	}
	t := w.tables[source.Replicate]
	if t == nil || !t.shape.Equal(source.Shape) {
		if t != nil {
			if err := w.flushTable(ctx, t); err != nil {
				return nil, err
			}
			t.fold = nil
		}
		traits, err := w.target.Traits(ctx, name, source.Shape)
		if err != nil {
			return nil, err
		}
		t = &table{replicate: source.Replicate, name: name, shape: source.Shape, traits: traits, fold: change.NewFold(source.Shape, traits)}
		t.spooled, w.tables[source.Replicate] = w.spooled.covers(source.Replicate), t
	}
	w.places[index] = t
	return t, nil
}

// wanted says whether, and to which table, a frame's changes to a table are applied.
func (w *writer) wanted(frame *change.Frame, source *change.Table) (catalog.Table, bool) {
	r, target, ok := w.participant(w.cat, source.Replicate, source.Generation)
	f, following := w.state.Follows[source.Replicate]
	switch {
	case !ok || w.retrying != nil:
	case !following || f.Generation != source.Generation || f.Lost != "":
		if ok = false; r.Run.Generation == source.Generation && !w.warned[r.ID] {
			w.notices = append(w.notices, w.needsSync(r, "its changes are being skipped"))
		}
	case frame.Copy != nil:
		ok = f.answers(frame.Copy, w.Route.Target)
	default:
		ok = !f.Skipping
	}
	return target, ok
}

func (w *writer) flush(ctx context.Context) error {
	for _, t := range w.pending {
		if err := w.flushTable(ctx, t); err != nil {
			return err
		}
	}
	w.pending, w.size = w.pending[:0], 0
	return nil
}

func (w *writer) flushTable(ctx context.Context, t *table) error {
	if !t.pending {
		return nil
	}
	t.pending = false
	return w.run(ctx, t, t.fold.Steps())
}

func (w *writer) run(ctx context.Context, t *table, steps []change.Step) error {
	for _, step := range steps {
		missing, err := w.target.Write(ctx, t.name, step)
		if err != nil {
			return err
		}
		for _, i := range missing {
			// A row that stays in its place, and is absent during a copy, is still to come.
			f, following := w.state.Follows[t.replicate]
			if following && step.Rows[i].Partial() && (step.Kind == change.StepMove || !f.copying()) {
				w.update(t.replicate, func(f *follow) { f.miss(t.shape.Identity(step.Rows[i]), t.shape.Format) })
			}
		}
	}
	return nil
}

func (w *writer) askForMissing() {
	if !w.edited {
		return
	}
	for id, f := range w.state.Follows {
		if f.Missing != nil && f.Request == nil {
			w.update(id, func(f *follow) { f.ask(*f.Missing, w.progress.Frame) })
		}
	}
}
