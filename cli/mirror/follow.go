package mirror

import (
	"context"
	"fmt"
	"slices"
	"time"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/sqlfront/client"
)

const (
	pollPause = 500 * time.Millisecond
	// longWait is the time-out of one WAIT, after which the next begins.
	longWait = 24 * time.Hour
)

// impasses says how long --once bears with a lane's state, and with which code it then gives up.
var impasses = map[string]struct {
	patience time.Duration
	code     catalog.Code
}{
	"HELD":        {3 * time.Second, catalog.CodeData},
	"UNREACHABLE": {time.Minute, catalog.CodeCannotConnect},
}

// follow shows progress and lag until ctx ends or, with Once, until the target has caught up.
func (s *session) follow(ctx context.Context) error {
	waiting, cancel := context.WithCancel(ctx)
	defer cancel()
	caughtUp := make(chan error, 1)
	go func() { caughtUp <- s.catchUp(waiting) }()
	ticker := time.NewTicker(pollPause)
	defer ticker.Stop()
	w := watch{session: s, since: map[string]time.Time{}, shown: map[client.ErrorID]bool{}}
	for {
		var err error
		select {
		case <-ctx.Done():
		case <-ticker.C:
			err = w.look(ctx)
		case err = <-caughtUp:
			if err == nil {
				err = w.arrive(ctx)
			}
			if err == nil && s.Once {
				return nil
			}
		}
		switch {
		case ctx.Err() != nil && s.Once:
			return errInterrupted
		case ctx.Err() != nil:
			return nil
		case err != nil:
			return err
		}
	}
}

// catchUp returns once all that has committed is applied. It has a connection of its own.
func (s *session) catchUp(ctx context.Context) error {
	server, err := client.Dial(ctx, s.login)
	if err != nil {
		return err
	}
	defer server.Close()
	for {
		switch err := server.Wait(ctx, client.WaitOptions{Timeout: longWait}); {
		case err == nil:
			return s.verify(ctx, server)
		case catalog.CodeOf(err) == catalog.CodeNeedsSync:
			return fmt.Errorf("%w\n%s", err, overwriteHint)
		case catalog.CodeOf(err) != catalog.CodeTimeout:
			return err
		}
	}
}

// watch is what follow remembers between two looks.
type watch struct {
	*session
	arrived bool
	// since says when each state that some lane has was first seen.
	since map[string]time.Time
	// shown keeps an error that repeats from being printed again.
	shown map[client.ErrorID]bool
}

func (w *watch) arrive(ctx context.Context) error {
	w.arrived = true
	if err := w.showErrors(ctx); err != nil {
		return err
	}
	if !w.Once {
		w.display.say("Caught up. Following changes; Ctrl-C stops.")
		return nil
	}
	refused, err := w.server.Transactions(ctx)
	if i := slices.IndexFunc(refused, func(t client.Transaction) bool { return t.State == "SPOOLED" }); i >= 0 {
		return catalog.Errorf(catalog.CodeData, "the databases differ, because one refused a transaction: %s", refused[i].Error)
	}
	if err == nil {
		w.display.say("Caught up.")
	}
	return err
}

func (w *watch) look(ctx context.Context) error {
	lanes, err := w.server.Lanes(ctx)
	if err != nil {
		return err
	}
	var jobs []client.Job
	if !w.arrived || slices.ContainsFunc(lanes, func(l client.Lane) bool { return l.State == "COPYING" }) {
		if jobs, err = w.server.Jobs(ctx, group); err != nil {
			return err
		}
	}
	if err := w.showErrors(ctx); err != nil {
		return err
	}
	w.display.status(describe(lanes, jobs))
	if w.Once {
		return w.impasse(lanes)
	}
	return nil
}

// showErrors prints what is new in the error log.
func (w *watch) showErrors(ctx context.Context) error {
	entries, err := w.server.Errors(ctx, false)
	for i := 0; i < len(entries) && err == nil; i++ {
		if !w.shown[entries[i].ErrorID] {
			w.shown[entries[i].ErrorID] = true
			w.display.say("note: %s", entries[i].Message)
			err = w.server.ReviewError(ctx, entries[i].ErrorID)
		}
	}
	return err
}

// impasse fails once a lane has been stuck for too long.
func (w *watch) impasse(lanes []client.Lane) error {
	for state, limit := range impasses {
		switch i := slices.IndexFunc(lanes, func(l client.Lane) bool { return l.State == state }); {
		case i < 0:
			delete(w.since, state)
		case w.since[state].IsZero():
			w.since[state] = time.Now()
		case time.Since(w.since[state]) > limit.patience:
			return catalog.Errorf(limit.code, "the target cannot catch up: %s", trouble(lanes[i]))
		}
	}
	return nil
}
