package version

import (
	"maps"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/replicator/change"
)

// How far a site has applied another is told table by table, since a replicate that is
// suspended, scheduled or parallel does not keep pace with the rest of its stream.

// unread is what a lane has committed, and capture has yet to meet in the log.
type unread struct {
	count  int64
	origin catalog.ID
	stamps map[catalog.ID]int64
}

// see follows a batch's commit.
func (s *Store) see(p *pending) {
	u := s.unread[p.Lane]
	if u.stamps == nil {
		u.stamps = map[catalog.ID]int64{}
	}
	maps.Copy(u.stamps, p.Stamps)
	s.unread[p.Lane] = unread{p.Count, p.Origin, u.stamps}
	for id, stamp := range p.Stamps {
		t := s.table(id)
		t.Seen, t.dirty = []byte(change.Seen(t.Seen).With(p.Origin, stamp)), true
	}
}

// Read is Reached, for capture, which has met the count in the log.
func (s *Store) Read(lane string, count int64) error {
	err := s.Reached(lane, count)
	s.mu.Lock()
	defer s.mu.Unlock()
	if u := s.unread[lane]; u.count <= count {
		for id, stamp := range u.stamps {
			if t := s.tables[id]; t != nil {
				t.logged = t.logged.With(u.origin, stamp)
			}
		}
		delete(s.unread, lane)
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
