package replicator

import (
	"context"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/replicator/retry"
	"cdr.example/cdr/replicator/status"
)

// turn is one run of a stage. A stage resumes from what it has stored, so ending a turn loses nothing.
type turn struct {
	end   context.CancelFunc
	ended chan struct{}
}

// runTurns runs a worker's stage until ctx is done, apart from while replication is stopped.
func (n *Node) runTurns(ctx context.Context, w *worker, s stage) {
	if applying, ok := s.(applyStage); ok {
		n.recall(ctx, applying)
	}
	for ctx.Err() == nil && n.Store.Changed.Until(ctx, func() bool { return !n.Store.Stopped() }) == nil {
		running, end := context.WithCancel(ctx)
		t := &turn{end, make(chan struct{})}
		// A stop either sees this turn, or is seen here.
		if w.turn.Store(t); !n.Store.Stopped() {
			s.run(running)
		}
		end()
		close(t.ended)
	}
}

// recall has a stage that begins while replication is stopped report how far it had come, which only its database knows.
func (n *Node) recall(ctx context.Context, s applyStage) {
	for backoff := (retry.Backoff{Max: n.config.Tuning.RetryMax}); ; {
		changed := n.Store.Changed.Next()
		if !n.Store.Stopped() || s.Recall(ctx) == nil || backoff.Wait(ctx, changed) != nil {
			return
		}
	}
}

// interrupt ends the current turn of the duties that match, and waits for that.
func (n *Node) interrupt(ctx context.Context, match func(duty) bool) error {
	var turns []*turn
	n.mu.Lock()
	for d, w := range n.workers {
		if t := w.turn.Load(); t != nil && match(d) {
			t.end()
			turns = append(turns, t)
		}
	}
	n.mu.Unlock()
	for _, t := range turns {
		if err := retry.Await(ctx, t.ended); err != nil {
			return err
		}
	}
	return nil
}

// Stop returns once this server captures, sends, receives and applies no more.
func (n *Node) Stop(ctx context.Context) error {
	changed, err := n.Store.SetStopped(true)
	if err != nil {
		return err
	}
	if !changed {
		return n.CheckRunning()
	}
	n.announce("replication is stopped")
	return n.interrupt(ctx, func(duty) bool { return true })
}

// Start undoes Stop.
func (n *Node) Start() error {
	changed, err := n.Store.SetStopped(false)
	if err == nil && !changed {
		return catalog.Errorf(catalog.CodeAlreadyActive, "replication is already active at server %s: SHOW LAG says what it waits for, if anything", n.config.Name)
	}
	if err == nil {
		n.announce("replication is started")
	}
	return err
}

// announce logs a change of state, and hurries the report of it to the others, even over idle links.
func (n *Node) announce(what string) {
	n.config.Log.Info(what)
	for _, s := range n.Store.Catalog().Servers() {
		n.Mesh.Announce(s.ID)
	}
}

// CheckRunning returns an error while replication is stopped.
func (n *Node) CheckRunning() error {
	if !n.Store.Stopped() {
		return nil
	}
	trouble := status.StoppedAt(n.config.Name)
	return catalog.Errorf(trouble.Code, "%s", trouble)
}

// reportStop says in a report that replication is stopped, if it is. What capture
// has yet to undo in a database then waits too.
func (n *Node) reportStop(report *status.Report) {
	if report.Stopped = n.Store.Stopped(); !report.Stopped {
		return
	}
	for i := range report.Cleanups {
		report.Cleanups[i].Trouble = status.StoppedAt(n.config.Name)
	}
}
