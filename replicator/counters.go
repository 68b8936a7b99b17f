package replicator

import "time"

// ResetStatistics zeroes this server's counters.
func (n *Node) ResetStatistics() {
	for _, log := range n.storedLogs(n.Store.Catalog()) {
		log.stream.ResetAdded()
	}
	n.Mesh.ResetTraffic()
	n.mu.Lock()
	defer n.mu.Unlock()
	n.pruning.Passes, n.countedSince = 0, time.Now().UTC()
	for _, w := range n.workers {
		switch s := w.current().(type) {
		case captureStage:
			s.capture.ResetCounts()
		case applyStage:
			s.ResetCounts()
		}
	}
}

// pruned counts a pass of pruning that has just ended.
func (n *Node) pruned(began time.Time) {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.pruning.Passes++
	n.pruning.Last, n.pruning.Took = began.UTC(), time.Since(began)
}
