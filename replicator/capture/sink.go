package capture

import (
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"time"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/queue"
	"cdr.example/cdr/replicator/change"
	"cdr.example/cdr/replicator/engine"
	"cdr.example/cdr/replicator/retry"
	"cdr.example/cdr/replicator/store"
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

	// head is where the last commit ended; dirty is set if that is not yet stored.
	head  head
	dirty bool
	// changed and puts are stored with the next frame.
	changed []Feed
	puts    []queue.Put

	// The transaction being read.
	inTxn   bool
	txn     engine.TxnID
	markers int64
	notes   []note

	unchecked int
}

func newSink(ctx context.Context, c *Capture, log engine.Log, from state) *sink {
	return &sink{ctx: ctx, c: c, log: log, head: from.head, markers: from.Checkpoint.Markers, feeds: newFeeds(maps.Clone(from.feeds))}
}

func (s *sink) Table(ref engine.TableRef) *engine.Published { return s.feeds.tables[ref] }

func (s *sink) Begin(txn engine.TxnID) { s.inTxn, s.txn = true, txn }

func (s *sink) Change(table engine.TableRef, shape *change.Shape, c change.Change) error {
	for _, feed := range s.feeds.flowing[table] {
		s.builder.Add(change.Table{Replicate: feed.Replicate, Generation: feed.Run.Generation, Shape: shape}, c)
		s.c.hooks.observe(feed.Replicate, s.txn, shape, c)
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

// Lose takes effect at the commit: a piece that is stored before then may be void.
func (s *sink) Lose(table engine.TableRef, reason string) {
	for _, feed := range s.feeds.flowing[table] {
		feed.Lost = reason
		s.notes = append(s.notes, note{Feeds: []Feed{feed}})
	}
	delete(s.feeds.flowing, table)
}

func (s *sink) Marker(count int64, text []byte) error {
	if s.markers++; count != s.markers {
		return &engine.Gap{Reason: "part of the database's log was skipped"}
	}
	if len(text) == 0 {
		return nil
	}
	var n note
	if err := json.Unmarshal(text, &n); err != nil {
		return fmt.Errorf("read marker: %w", err)
	}
	s.notes = append(s.notes, n)
	return nil
}

func (s *sink) Commit(commit change.Commit) error {
	s.builder.Commit(commit)
	s.head.Checkpoint = engine.Checkpoint{Position: commit.Position, Markers: s.markers}
	s.inTxn, s.dirty = false, true
	if len(s.notes) > 0 {
		return s.obey(commit)
	}
	if s.builder.Continues() || s.builder.Size() >= frameBytes {
		return s.flush()
	}
	return nil
}

// obey carries out the notes of the transaction that has just ended. Events end
// their frame, so that they lie exactly between two transactions.
func (s *sink) obey(commit change.Commit) error {
	notes := s.notes
	s.notes = nil
	for _, n := range notes {
		for _, feed := range n.Feeds {
			if !s.feeds.update(feed) {
				continue
			}
			s.changed = append(s.changed, feed)
			if !feed.Dropped {
				s.builder.Events = append(s.builder.Events, change.Event{Replicate: feed.Replicate, Run: feed.Run, Lost: feed.Lost})
			}
		}
		if n.Hook != 0 {
			return s.runHook(n.Hook, commit)
		}
	}
	return s.flush()
}

func (s *sink) Skip(position change.Position) {
	if !s.inTxn && position > s.head.Checkpoint.Position {
		s.head.Checkpoint.Position, s.dirty = position, true
	}
}

func (s *sink) Idle() error {
	if s.inTxn || !s.dirty {
		return nil
	}
	if err := s.flush(); err != nil {
		return err
	}
	if time.Duration(s.c.Stream.Last()-s.c.Stream.Foremost())*time.Microsecond > farBehind {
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
		if feed := &s.changed[i]; feed.Lost == "" {
			feed.Frame = number
		} else {
			feed.Frame = s.c.Feed(feed.Replicate).Frame
		}
	}
	if err := s.c.save([]queue.Entry{store.Entry(frame, data)}, s.head, s.changed, s.puts); err != nil {
		return err
	}
	s.log.Confirm(s.head.Checkpoint.Position)
	s.dirty, s.changed, s.puts = false, nil, nil
	if s.unchecked += len(data); s.unchecked < store.RoomEvery {
		return nil
	}
	s.unchecked = 0
	return s.c.Stream.Room(s.c.QueueMax, frame.Open)
}

// feeds is what the stream carries at the point being read.
type feeds struct {
	all     map[catalog.ID]Feed
	flowing map[engine.TableRef][]Feed
	// tables finds a published table by its own ref or a partition's.
	tables map[engine.TableRef]*engine.Published
}

func newFeeds(all map[catalog.ID]Feed) feeds {
	f := feeds{all: all, flowing: map[engine.TableRef][]Feed{}, tables: map[engine.TableRef]*engine.Published{}}
	newest := map[engine.TableRef]catalog.Generation{}
	for _, feed := range all {
		if !feed.Flowing() {
			continue
		}
		ref := feed.Table.Ref
		if f.flowing[ref] = append(f.flowing[ref], feed); feed.Run.Generation < newest[ref] {
			continue
		}
		newest[ref], f.tables[ref] = feed.Run.Generation, &feed.Table
		for _, part := range feed.Table.Parts {
			f.tables[part] = &feed.Table
		}
	}
	return f
}

// update takes a feed from a marker, and reports whether it was news.
func (f *feeds) update(feed Feed) bool {
	old, known := f.all[feed.Replicate]
	switch {
	case feed.Dropped && known:
		delete(f.all, feed.Replicate)
	case feed.Lost == "" && feed.Run.Generation > old.Run.Generation,
		feed.Lost != "" && feed.Run.Generation == old.Run.Generation && old.Flowing():
		f.all[feed.Replicate] = feed
	default:
		return false
	}
	*f = newFeeds(f.all)
	return true
}
