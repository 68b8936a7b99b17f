package capture

import (
	"sync/atomic"

	"cdr.example/cdr/replicator/change"
	"cdr.example/cdr/replicator/status"
)

// counts are the totals of all sessions. What is read again after a failure counts again.
type counts struct{ commits, rows, taken atomic.Int64 }

func (c *counts) report() status.Evaluation {
	return status.Evaluation{Commits: c.commits.Load(), Rows: c.rows.Load(), RowsTaken: c.taken.Load()}
}

// ResetCounts zeroes the counts of its report.
func (c *Capture) ResetCounts() {
	c.counts.commits.Store(0)
	c.counts.rows.Store(0)
	c.counts.taken.Store(0)
}

// noteWritten remembers which replicates have changes in a frame.
func (c *Capture) noteWritten(frame *change.Frame) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, table := range frame.Tables {
		c.written[table.Replicate] = frame.Number
	}
}
