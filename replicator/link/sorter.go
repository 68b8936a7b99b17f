package link

import (
	"context"
	"sync"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/queue"
	"cdr.example/cdr/replicator/change"
	"cdr.example/cdr/replicator/store"
)

// sorter looks at a stream's new frames once for all leaves, and wakes only the senders to those
// that a frame concerns. One of the senders that wait does the looking. It is safe for concurrent use.
type sorter struct {
	stream store.Stream
	// turn is held by the sender that looks.
	turn chan struct{}

	mu      sync.Mutex
	decoder change.Decoder
	// The frames after since, up to at, have been looked at. Of those, last gives the last
	// that had changes for each server, and common the last that may have had some for any.
	since, at, common uint64
	last              map[catalog.ID]uint64
	// waiting holds, for each sender that is at at, where to tell it the last frame that it may pass unread.
	waiting map[catalog.ID]chan<- uint64
	// recent holds frames that several senders may want, and bytes is their size.
	recent map[uint64]*change.Parted
	bytes  int64
}

func (m *Mesh) sorterOf(origin catalog.Site, stream store.Stream) *sorter {
	m.mu.Lock()
	defer m.mu.Unlock()
	if s := m.sorters[origin]; s != nil && s.stream == stream {
		return s
	}
	s := &sorter{stream: stream, turn: make(chan struct{}, 1), since: stream.Last(), last: map[catalog.ID]uint64{}, waiting: map[catalog.ID]chan<- uint64{}}
	s.at, m.sorters[origin] = s.since, s
	return s
}

// part returns an entry's frame, sorted.
func (s *sorter) part(entry queue.Entry) (*change.Parted, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.partLocked(entry)
}

func (s *sorter) partLocked(entry queue.Entry) (*change.Parted, error) {
	if parted := s.recent[entry.Seq]; parted != nil {
		return parted, nil
	}
	frame, err := s.decoder.Decode(entry.Data)
	if err != nil {
		return nil, err
	}
	const overhead = 512
	size := int64(overhead + len(entry.Data))
	for _, t := range frame.Tables {
		size += overhead + t.Bytes
	}
	if s.bytes += size; s.recent == nil || s.bytes > sharedBytes {
		s.recent, s.bytes = map[uint64]*change.Parted{}, size
	}
	s.recent[entry.Seq] = frame.Part()
	return s.recent[entry.Seq], nil
}

// await is for a sender that has dealt with the frames up to after. It returns once there may be one for
// its leaf, or changed is ready, with the last frame up to which none concerns the leaf and none is missing.
func (s *sorter) await(ctx context.Context, leaf catalog.ID, after uint64, changed <-chan struct{}) (through uint64, err error) {
	woken := make(chan uint64, 1)
	s.enlist(leaf, after, woken)
	defer s.delist(leaf, woken)
	var grown <-chan struct{}
	for turn := s.turn; err == nil; {
		select {
		case through = <-woken:
			return through, nil
		case turn <- struct{}{}:
			defer func() { <-s.turn }()
			turn = nil
			grown, err = s.look()
		case <-grown:
			grown, err = s.look()
		case <-changed:
			return after, nil
		case <-ctx.Done():
			err = context.Cause(ctx)
		}
	}
	return after, err
}

func (s *sorter) enlist(leaf catalog.ID, after uint64, woken chan<- uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.waiting) == 0 && s.at < after {
		s.since, s.at = after, after
	}
	// One that is ahead of the others is sent nothing before its own place.
	if s.wake(leaf, 0); after >= s.at {
		s.waiting[leaf] = woken
	} else {
		woken <- after
	}
}

func (s *sorter) delist(leaf catalog.ID, woken chan<- uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.waiting[leaf] == woken {
		delete(s.waiting, leaf)
	}
}

func (s *sorter) wake(leaf catalog.ID, through uint64) {
	if woken := s.waiting[leaf]; woken != nil {
		woken <- through
		delete(s.waiting, leaf)
	}
}

// look goes through the new frames, and returns a channel that is ready when there are more.
func (s *sorter) look() (grown <-chan struct{}, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	last, grown := s.stream.Watch()
	for s.at < last {
		entries, err := s.stream.Read(s.at, messageBytes)
		if err != nil {
			return nil, err
		}
		if len(entries) == 0 {
			s.sort(&change.Parted{Frame: &change.Frame{Number: last}, Common: true})
		}
		for _, entry := range entries {
			parted, err := s.partLocked(entry)
			if err != nil {
				return nil, err
			}
			s.sort(parted)
		}
	}
	return grown, nil
}

func (s *sorter) sort(frame *change.Parted) {
	missing := frame.Prev != s.at
	if missing || frame.Common {
		s.common = frame.Number
	}
	for server := range frame.Servers() {
		s.last[server] = frame.Number
		s.wake(server, s.at)
	}
	if missing || frame.Common || frame.Awaited {
		for leaf := range s.waiting {
			s.wake(leaf, s.at)
		}
	}
	s.at = frame.Number
}

// mayHold reports whether the frames after a cursor may hold changes for a leaf.
func (s *sorter) mayHold(leaf catalog.ID, cursor uint64) bool {
	_, err := s.look()
	s.mu.Lock()
	defer s.mu.Unlock()
	return err != nil || max(s.since, s.common, s.last[leaf]) > cursor
}
