package version

import (
	"encoding/binary"
	"fmt"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/queue"
	"cdr.example/cdr/replicator/change"
	"cdr.example/cdr/replicator/conflict"
)

// pending describes a Batch whose commit may or may not have happened.
type pending struct {
	Lane string
	// Count is the lane's progress count, which reaches this if it commits.
	Count  int64
	Origin catalog.ID
	// Stamp is the highest that it applies, and First the clock when it was first prepared.
	Stamp, First int64
	// Deletes is the highest generation of its deletes.
	Deletes uint64 `json:",omitempty"`
	// Parts is the number of stored lists of writes.
	Parts int
	// sure is set once it is known to have committed. Its writes are then made known
	// by whoever first needs them, which as a rule is capture, beside the next batch.
	sure bool
	// read counts the parts that have been fetched to that end, and rest is what is left of the last.
	read int
	rest []byte
}

func (s *Store) partKey(n int) string { return fmt.Sprintf("%spending/%d", s.prefix, n) }

// Free reports whether a lane may begin a batch: no other's is in doubt.
func (s *Store) Free(lane string) (bool, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if p := s.head.Pending; p == nil || p.Lane == lane {
		return true, nil
	}
	err := s.promoteIfSure()
	return s.head.Pending == nil, err
}

// Committed says that the batch's transaction has.
func (b *Batch) Committed() {
	b.store.mu.Lock()
	defer b.store.mu.Unlock()
	if p := b.store.head.Pending; p != nil && p.Lane == b.pending.Lane && p.Count == b.pending.Count {
		p.sure = true
	}
}

// Reached says that a lane's progress has reached a count. If that is its
// pending batch's, the batch's writes become known.
func (s *Store) Reached(lane string, count int64) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if p := s.head.Pending; p != nil && p.Lane == lane && p.Count <= count {
		p.sure = true
	}
	for s.promotable() {
		if err := s.promoteSome(); err != nil {
			return err
		}
		// The lane is deciding its next batch meanwhile.
		s.mu.Unlock()
		s.mu.Lock()
	}
	return nil
}

func (s *Store) promotable() bool { return s.head.Pending != nil && s.head.Pending.sure }

func (s *Store) promoteIfSure() (err error) {
	for err == nil && s.promotable() {
		err = s.promoteSome()
	}
	return err
}

// promoteSome makes a page of the pending writes known, or drops the batch once all are.
func (s *Store) promoteSome() (err error) {
	switch p := s.head.Pending; {
	case len(p.rest) > 0:
		p.rest, err = s.promote(p, p.rest)
	case p.read < p.Parts:
		p.rest, err = s.disk.Get(s.partKey(p.read))
		p.read++
	default:
		s.head.Seen = []byte(change.Seen(s.head.Seen).With(p.Origin, p.Stamp))
		return s.dropPending(s.disk.Stage)
	}
	if err != nil {
		s.head.Pending.read, s.head.Pending.rest = 0, nil
	}
	return err
}

func (s *Store) promote(p *pending, part []byte) (rest []byte, err error) {
	cut := func() []byte {
		size, n := binary.Uvarint(part)
		field := part[n : n+int(size)]
		part = part[n+int(size):]
		return field
	}
	for n := 0; n < pageSize && len(part) > 0; n++ {
		key, data := Key(cut()), cut()
		// An insert may have come between the barrier and the commit.
		if s.table(key.table()).High[s.self] > p.First {
			if known, err := s.stored(key); err != nil {
				return nil, err
			} else if known.Origin == s.self && known.Time > p.First && known.Compare(conflict.ParseVersion(data)) > 0 {
				continue
			}
		}
		if err := s.record(key, conflict.ParseVersion(data), data); err != nil {
			return nil, err
		}
	}
	return part, nil
}

// Settle ends the doubt over a lane's pending batch, given the count that its progress has for good.
func (s *Store) Settle(lane string, count int64) error {
	if err := s.Reached(lane, count); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if p := s.head.Pending; p == nil || p.Lane != lane {
		return nil
	}
	// This must be durable before another transaction commits with the same count.
	return s.dropPending(s.disk.Write)
}

func (s *Store) dropPending(write func(...queue.Put) error) error {
	var puts []queue.Put
	for n := range s.head.Pending.Parts {
		puts = append(puts, queue.Put{Key: s.partKey(n)})
	}
	s.head.Pending = nil
	return s.flush(write, puts...)
}
