package apply

import (
	"context"
	"errors"
	"slices"
	"time"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/replicator/change"
	"cdr.example/cdr/replicator/engine"
	"cdr.example/cdr/replicator/version"
)

// The application writes versioned tables too, so a transaction here waits only
// briefly while it holds any of their rows. Each time that the application gets in
// its way, it gives them all back and asks for more at the start of its next try:
// first to lock its rows before deciding, then for the row that was busy, and at last
// for the tables to itself.
const (
	// rowPatience is the wait for a lock while others are held, and firstPatience that for the first.
	rowPatience   = 10 * time.Millisecond
	firstPatience = time.Second
	// barrierPatience is the first wait at the barrier. It doubles each time that it runs out.
	barrierPatience = 250 * time.Millisecond
	// After excludeAfter tries the tables are locked, and after maxTries the batch is given up for now.
	excludeAfter = 5
	maxTries     = 8
	// For carefulFor after one was disturbed, batches lock their rows before deciding.
	carefulFor = time.Second
)

var errLate error = &engine.Waiting{Reason: "waiting for capture to catch up with this database's own changes"}

// contended reports whether a transaction failed only because of the application's.
func contended(err error) bool {
	return errors.Is(err, version.ErrDisturbed) || errors.Is(err, errLate) || engine.FailureOf(err).Locked
}

// stance is what a try asks for before it writes anything.
type stance struct {
	// late counts the barriers that have run out, and obstructed the tries that met the application.
	late, obstructed int
	// busy, if it has a key, is the row to wait for.
	busy locking
	// tables, if exclusive, are to be locked.
	tables    []catalog.Table
	exclusive bool
	// occupied says why they could not be.
	occupied string
}

func (w *writer) barrierWait() time.Duration { return barrierPatience << w.late }

// takeStance follows the transaction's first write.
func (w *writer) takeStance(ctx context.Context) error {
	if w.exclusive {
		var err error
		if w.occupied, err = w.target.Exclude(ctx, w.stance.tables); w.occupied == "" {
			return err
		}
		w.exclusive = false
	}
	if len(w.busy.keys) == 0 {
		return nil
	}
	to := w.busy.t.to
	to.Patience, w.written, w.awaiting = firstPatience, true, true
	_, err := w.target.Write(ctx, to, change.Step{Kind: change.StepLock, Shape: w.busy.t.shape, Rows: w.busy.keys})
	w.awaiting = err != nil
	return err
}

// nextStance follows a try that was contended, and has been rolled back.
func (w *writer) nextStance(ctx context.Context, cause error) (stance, error) {
	next := w.stance
	if w.carefulUntil = time.Now().Add(carefulFor); errors.Is(cause, errLate) {
		next.late++
		return next, w.Hub.Barrier(ctx)
	}
	for _, t := range w.tables {
		if t.written && !slices.Contains(next.tables, t.to.Table) {
			next.tables = append(next.tables, t.to.Table)
		}
	}
	// A large transaction is costly to repeat, and holds its rows for long anyway.
	next.obstructed++
	if next.exclusive = w.large || next.obstructed >= excludeAfter; !engine.FailureOf(cause).Locked {
		return next, nil
	}
	for _, l := range w.locks {
		busy, err := w.target.Write(ctx, l.t.to, change.Step{Kind: change.StepProbe, Shape: l.t.shape, Rows: l.keys})
		if err = w.rollBack(ctx, err); err != nil && !contended(err) {
			return next, err
		}
		if len(busy) > 0 {
			next.busy = locking{l.t, l.keys[busy[0] : busy[0]+1]}
			break
		}
	}
	return next, nil
}
