package version

import (
	"cmp"
	"fmt"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/queue"
)

// pending describes a Batch whose writes are stored as it listed them, not yet row by row.
type pending struct {
	// Seq numbers the batches of the store.
	Seq  int64
	Lane string
	// Count is the lane's progress count, which reaches this if it commits.
	Count  int64
	Origin catalog.ID
	// Stamps gives the highest that it applies to each table, and First is the clock when it was first prepared.
	Stamps map[catalog.ID]int64 `json:",omitempty"`
	First  int64
	// Lowest is the lowest stamp of its writes.
	Lowest int64
	// Deletes is the highest generation of its deletes.
	Deletes uint64 `json:",omitempty"`
	// Parts is the number of stored lists of writes.
	Parts  int
	Shares []share `json:",omitempty"`

	// read counts the parts that have been fetched for promotion, and rest is what is left of the last.
	read int
	rest []byte
}

// share sums up a batch's writes from one origin to one table.
type share struct {
	Table, Origin catalog.ID
	Rows, High    int64
	// Pruned is the stamp up to which they no longer count.
	Pruned int64 `json:",omitempty"`
}

func (p *pending) count(table, origin catalog.ID, stamp int64) {
	p.Lowest = min(cmp.Or(p.Lowest, stamp), stamp)
	at := len(p.Shares) - 1
	for ; at >= 0 && (p.Shares[at].Table != table || p.Shares[at].Origin != origin); at-- {
	}
	if at < 0 {
		at, p.Shares = len(p.Shares), append(p.Shares, share{Table: table, Origin: origin})
	}
	p.Shares[at].Rows, p.Shares[at].High = p.Shares[at].Rows+1, max(p.Shares[at].High, stamp)
}

func (s *Store) partKey(p *pending, n int) string {
	return fmt.Sprintf("%spart/%016x/%d", s.prefix, p.Seq, n)
}

// deletions returns the writes that delete a batch.
func (s *Store) deletions(p *pending) []queue.Put {
	puts := []queue.Put{{Key: s.committedKey(p)}}
	for n := range p.Parts {
		puts = append(puts, queue.Put{Key: s.partKey(p, n)})
	}
	return puts
}

// InDoubt returns the lane whose batch is pending, if any. No other may begin one.
func (s *Store) InDoubt() (lane string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.head.Pending == nil {
		return ""
	}
	return s.head.Pending.Lane
}

// Committed says that the batch's transaction has.
func (b *Batch) Committed() error { return b.store.Reached(b.pending.Lane, b.pending.Count) }

// Reached says that a lane's progress has reached a count. If that is its pending
// batch's, the batch's writes count as known.
func (s *Store) Reached(lane string, count int64) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	p := s.head.Pending
	if p == nil || p.Lane != lane || p.Count > count {
		return nil
	}
	s.see(p)
	s.head.Pending, p.Stamps = nil, nil
	if len(p.Shares) == 0 {
		return s.flush(s.disk.Stage, s.deletions(p)...)
	}
	s.enlist(p)
	return s.flush(s.disk.Stage, queue.JSON(s.committedKey(p), p))
}

// Settle ends the doubt over a lane's pending batch, given the count that its progress has for good.
func (s *Store) Settle(lane string, count int64) error {
	if err := s.Reached(lane, count); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	p := s.head.Pending
	if p == nil || p.Lane != lane {
		return nil
	}
	// This must be durable before another transaction commits with the same count.
	s.head.Pending = nil
	return s.flush(s.disk.Write, s.deletions(p)...)
}
