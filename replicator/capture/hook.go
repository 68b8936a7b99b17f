package capture

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/queue"
	"cdr.example/cdr/replicator/change"
	"cdr.example/cdr/replicator/engine"
	"cdr.example/cdr/replicator/filter"
	"cdr.example/cdr/replicator/store"
)

// Observer is shown a replicate's changes as they are read, on capture's
// goroutine. It must copy the bytes that it keeps. After an interruption it is
// shown some again, in the same order.
type Observer interface {
	Observe(txn engine.TxnID, shape *change.Shape, c change.Change)
}

// hooks is how other goroutines act at a point of the stream.
type hooks struct {
	observers atomic.Pointer[map[catalog.ID][]Observer]

	mu      sync.Mutex
	session context.Context
	pending map[uint64]*hook
}

// hook waits for its marker to be read.
type hook struct {
	// ready is closed once the marker's writer has returned, and emit is set.
	ready chan struct{}
	emit  func(*Emitter) error
	// quiet is set if it needs no frame of its own.
	quiet bool
	// taken is set, under the lock, once capture has reached the marker.
	taken bool
	done  chan struct{}
	frame uint64
	err   error
}

func (h *hooks) open(session context.Context) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.session, h.pending = session, map[uint64]*hook{}
}

// reading reports whether a session is open.
func (h *hooks) reading() bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.session != nil && h.session.Err() == nil
}

func (h *hooks) take(id uint64) *hook {
	h.mu.Lock()
	defer h.mu.Unlock()
	taken := h.pending[id]
	if taken != nil {
		taken.taken = true
		delete(h.pending, id)
	}
	return taken
}

func (h *hooks) observersOf(replicate catalog.ID) []Observer {
	if observers := h.observers.Load(); observers != nil {
		return (*observers)[replicate]
	}
	return nil
}

// Watch shows an observer a replicate's changes until stop is called.
func (c *Capture) Watch(replicate catalog.ID, o Observer) (stop func()) {
	edit := func(edit func([]Observer) []Observer) {
		c.hooks.mu.Lock()
		defer c.hooks.mu.Unlock()
		next := map[catalog.ID][]Observer{}
		if old := c.hooks.observers.Load(); old != nil {
			maps.Copy(next, *old)
		}
		if next[replicate] = edit(slices.Clone(next[replicate])); len(next[replicate]) == 0 {
			delete(next, replicate)
		}
		c.hooks.observers.Store(&next)
	}
	edit(func(all []Observer) []Observer { return append(all, o) })
	return func() {
		edit(func(all []Observer) []Observer {
			return slices.DeleteFunc(all, func(other Observer) bool { return other == o })
		})
	}
}

// Flush returns the number of a stored frame that follows all that has committed so far.
func (c *Capture) Flush(ctx context.Context) (uint64, error) {
	return c.Inject(ctx, c.Source.Signal, nil)
}

// Barrier returns once all that has committed so far has been read, and its changes stored.
func (c *Capture) Barrier(ctx context.Context) error {
	_, err := c.inject(ctx, c.Source.Signal, nil, true)
	return err
}

// Inject has mark commit a marker, and where capture reads it, has emit, which
// may be nil, add to the stream. Capture waits meanwhile. Inject returns the
// number of the last frame once it is stored, and never while emit runs.
func (c *Capture) Inject(ctx context.Context, mark func(context.Context, []byte) error, emit func(*Emitter) error) (uint64, error) {
	return c.inject(ctx, mark, emit, false)
}

func (c *Capture) inject(ctx context.Context, mark func(context.Context, []byte) error, emit func(*Emitter) error, quiet bool) (uint64, error) {
	id, h := uint64(store.NewID()), &hook{quiet: quiet, ready: make(chan struct{}), done: make(chan struct{})}
	c.hooks.mu.Lock()
	session := c.hooks.session
	if session == nil || session.Err() != nil {
		c.hooks.mu.Unlock()
		return 0, c.notReading()
	}
	c.hooks.pending[id] = h
	c.hooks.mu.Unlock()

	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	defer context.AfterFunc(session, func() { cancel(c.notReading()) })()
	err := mark(ctx, store.JSON(note{Hook: id}))
	if err == nil {
		h.emit = emit
	}
	close(h.ready)
	if err == nil {
		select {
		case <-h.done:
			return h.frame, h.err
		case <-ctx.Done():
		}
	}
	if ctx.Err() != nil {
		err = context.Cause(ctx)
	}
	if !c.hooks.abandon(id, h) {
		<-h.done
	}
	return 0, err
}

// abandon reports whether the hook is sure never to run.
func (h *hooks) abandon(id uint64, abandoned *hook) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	delete(h.pending, id)
	return !abandoned.taken
}

func (c *Capture) notReading() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	reason := "the log of " + c.Store.Catalog().SiteName(c.Site) + " is not being read"
	if c.trouble != nil {
		reason += ": " + c.trouble.String()
	}
	return &engine.Waiting{Reason: reason}
}

// runHook ends the frame at a hook's marker, and lets the hook add frames. One
// that nobody waits for is from before a restart.
func (s *sink) runHook(id uint64, commit change.Commit) error {
	h := s.c.hooks.take(id)
	if h == nil {
		return nil
	}
	defer close(h.done)
	<-h.ready
	s.awaited = s.awaited || h.emit == nil && !h.quiet
	if size, _, _ := s.size(); h.emit == nil && !h.quiet || size > 0 {
		h.err = s.flush()
	}
	if h.emit != nil && h.err == nil {
		h.err = s.emit(h.emit, commit)
	}
	h.frame = s.c.Stream.Last()
	return h.err
}

// emit ends the session if it fails, which makes the pieces that it stored void.
func (s *sink) emit(emit func(*Emitter) error, commit change.Commit) error {
	if err := emit(&Emitter{s: s}); err != nil {
		return fmt.Errorf("add to the stream: %w", err)
	}
	s.builder.Commit(commit)
	s.awaited = s.awaited || s.builder.Copy == nil
	return s.flush()
}

// Emitter adds one transaction of a refresh to the stream.
type Emitter struct {
	s     *sink
	table change.Table
	copy  change.Copy
	// rows shows whole rows as the target gets them, and keys what is only a key.
	rows, keys lens
	// Exact makes a row that is outside the target's view a delete. It is for rows whose keys the target has named.
	Exact bool
	// Misfit says why the view does not fit the table, if it does not. Nothing more is added then.
	Misfit error
	warned bool
}

// The reasons why a refresh may add nothing.
var (
	ErrEnded       = errors.New("the replicate has stopped")
	ErrHeld  error = &engine.Waiting{Reason: "the replicate's changes are waiting at its source"}
)

// Begin says whose rows follow, or why none may.
func (e *Emitter) Begin(generation catalog.Generation, versioned bool, c change.Copy) (refusal error) {
	feed := e.s.feeds.all[c.Replicate]
	_, seen := e.s.c.Versions.Seen(c.Replicate)
	e.table, e.copy = change.Table{Replicate: c.Replicate, Generation: generation, Lane: feed.Lane, Versioned: versioned, Seen: seen}, c
	e.rows.view = feed.At(c.Target).View
	switch {
	case !feed.Flowing() || feed.Run.Generation != generation || !feed.At(c.Target).Run.Active:
		return ErrEnded
	case e.s.held[c.Replicate] != nil:
		return ErrHeld
	}
	return nil
}

// Add adds what the target is to get of a change, which has the source's columns.
func (e *Emitter) Add(shape *change.Shape, c change.Change) error {
	if e.rows.view != (catalog.View{}) && c.Op != change.Truncate {
		if shape, c = e.show(shape, c); c.Op == 0 {
			return nil
		}
	}
	return e.AddShown(shape, c)
}

// show returns a change with no Op if the target gets nothing.
func (e *Emitter) show(shape *change.Shape, c change.Change) (*change.Shape, change.Change) {
	l := &e.rows
	if c.Op == change.Delete && len(shape.Columns) == shape.KeyLen {
		if l = &e.keys; l.shape != shape {
			l.view = filter.OfKey(e.rows.view, shape)
		}
	}
	if e.Misfit = cmp.Or(e.Misfit, l.focus(shape)); e.Misfit != nil {
		return nil, change.Change{}
	}
	if c.Op == change.Delete {
		return l.Shape, l.Project(c)
	}
	inside, err := l.Inside(c.New)
	if err != nil && !e.warned {
		e.warned = true
		e.s.c.rowFailed(e.copy.Replicate, err)
	}
	switch {
	case inside:
		return l.Shape, l.Project(c)
	case e.Exact:
		return l.Shape.KeyOnly(), l.Project(change.Change{Op: change.Delete, Old: shape.Identity(c.New), Tag: c.Tag})
	}
	return nil, change.Change{}
}

// End says how far the refresh has come, and what to store with its last frame.
func (e *Emitter) End(rows int64, done bool, put queue.Put) {
	e.copy.Rows, e.copy.Done = rows, done
	e.s.builder.Copy, e.s.puts = &e.copy, append(e.s.puts, put)
}

// AddShown adds a change that has the target's columns already.
func (e *Emitter) AddShown(shape *change.Shape, c change.Change) error {
	e.table.Shape, e.s.builder.Copy = shape, &e.copy
	e.s.builder.Add(e.table, c)
	return e.s.cut()
}

// Announce has the frame say whose it is, even if no change follows.
func (e *Emitter) Announce() { e.s.builder.Copy = &e.copy }
