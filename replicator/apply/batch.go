package apply

import (
	"math"

	"cdr.example/cdr/replicator/change"
)

// batchLimit returns the lowest BATCH of the replicates that a frame holds for this lane.
func (s *session) batchLimit(frame *change.Frame) int {
	cat, limit := s.Store.Catalog(), math.MaxInt
	for _, t := range frame.Tables {
		if r, _ := cat.Runnable(t.Replicate); r.Options.Batch != 0 && t.Lane == s.id && t.To.Include(s.Route.Target) {
			limit = min(limit, r.Options.Batch)
		}
	}
	return limit
}

// withinLimit returns how many of the units may share a commit.
func withinLimit(units []unit, limitOf func(*change.Frame) int) int {
	limit, txns := math.MaxInt, 0
	for i, u := range units {
		if i == 0 || u.frame != units[i-1].frame {
			limit = min(limit, limitOf(u.frame))
		}
		if u.kind != txnUnit || len(u.txn.Changes) == 0 || u.frame.Copy != nil {
			continue
		}
		if txns++; txns > limit {
			return i
		}
	}
	return len(units)
}
