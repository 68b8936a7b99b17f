package apply

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"slices"
	"sync"
	"time"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/replicator/change"
	"cdr.example/cdr/replicator/engine"
	"cdr.example/cdr/replicator/retry"
	"cdr.example/cdr/replicator/store"
	"cdr.example/cdr/replicator/version"
)

// Hub is what the lanes into one database share for its versioned tables. It is
// safe for concurrent use.
type Hub struct {
	Site     catalog.Site
	Store    *store.Store
	Versions *version.Store
	// Barrier returns once this database's capture has read all that has committed so far.
	Barrier func(context.Context) error
	// Announced returns the last event of a replicate that this database's stream has stored.
	Announced func(replicate catalog.ID) change.Event

	// gate is held by the one lane that may write versioned tables.
	gate     chan struct{}
	advanced retry.Signal
	rounds   rounds
	seating  seating

	mu sync.Mutex
	// lanes is by source, then by lane.
	lanes map[catalog.Site]map[catalog.ID]laneState
	// horizons holds each table's as of the last pruning, and kept the versions that it left.
	horizons map[catalog.ID]int64
	kept     int64
}

// laneState is what a lane has committed.
type laneState struct {
	stamp int64
	state
}

// Open readies a Hub whose exported fields, apart from Versions, are set.
func (h *Hub) Open() (err error) {
	h.gate, h.lanes = make(chan struct{}, 1), map[catalog.Site]map[catalog.ID]laneState{}
	h.seating = newSeating()
	h.Versions, err = version.Open(h.Store, "version/"+store.SiteKey(h.Site)+"/", h.Site.ID())
	return err
}

// enter takes the gate for a lane.
func (h *Hub) enter(ctx context.Context, lane string) (leave func(), err error) {
	select {
	case h.gate <- struct{}{}:
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
	if doubt := h.Versions.InDoubt(); doubt != "" && doubt != lane {
		<-h.gate
		return nil, &engine.Waiting{Reason: "waiting to learn whether another source's transaction has committed"}
	}
	return func() { <-h.gate }, nil
}

func (h *Hub) publish(source catalog.Site, lane catalog.ID, state laneState) {
	h.mu.Lock()
	if h.lanes[source] == nil {
		h.lanes[source] = map[catalog.ID]laneState{}
	}
	h.lanes[source][lane] = state
	h.mu.Unlock()
	h.advanced.Raise()
}

// forget deletes a side lane, or with the main one all of a source's.
func (h *Hub) forget(source catalog.Site, lane catalog.ID) {
	defer h.advanced.Raise()
	h.mu.Lock()
	defer h.mu.Unlock()
	if delete(h.lanes[source], lane); lane == 0 {
		delete(h.lanes, source)
	}
}

// slowest returns the stamp that all of a source's lanes have reached, and whether each has
// read its progress since the server started. The lock is held.
func (h *Hub) slowest(source catalog.Site) (stamp int64, connected bool) {
	main, connected := h.lanes[source][0]
	stamp = main.stamp
	for id, lastEvent := range main.Sides {
		if side, published := h.lanes[source][id]; lastEvent != retiring {
			stamp, connected = min(stamp, side.stamp), connected && published
		}
	}
	return stamp, connected
}

// unconnected names a primary of a table here with a lane that has not read its progress yet.
// Until then nothing is known of how the table follows it, which is not the same as that it does not.
func (h *Hub) unconnected(r catalog.Replicate) (source catalog.Site, found bool) {
	h.mu.Lock()
	defer h.mu.Unlock()
	for _, m := range r.Members {
		if _, connected := h.slowest(m.Site); !connected && h.runFrom(r, m).Generation != 0 {
			return m.Site, true
		}
	}
	return source, false
}

// runFrom returns the run of a member's flow to the table here, or the zero Run if there is none, and so no lane.
func (h *Hub) runFrom(r catalog.Replicate, m catalog.Member) catalog.Run {
	flow, flows := r.Flow(catalog.Route{Source: m.Site, Target: h.Site})
	if !flows || m.Site == h.Site || m.Run.Generation == 0 || flow.Receiver.Run.Generation == 0 {
		return catalog.Run{}
	}
	return flow.Run()
}

func connecting(cat *catalog.Catalog, source catalog.Site) string {
	return "waiting for the apply of " + cat.SiteName(source) + " to connect"
}

// follow returns how a replicate is followed from a primary, and the stamp up to which its changes are applied.
func (h *Hub) follow(replicate catalog.ID, source catalog.Site) (f follow, stamp int64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	stamp, _ = h.slowest(source) // any of them may be about to start it
	for _, lane := range h.lanes[source] {
		if own, following := lane.Follows[replicate]; following {
			f, stamp = own, lane.stamp
			break
		} else if left := lane.Left[replicate]; left.Follow != nil {
			f, stamp = *left.Follow, left.Stamp
		}
	}
	return f, min(stamp, cmp.Or(f.Held, stamp))
}

// Clock returns a stamp that is at least every one that has been applied or given out here.
func (h *Hub) Clock() int64 {
	h.mu.Lock()
	defer h.mu.Unlock()
	highest := h.Versions.Witness(0)
	for _, lanes := range h.lanes {
		for _, lane := range lanes {
			highest = max(highest, lane.stamp)
		}
	}
	return highest
}

// raiseClock brings this database's clock up to the stamps that it has applied, and returns it.
// Capture must first have stamped the writes so far, or old ones would pass for new.
func (h *Hub) raiseClock(ctx context.Context) int64 {
	stamp := h.Clock()
	written := slices.ContainsFunc(h.Versions.Tables(), func(id catalog.ID) bool {
		r, _ := h.Store.Catalog().Runnable(id)
		m, _ := r.At(h.Site)
		return r.Shared() && m.Run.Active && writable(m)
	})
	if written && h.pass(ctx, time.Second) != nil {
		stamp = 0
	}
	return h.Versions.Witness(stamp)
}

// horizon returns the stamp up to which the table here holds every primary's
// writes, and what keeps that from being higher. It is zero during a copy.
func (h *Hub) horizon(cat *catalog.Catalog, r catalog.Replicate) (horizon int64, reason string) {
	if source, found := h.unconnected(r); found {
		return 0, connecting(cat, source)
	}
	horizon = math.MaxInt64
	lower := func(stamp int64, format string, source catalog.Site) {
		if stamp < horizon {
			horizon, reason = stamp, fmt.Sprintf(format, cat.SiteName(source))
		}
	}
	for _, flow := range r.FlowsAt(h.Site) {
		source := flow.Source.Site
		switch f, stamp := h.follow(r.ID, source); {
		case flow.Receiver.Site != h.Site, f.Generation == 0 && !flow.Run().Active:
		case f.Generation == 0 && flow.Source.Device() && !cat.Server(source.Server).Joined(): // it will start above this clock
		case f.Generation < flow.Run().Generation && flow.Run().Active || len(f.Key) == 0 || f.Lost != "":
			lower(0, "waiting for the start of %s to arrive", source)
		case f.unsettled():
			lower(0, "waiting for its own copy from %s", source)
		default:
			lower(stamp, "waiting for the changes of %s to arrive", source)
		}
	}
	for _, spool := range h.spools(cat, r) {
		lower(spool.Stamp-1, fmt.Sprintf("waiting for transaction %d from %%s to be retried, repaired or discarded", spool.ID), spool.Route.Source)
	}
	return horizon, reason
}

// spools lists the members' unresolved transactions that still matter to a replicate's table here.
func (h *Hub) spools(cat *catalog.Catalog, r catalog.Replicate) []store.Spool {
	return h.Store.Spools(func(s store.Spool) bool {
		if !s.State.Unresolved() || s.Route.Target != h.Site || s.Runs[r.ID] == 0 {
			return false
		}
		_, member := r.At(s.Route.Source)
		_, _, matters := flowOf(cat, s.Route, r.ID, s.Runs[r.ID])
		return member && matters
	})
}

// Hole says which spooled transaction a table here lacks, if any. While there is
// one, no stamp can say which differences its DELTA columns hold.
func (h *Hub) Hole(replicate catalog.ID) (reason string) {
	cat := h.Store.Catalog()
	r, _ := cat.Runnable(replicate)
	if spools := h.spools(cat, r.Around(h.Site)); len(spools) > 0 {
		return fmt.Sprintf("waiting for transaction %d to be retried or discarded", spools[0].ID)
	}
	return ""
}

// awaitsCopy reports whether a table here may still be copied, by any lane.
func (h *Hub) awaitsCopy(r catalog.Replicate) bool {
	return slices.ContainsFunc(r.Core(), func(m catalog.Member) bool {
		f, _ := h.follow(r.ID, m.Site)
		return f.unsettled()
	})
}

// AwaitHorizon returns once a table here holds every primary's writes up to a stamp. Of devices, only the target of the copy counts.
func (h *Hub) AwaitHorizon(ctx context.Context, replicate catalog.ID, target catalog.Site, stamp int64, waiting func(reason string)) error {
	return h.advanced.Until(ctx, func() bool {
		cat := h.Store.Catalog()
		r, _ := cat.Runnable(replicate)
		horizon, reason := h.horizon(cat, r.Around(target))
		if horizon < stamp {
			waiting(reason)
		}
		return horizon >= stamp
	})
}

// Ready says why a primary that starts with a run cannot yet send here, if it
// cannot: the changes of those that ran before it must first be versioned.
func (h *Hub) Ready(r catalog.Replicate, run catalog.Run) error {
	for _, flow := range r.Flows() {
		if !flow.Run().Active || flow.Run().Generation >= run.Generation {
			continue
		}
		f, stamp := h.follow(r.ID, flow.Source.Site)
		// A lane that has not connected yet says nothing of what it follows.
		behind := stamp == 0 || f.Generation != 0 && len(f.Key) == 0 || f.Request != nil && !f.Request.Versioned
		if flow.Receiver.Site == h.Site && behind || flow.Source.Site == h.Site && len(h.Announced(r.ID).Key) == 0 {
			return &engine.Waiting{Reason: "it is still working off changes from before there were several primaries"}
		}
	}
	return nil
}

// Prune forgets the versions that no longer matter. Each table's are pruned to
// its horizon of the call before, so that writes which cross are still seen to conflict.
func (h *Hub) Prune(ctx context.Context) error {
	horizons, total := map[catalog.ID]int64{}, int64(0)
	// The clock is read before the catalog, so that a primary which has just been added starts above it.
	clock := h.raiseClock(ctx)
	for _, id := range h.Versions.Tables() {
		cat := h.Store.Catalog()
		r, _ := cat.Runnable(id)
		if _, takesPart := r.At(h.Site); !takesPart {
			if err := h.Versions.Drop(ctx, id); err != nil {
				return err
			}
			continue
		}
		horizon, _ := h.horizon(cat, r)
		horizons[id] = min(horizon, clock)
		kept, err := h.Versions.Prune(ctx, id, r.Rule(), h.rounds.limit(id, min(horizons[id], h.horizons[id])))
		if total += kept; err != nil {
			return err
		}
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	h.horizons, h.kept = horizons, total
	return nil
}

// Kept returns the number of versions that the last pruning looked at and kept.
func (h *Hub) Kept() int64 {
	h.mu.Lock()
	defer h.mu.Unlock()
	return h.kept
}
