package version_test

import (
	"context"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/replicator/change"
	"cdr.example/cdr/replicator/conflict"
)

// The simulation runs the real version store, conflict rules, folding and pruning
// at three sites. Around them it models the databases and the order of the
// stages' steps, and interleaves those steps at random.

var seeds = flag.Int("seeds", 2000, "how many seeds the simulation runs for each rule")

const (
	keys  = 3
	steps = 600
)

type world struct {
	ctx    context.Context
	random *rand.Rand
	policy conflict.Policy
	// barrier is false only to show that it is needed.
	barrier bool
	must    func(error)

	// sites lists those that take part. The joiner is among them from phase starting on.
	sites      []*site
	joiner     *site
	phase      int
	reading    *txn
	copiedKeys int

	now       int64
	values    int
	disturbed int
}

func newWorld(t *testing.T, seed int, rule catalog.Rule, barrier bool) *world {
	w := &world{ctx: t.Context(), random: rand.New(rand.NewPCG(uint64(seed), 0)), policy: conflict.Policy{Rule: rule}, barrier: barrier, now: 1e9}
	w.must = func(err error) {
		if err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
	}
	newSite := func(id catalog.ID) *site {
		// A clock is right, a few ticks off, or off by more than the run lasts.
		s := &site{world: w, id: id, skew: []int64{0, 3, -3, 1e6, -1e6}[w.random.IntN(5)], rows: map[int]change.Row{}, lanes: map[*site]*lane{}, disk: newDisk()}
		s.open()
		return s
	}
	a, b := newSite(1), newSite(2)
	a.lanes[b], b.lanes[a] = &lane{from: b, started: true}, &lane{from: a, started: true}
	a.rows[0], b.rows[0] = rowOf(0, "from before"), rowOf(0, "from before")
	w.sites, w.joiner = []*site{a, b}, newSite(3)
	w.joiner.rows[1] = rowOf(1, "the joiner's own")
	return w
}

// work takes one random step of replication at a site.
func (s *site) work() {
	switch n := s.random.IntN(20); {
	case n < 5:
		s.capture()
	case n < 7:
		s.send()
	case n < 8:
		s.commit(txn{}) // a heartbeat
	case n < 9:
		s.prune()
	case s.applying != nil:
		s.advance()
	default:
		if l := s.lanes[s.sites[s.random.IntN(len(s.sites))]]; l != nil {
			s.versions.Witness(l.stamp)
			s.begin(l, false)
		}
	}
}

func (w *world) run() {
	joinAt, writeShare := w.random.IntN(steps), 2+w.random.IntN(15)
	for step := range steps {
		switch s, n := w.sites[w.random.IntN(len(w.sites))], w.random.IntN(100); {
		case n < writeShare:
			s.write()
		case n < 90:
			s.work()
		case n < 92:
			s.crash()
		case step >= joinAt:
			w.join()
		}
	}
	for !w.quiet() {
		w.join()
		for _, s := range w.sites {
			s.work()
		}
	}
}

// quiet reports whether every write has been applied everywhere.
func (w *world) quiet() bool {
	writes := func(t txn) bool { return len(t.changes) > 0 }
	return w.phase == joined && !slices.ContainsFunc(w.sites, func(s *site) bool {
		for _, l := range s.lanes {
			if slices.ContainsFunc(l.from.stream[l.next:], writes) {
				return true
			}
		}
		return slices.ContainsFunc(s.log[s.captured:], writes)
	})
}

// difference compares each site with the write of the highest version that any has sent.
func (w *world) difference() string {
	want, highest := map[int]change.Row{0: rowOf(0, "from before")}, map[int]conflict.Version{}
	for _, s := range w.sites {
		for _, t := range s.stream {
			for _, c := range t.changes {
				v := conflict.Version{Generation: conflict.ParseTag(c.Tag).Generation, Time: t.stamp, Origin: s.id}
				if key := keyOf(c.Row()); !t.copied && v.Compare(highest[key]) >= 0 {
					want[key], highest[key] = c.New, v
				}
			}
		}
	}
	for _, s := range w.sites {
		for key := range keys {
			if !slices.Equal(s.rows[key], want[key]) {
				return fmt.Sprintf("site %d has %q for key %d, want %q of version %v", s.id, s.rows[key], key, want[key], highest[key])
			}
		}
	}
	return ""
}

var convergingRules = []catalog.Rule{catalog.RuleTimestamp, catalog.RuleDeleteWins}

func TestAllSitesHoldTheHighestVersion(t *testing.T) {
	for _, rule := range convergingRules {
		t.Run(string(rule), func(t *testing.T) {
			t.Parallel()
			disturbed := 0
			for seed := range *seeds {
				w := newWorld(t, seed, rule, true)
				w.run()
				if disturbed += w.disturbed; w.difference() != "" {
					t.Fatalf("seed %d: %s", seed, w.difference())
				}
			}
			if disturbed == 0 {
				t.Error("no applier ever met the application")
			}
		})
	}
}

func TestWithoutTheBarrierSitesDiverge(t *testing.T) {
	for _, rule := range convergingRules {
		diverged := 0
		for seed := range 200 {
			w := newWorld(t, seed, rule, false)
			if w.run(); w.difference() != "" {
				diverged++
			}
		}
		if t.Logf("%s: %d of 200 seeds diverge", rule, diverged); diverged == 0 {
			t.Errorf("%s: the simulation does not notice that the barrier is missing", rule)
		}
	}
}
