package capture

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/queue"
	"cdr.example/cdr/replicator/change"
	"cdr.example/cdr/replicator/engine"
	"cdr.example/cdr/replicator/retry"
	"cdr.example/cdr/replicator/store"
	"cdr.example/cdr/replicator/version"
)

const (
	// frameBytes is the size at which a frame ends after the next commit.
	frameBytes = 1 << 20
	// PieceBytes is the size at which a transaction is cut into pieces.
	PieceBytes = 4 << 20
	// While every reader is more than farBehind, nobody is waiting for the next
	// frame, so the sink lingers and makes fewer and fuller ones.
	farBehind = 3 * time.Second
	linger    = 20 * time.Millisecond
)

// note is what a marker says. A heartbeat says nothing.
type note struct {
	Feeds []Feed `json:",omitempty"`
	Hook  uint64 `json:",omitempty"`
}

// sink builds and stores the frames of one session. One goroutine uses it.
type sink struct {
	ctx     context.Context
	c       *Capture
	log     engine.Log
	builder change.Builder
	feeds   feeds

	// head is where the last commit ended; dirty is set if a frame is due, and
	// stored is where the last frame ended.
	head   head
	stored change.Position
	dirty  bool
	// changed and puts are stored with the next frame.
	changed []Feed
	puts    []queue.Put

	txn       txn
	markers   int64
	unchecked int
	// key and tag are buffers.
	key, tag []byte
}

// txn is the transaction being read.
type txn struct {
	open      bool
	id        engine.TxnID
	committed int64
	notes     []note
	// beat is set if it is a heartbeat, and withheld if the application keeps it local.
	beat, withheld bool
	// from is the ID of the source, if it is one of our lanes'.
	from catalog.ID
	// local is its stamp, which is zero until it writes a versioned table, and writes counts those rows.
	local  version.Local
	writes uint64
}

func newSink(ctx context.Context, c *Capture, log engine.Log, from state) *sink {
	s := &sink{ctx: ctx, c: c, log: log, head: from.head, stored: from.Checkpoint.Position, markers: from.Checkpoint.Markers, feeds: newFeeds(maps.Clone(from.feeds))}
	s.builder.Seen = c.Versions.Seen()
	return s
}

func (s *sink) Table(ref engine.TableRef) *engine.Published {
	table := s.feeds.tables[ref]
	if table == nil || s.txn.withheld || s.txn.from != 0 && !slices.ContainsFunc(s.feeds.flowing[table.Ref], s.shows) {
		return nil
	}
	return table
}

// carries reports whether a feed takes the current transaction's changes. What
// a lane writes to a shared table came from a primary that sends it everywhere itself.
func (s *sink) carries(f *flow) bool { return s.txn.from == 0 || !f.Shared }

// shows reports whether its observers see them. A copy of DELTA columns must hold every difference so far.
func (s *sink) shows(f *flow) bool {
	return s.carries(f) || len(f.Delta) > 0 && len(s.c.hooks.observersOf(f.Replicate)) > 0
}

func (s *sink) Begin(id engine.TxnID, committed int64) {
	s.txn = txn{open: true, id: id, committed: committed}
}

func (s *sink) Withheld() { s.txn.withheld = true }

func (s *sink) Applied(lane string, count int64) error {
	source, ours := store.LaneSource(lane, s.c.Site)
	if !ours {
		return nil
	}
	s.txn.from = source.ID()
	return s.c.Versions.Reached(lane, count)
}

func (s *sink) Change(table engine.TableRef, shape *change.Shape, c change.Change, before change.Row) error {
	s.c.counts.rows.Add(1)
	for _, f := range s.feeds.flowing[table] {
		switch {
		case !s.shows(f) || f.Lost != "":
			continue
		case !s.carries(f):
		case len(f.Key) == 0:
			s.builder.Add(f.table(shape), c)
		default:
			if err := s.addVersioned(f, shape, c, before); err != nil {
				return err
			}
		}
		if s.carries(f) {
			s.c.counts.taken.Add(1)
		}
		for _, o := range s.c.hooks.observersOf(f.Replicate) {
			o.Observe(s.txn.id, shape, c)
		}
	}
	return s.cut()
}

// cut stores a piece of a transaction that has grown large.
func (s *sink) cut() error {
	if s.builder.TxnSize() < PieceBytes {
		return nil
	}
	return s.flush()
}

func (s *sink) Lose(table engine.TableRef, reason string) {
	for _, f := range s.feeds.flowing[table] {
		s.lose(f, reason)
	}
}

// lose is announced at the commit: a piece that is stored before then may be void.
func (s *sink) lose(f *flow, reason string) {
	if f.Lost == "" {
		f.Lost = reason
		s.txn.notes = append(s.txn.notes, note{Feeds: []Feed{f.Feed}})
	}
}

func (s *sink) Marker(count int64, text []byte) error {
	if s.markers++; count != s.markers {
		return &engine.Gap{Reason: "part of the database's log was skipped"}
	}
	if s.txn.beat = len(text) == 0; s.txn.beat {
		return nil
	}
	var n note
	if err := json.Unmarshal(text, &n); err != nil {
		return fmt.Errorf("read marker: %w", err)
	}
	s.txn.notes = append(s.txn.notes, n)
	return nil
}

func (s *sink) Commit(commit change.Commit) error {
	s.c.counts.commits.Add(1)
	for _, n := range s.txn.notes {
		for _, feed := range n.Feeds {
			s.c.Versions.Witness(feed.Floor)
		}
	}
	if commit.Stamp = s.txn.local.Stamp; commit.Stamp == 0 {
		commit.Stamp = s.c.Versions.Tick(commit.Time)
	}
	s.endLocal()
	s.builder.Commit(commit)
	s.head.Checkpoint, s.head.Stamp = engine.Checkpoint{Position: commit.Position, Markers: s.markers}, commit.Stamp
	// A lane's commit makes no frame, or two sites would answer each other's for ever.
	s.txn.open, s.dirty = false, s.dirty || s.txn.beat || s.builder.Size() > 0
	switch {
	case len(s.txn.notes) > 0:
		return s.obey(commit)
	case s.txn.from != 0:
		return s.updateSeen()
	case s.builder.Continues() || s.builder.Size() >= frameBytes:
		return s.flush()
	}
	return nil
}

// updateSeen follows a lane's commit. The changes of one frame were all made having seen the same.
func (s *sink) updateSeen() (err error) {
	// Another lane's batch may be known already, and its commit still to be read.
	seen := s.builder.Seen.With(s.txn.from, s.c.Versions.Seen().Of(s.txn.from))
	if s.builder.Size() > 0 && seen != s.builder.Seen || s.builder.Continues() || s.builder.Size() >= frameBytes {
		err = s.flush()
	}
	s.builder.Seen = seen
	return err
}

// obey carries out the notes of the transaction that has just ended. Events end
// their frame, so that they lie exactly between two transactions.
func (s *sink) obey(commit change.Commit) error {
	for _, n := range s.txn.notes {
		for _, feed := range n.Feeds {
			feed, news := s.feeds.update(feed)
			if news {
				s.changed = append(s.changed, feed)
			}
			if news && !feed.Dropped {
				s.builder.Events = append(s.builder.Events, feed.Event)
			}
		}
		if n.Hook != 0 {
			return s.runHook(n.Hook, commit)
		}
	}
	return s.flush()
}

func (s *sink) Skip(position change.Position) {
	if !s.txn.open && position > s.stored {
		s.head.Checkpoint.Position, s.dirty = max(position, s.head.Checkpoint.Position), true
	}
}

func (s *sink) Idle() error {
	if s.txn.open || !s.dirty {
		return nil
	}
	if err := s.flush(); err != nil {
		return err
	}
	// An applier's barrier is waiting whenever rows are written here too.
	if time.Duration(s.c.Stream.Last()-s.c.Stream.Foremost())*time.Microsecond > farBehind && !s.feeds.shared {
		return retry.Sleep(s.ctx, linger, nil)
	}
	return nil
}

// flush seals the frame, stores it, and only then lets the database forget it.
func (s *sink) flush() error {
	prev := s.c.Stream.Last()
	number := max(prev+1, uint64(time.Now().UnixMicro()))
	if s.head.Gap != "" {
		prev, s.builder.Gap, s.head.Gap = 0, s.head.Gap, ""
	}
	frame := s.builder.Seal(number, prev)
	s.head.Open = frame.Open
	data, err := frame.Encode(change.Fast)
	if err != nil {
		return err
	}
	for i := range s.changed {
		if feed := &s.changed[i]; feed.Frame == 0 && !feed.Dropped {
			feed.Frame = number
			s.feeds.all[feed.Replicate] = *feed
		}
	}
	if err := s.c.save([]queue.Entry{store.Entry(frame, data)}, s.head, s.changed, s.puts); err != nil {
		return err
	}
	s.stored = s.head.Checkpoint.Position
	s.log.Confirm(s.stored)
	s.dirty, s.changed, s.puts = false, nil, nil
	if s.unchecked += len(data); s.unchecked < store.RoomEvery {
		return nil
	}
	s.unchecked = 0
	return s.c.Stream.Room(s.c.QueueMax, frame.Open)
}
