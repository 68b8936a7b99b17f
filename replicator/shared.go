package replicator

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/replicator/apply"
	"cdr.example/cdr/replicator/change"
	"cdr.example/cdr/replicator/engine"
	"cdr.example/cdr/replicator/retry"
	"cdr.example/cdr/replicator/store"
)

const (
	pruneEvery = 3 * time.Second
	// greetTimeout keeps one silent server from holding up other replicates' starts for long.
	greetTimeout = 5 * time.Second
)

// hub returns what the stages of a local database share.
func (n *Node) hub(site catalog.Site) (*apply.Hub, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if hub := n.hubs[site]; hub != nil {
		return hub, nil
	}
	capturing := duty{captureDuty, catalog.Route{Source: site}}
	hub := &apply.Hub{
		Site: site, Store: n.Store,
		Barrier: func(ctx context.Context) error {
			s, err := running[captureStage](ctx, n, capturing)
			if err != nil {
				return err
			}
			return s.capture.Barrier(ctx)
		},
		Announced: func(replicate catalog.ID) (event change.Event) {
			if s, ok := n.currentStage(capturing).(captureStage); ok {
				event = s.capture.Feed(replicate).Event
			}
			return event
		},
	}
	if err := hub.Open(); err != nil {
		return nil, err
	}
	n.hubs[site] = hub
	return hub, nil
}

func (n *Node) openHubs() []*apply.Hub {
	n.mu.Lock()
	defer n.mu.Unlock()
	return slices.Collect(maps.Values(n.hubs))
}

// prune keeps the version stores small. It rests ten times as long as it works, so
// that a store which an absent primary keeps large costs little.
func (n *Node) prune(ctx context.Context) error {
	for rest := pruneEvery; ; {
		if err := retry.Sleep(ctx, rest, nil); err != nil {
			return err
		}
		began := time.Now()
		for _, hub := range n.openHubs() {
			if err := hub.Prune(ctx); err != nil {
				return err
			}
		}
		n.pruned(began)
		rest = max(pruneEvery, 10*time.Since(began))
	}
}

// Greeting tells a member that a primary is about to start with a run.
type Greeting struct {
	Replicate     catalog.ID
	Site, Primary catalog.Site
	Run           catalog.Run
}

// Welcome says where the starting primary's stamps and keys must begin.
type Welcome struct {
	Clock int64
	Highs engine.Highs `json:",omitempty"`
}

// prepare readies a shared table for a primary's marker. Before a fresh run, every
// member that could have pruned versions or given out keys is asked for a floor.
func (n *Node) prepare(ctx context.Context, site catalog.Site, r catalog.Replicate, fresh bool) (floor int64, altered string, err error) {
	// Its table may be still to be made.
	if err := n.definitions.check(r, site.Database); err != nil && r.Options.CreateTables {
		return 0, "", err
	}
	own, _ := r.At(site)
	// A target that becomes a primary has unversioned changes to work off itself.
	promoted := own.AsSource().Run != own.Run
	own, above := own.AsSource(), engine.Highs{}
	for _, m := range r.Members {
		// A device is never asked: it takes its hub's changes whatever their stamps.
		if !fresh || m.Site == site && !promoted || m.Site != site && (m.Device() || !catalog.Linked(own, m)) || !m.Run.Active || m.Mode == catalog.Target && m.Run.Generation >= own.Run.Generation {
			continue
		}
		bounded, cancel := context.WithTimeout(ctx, greetTimeout)
		welcome, err := Greet.Call(bounded, n.Mesh, m.Site.Server, Greeting{r.ID, m.Site, site, own.Run})
		if cancel(); err != nil {
			return 0, "", &engine.Waiting{Reason: fmt.Sprintf("waiting for %s: %v", n.Store.Catalog().SiteName(m.Site), err)}
		}
		floor = max(floor, welcome.Clock)
		for column, high := range welcome.Highs {
			column, _ = r.Between(m, own).View().Receiver(column)
			above[column] = max(above[column], high)
		}
	}
	if own.Offset == 0 && len(above) > 0 {
		return floor, fmt.Sprintf("SEQUENCE STEP %d has no place left for it, so keys from a sequence here may clash with others'", r.SequenceStep()), nil
	}
	highs, err := n.interleave(ctx, r, own, above)
	if db, _ := n.database(site.Database); len(highs) > 0 && !db.Abilities().Unspaced {
		altered = fmt.Sprintf("the sequence of its key now steps by %d, at offset %d", r.SequenceStep(), own.Offset)
	}
	return floor, altered, err
}

func (n *Node) interleave(ctx context.Context, r catalog.Replicate, m catalog.Member, above engine.Highs) (engine.Highs, error) {
	db, err := n.database(m.Site.Database)
	if err != nil || m.Offset == 0 {
		return nil, err
	}
	// Only a key of one column is translated.
	if r.NumbersAlone(m) {
		if tables, err := db.Describe(ctx, []catalog.Table{m.Table}, false); err != nil || tables[0].Shape.KeyLen == 1 {
			return nil, err
		}
	}
	return db.Source(store.SiteKey(m.Site)).Interleave(ctx, m.Table, engine.Spacing{Step: r.SequenceStep(), Offset: m.Offset, Above: above})
}

// greet answers only once this server knows of the run, and so prunes nothing that it could need.
func (n *Node) greet(ctx context.Context, g Greeting) (welcome Welcome, err error) {
	if err := n.Store.Changed.Until(ctx, func() bool {
		return n.Store.Catalog().Knows(g.Replicate, g.Run.Generation, map[catalog.Site]catalog.Generation{g.Primary: g.Run.Generation})
	}); err != nil {
		return welcome, err
	}
	r, _ := n.Store.Catalog().Runnable(g.Replicate)
	m, takesPart := r.At(g.Site)
	if !takesPart || !r.Shared() {
		return welcome, nil
	}
	hub, err := n.hub(g.Site)
	if err == nil {
		err = cmp.Or(n.definitions.check(r, g.Site.Database), hub.Ready(r.Around(g.Site), g.Run))
	}
	if err == nil && m.Mode == catalog.Primary {
		welcome.Highs, err = n.interleave(ctx, r, m, nil)
	}
	if err != nil {
		return welcome, withFix(err)
	}
	welcome.Clock = hub.Clock()
	return welcome, nil
}
