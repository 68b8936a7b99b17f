package version

import (
	"cdr.example/cdr/catalog"
	"cdr.example/cdr/replicator/change"
)

// How far a site has applied another is told table by table, since a replicate that is
// suspended, scheduled or parallel does not keep pace with the rest of its stream.

// unread is what a lane has committed to one table, and capture has yet to meet in the log.
// Each table has its own count, since a lane may go on to another without a barrier.
type unread struct {
	count, stamp int64
	origin       catalog.ID
}

// see follows a batch's commit.
func (s *Store) see(p *pending) {
	if s.unread[p.Lane] == nil {
		s.unread[p.Lane] = map[catalog.ID]unread{}
	}
	for id, stamp := range p.Stamps {
		s.unread[p.Lane][id] = unread{p.Count, max(stamp, s.unread[p.Lane][id].stamp), p.Origin}
		t := s.table(id)
		t.Seen, t.dirty = []byte(change.Seen(t.Seen).With(p.Origin, stamp)), true
	}
}

// Read is Reached, for capture, which has met the count in the log.
func (s *Store) Read(lane string, count int64) error {
	err := s.Reached(lane, count)
	s.mu.Lock()
	defer s.mu.Unlock()
	for id, u := range s.unread[lane] {
		if u.count > count {
			continue
		}
		if t := s.tables[id]; t != nil {
			t.logged = t.logged.With(u.origin, u.stamp)
		}
		delete(s.unread[lane], id)
	}
	return err
}

// Seen returns how far a table holds other sites' changes: now, and at the point of the log that capture has reached.
func (s *Store) Seen(replicate catalog.ID) (now, logged change.Seen) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if t := s.tables[replicate]; t != nil {
		return change.Seen(t.Seen), t.logged
	}
	return "", ""
}

// Touch says that the batch applies a table's changes up to a stamp.
func (b *Batch) Touch(replicate catalog.ID, stamp int64) {
	if b.pending.Stamps == nil {
		b.pending.Stamps = map[catalog.ID]int64{}
	}
	b.pending.Stamps[replicate] = max(b.pending.Stamps[replicate], stamp)
}
