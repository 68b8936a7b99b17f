package apply

import (
	"maps"
	"sync"
	"time"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/replicator/compare"
	"cdr.example/cdr/replicator/status"
)

// roundLasts is how long a round is remembered for a source that does not come back for it.
const roundLasts = 5 * time.Minute

// rounds holds the rounds that are on their way here, or whose findings have yet to be
// fetched. Nothing of it is durable: a round that is forgotten is sent again.
type rounds struct {
	mu   sync.Mutex
	open map[uint64]openRound
}

type openRound struct {
	replicate catalog.ID
	// cutoff, if not zero, is the stamp past which the table's versions are not pruned.
	cutoff   int64
	findings compare.Findings
	since    time.Time
}

func (r *rounds) set(id uint64, round openRound) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.open == nil {
		r.open = map[uint64]openRound{}
	}
	maps.DeleteFunc(r.open, func(_ uint64, old openRound) bool { return time.Since(old.since) > roundLasts })
	round.since = time.Now()
	r.open[id] = round
}

// limit lowers a table's horizon to the cutoffs of its rounds.
func (r *rounds) limit(replicate catalog.ID, horizon int64) int64 {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, round := range r.open {
		if round.replicate == replicate && round.cutoff != 0 && time.Since(round.since) < roundLasts {
			horizon = min(horizon, round.cutoff)
		}
	}
	return horizon
}

// Pin returns the cutoff for a round, and keeps the versions above it until that is applied.
func (h *Hub) Pin(round uint64, replicate catalog.ID) int64 {
	cutoff := max(1, h.Clock())
	h.rounds.set(round, openRound{replicate: replicate, cutoff: cutoff})
	return cutoff
}

// Findings hands over what a round has found.
func (h *Hub) Findings(round uint64) compare.Findings {
	h.rounds.mu.Lock()
	defer h.rounds.mu.Unlock()
	defer delete(h.rounds.open, round)
	return h.rounds.open[round].findings
}

// Following says how a replicate is followed from a primary.
func (h *Hub) Following(replicate catalog.ID, source catalog.Site) status.Follow {
	f, _ := h.follow(replicate, source)
	return f.Follow
}

// Awaited lists the primaries whose writes to a table, up to a stamp, are still to come here. Those that are lost never will.
func (h *Hub) Awaited(r catalog.Replicate, stamp int64) (sources []catalog.Site) {
	if source, found := h.unconnected(r); found {
		return []catalog.Site{source}
	}
	for _, flow := range r.Flows() {
		if flow.Receiver.Site != h.Site {
			continue
		}
		f, applied := h.follow(r.ID, flow.Source.Site)
		starting := flow.Run().Active && f.Generation < flow.Run().Generation
		if starting || f.Generation != 0 && f.Lost == "" && (applied < stamp || f.unsettled() || f.Due.Mends()) {
			sources = append(sources, flow.Source.Site)
		}
	}
	return sources
}
