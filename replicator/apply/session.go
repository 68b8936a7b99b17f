package apply

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"time"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/replicator/change"
	"cdr.example/cdr/replicator/engine"
	"cdr.example/cdr/replicator/store"
)

// overlapFor is how long a busy lane goes on before it looks for commands and changes of the catalog.
const overlapFor = time.Second

// session applies over one connection, until something fails. One goroutine uses it.
type session struct {
	*Applier
	target engine.Target
	// progress and state are as committed.
	progress engine.Progress
	state    state
	decoder  change.Decoder
	// reader is nil if it must start again from progress.
	reader  *reader
	spooled spooledRows
	// held is the spooled transaction that the lane waits for, if any.
	held *store.Spool
	// finished is the catalog that finish last saw; nil if the state has changed since.
	finished *catalog.Catalog
	// warned holds the replicates that the error log already says need a sync.
	warned map[catalog.ID]bool
	// horizon is a time, in microseconds, that is known not to be ahead of our clock.
	horizon int64
}

func (a *Applier) session(ctx context.Context) error {
	target, err := a.Database.Target(ctx, a.Lane)
	if err != nil {
		return err
	}
	defer target.Close()
	s := &session{Applier: a, target: target, warned: map[catalog.ID]bool{}}
	if err := s.load(ctx); err != nil {
		return err
	}
	for {
		if err := s.step(ctx); err != nil {
			return err
		}
	}
}

func (s *session) load(ctx context.Context) (err error) {
	if s.progress, err = s.target.Progress(ctx); err != nil {
		return err
	}
	if s.progress.State != nil {
		if err := json.Unmarshal(s.progress.State, &s.state); err != nil {
			return fmt.Errorf("read progress: %w", err)
		}
	}
	if s.progress.Count == 0 {
		s.progress.Frame, _ = s.Stream.Cursor(s.name())
	}
	s.publish(s.progress, &s.state, nil)
	return s.loadSpools(ctx)
}

// step does the next thing that there is to do, or waits for one.
func (s *session) step(ctx context.Context) error {
	changed, resolved := s.Store.Changed.Next(), s.resolved.Next()
	_, grown := s.Stream.Watch()
	select {
	case request := <-s.retries:
		return s.serve(ctx, request)
	default:
	}
	if halted, err := s.halted(); err != nil {
		return err
	} else if halted {
		grown = nil
	} else if worked, err := s.work(ctx); worked || err != nil {
		return err
	}
	select {
	case <-grown:
	case <-changed:
	case <-resolved:
	case request := <-s.retries:
		return s.serve(ctx, request)
	case <-ctx.Done():
	}
	return context.Cause(ctx)
}

// work applies one batch, if there is one.
func (s *session) work(ctx context.Context) (worked bool, err error) {
	cat := s.Store.Catalog()
	if s.finished != cat {
		if err := s.finish(ctx); err != nil {
			return false, err
		}
		s.finished = cat
	}
	// Between servers it is the sender that suspends.
	if server := s.Route.Target.Server; server == s.Route.Source.Server && cat.Suspended(server) {
		return false, nil
	}
	if s.reader == nil {
		s.reader = newReader(s.Stream, &s.decoder, s.progress)
	}
	units, err := s.reader.batch(s.BatchBytes)
	switch {
	case err != nil:
		return false, err
	case len(units) == 0:
		s.setTrouble(nil)
		return false, nil
	case units[0].kind == openUnit:
		err = s.applyLarge(ctx, units[0])
	default:
		if units, err = s.overlap(ctx, units); err == nil {
			return true, nil
		}
		if engine.FailureOf(err).Class != engine.Passing || errors.Is(err, engine.ErrAltered) {
			err = s.apply(ctx, units)
		}
	}
	s.reader = nil
	return true, err
}

// overlap commits a batch and, for a while, those that follow it, folding each
// while the database works on the one before. If one fails, overlap rolls back
// and returns it; those before it are committed.
func (s *session) overlap(ctx context.Context, units []unit) (failed []unit, err error) {
	w := s.newWriter(true)
	err = w.write(ctx, whole(units))
	for began := time.Now(); err == nil; {
		wait := s.target.Commit(ctx)
		var nextUnits []unit
		var nextErr error
		next := s.newWriter(true)
		if next.progress, next.state = w.progress, w.state; time.Since(began) < overlapFor {
			if nextUnits, nextErr = s.reader.wholeBatch(s.BatchBytes); len(nextUnits) > 0 {
				nextErr = next.write(ctx, whole(nextUnits))
			}
		}
		if err = wait(); err == nil {
			err = s.committed(w)
		}
		if err != nil {
			break
		}
		if w, units, err = next, nextUnits, nextErr; len(units) == 0 {
			return nil, err
		}
	}
	return units, s.rollBack(ctx, err)
}

// apply commits a batch. If the target refuses it, apply halves it until it has
// found the transaction at fault, so that all before that one arrive, and one bad
// row does not slow the rest.
func (s *session) apply(ctx context.Context, units []unit) error {
	err := s.attempt(ctx, whole(units), nil)
	if err == nil || engine.FailureOf(err).Class == engine.Passing {
		return err
	}
	if len(units) == 1 {
		return s.refuse(ctx, whole(units), units[0].kind, err)
	}
	if err := s.apply(ctx, units[:len(units)/2]); err != nil || s.held != nil {
		return err
	}
	return s.apply(ctx, units[len(units)/2:])
}

func (s *session) applyLarge(ctx context.Context, first unit) error {
	patient := s.reader.pieces(ctx, first, true)
	err := s.attempt(ctx, s.reader.pieces(ctx, first, false), nil)
	if errors.Is(err, errStalled) {
		// Wait for the rest with no database transaction open. The next step tries again.
		for _, err = range patient {
		}
	} else if err != nil {
		err = s.refuse(ctx, patient, txnUnit, err)
	}
	if void, ok := errors.AsType[voidError](err); ok {
		return s.newWriter(true).commit(ctx, whole([]unit{{kind: tailUnit, frame: &change.Frame{Number: void.frame.Number}}}))
	}
	return err
}

// attempt commits pieces folded, and if their rows are refused, unfolded: folding
// can break a constraint that the source's own order keeps.
func (s *session) attempt(ctx context.Context, pieces iter.Seq2[[]unit, error], retrying *store.Spool) (err error) {
	try := func(folded bool) error {
		w := s.newWriter(folded)
		w.retrying = retrying
		return w.commit(ctx, pieces)
	}
	if err = try(true); errors.Is(err, engine.ErrAltered) {
		err = try(true)
	}
	if err != nil && engine.FailureOf(err).Class == engine.Data {
		err = try(false)
	}
	return err
}

// committed takes over what a writer has committed.
func (s *session) committed(w *writer) error {
	s.progress = w.progress
	var edited *state
	if w.edited {
		s.state, s.finished, edited = w.state, nil, &w.state
		if err := s.carryOut(s.state.Notes); err != nil {
			return err
		}
	}
	for _, notice := range w.notices {
		s.raise(notice)
	}
	s.publish(s.progress, edited, &w.counts)
	return s.Stream.Advance(s.name(), wholeFrames(s.progress))
}
