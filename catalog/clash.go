package catalog

import (
	"iter"
	"slices"
)

// Clash says why a replicate cannot run beside older definitions, or returns
// nil. A statement that would cause a clash is refused, so one arises only when
// sites that could not reach each other defined things at the same time.
func (c *Catalog) Clash(replicate ID) error { return c.clashes[replicate] }

// Runnable returns a replicate that is neither dropped nor in a clash.
func (c *Catalog) Runnable(id ID) (Replicate, bool) {
	r, ok := c.byID[id]
	return r, ok && c.clashes[id] == nil
}

// feeders gives the replicates from which each table receives.
type feeders map[Participant][]Replicate

func (f feeders) add(r Replicate) {
	for _, m := range r.Members {
		if r.Receives(m) {
			f[m.Participant] = append(f[m.Participant], r)
		}
	}
}

// upstream yields the replicates whose changes r passes on, each with its distance in hops. A
// shared one has none, because its primaries receive from it and so from no other.
func (f feeders) upstream(r Replicate) iter.Seq2[Replicate, int] {
	return func(yield func(Replicate, int) bool) { f.climb([]Replicate{r}, yield) }
}

func (f feeders) climb(path []Replicate, yield func(Replicate, int) bool) bool {
	for _, above := range f[path[len(path)-1].Model().Participant] {
		if slices.ContainsFunc(path, func(r Replicate) bool { return r.ID == above.ID }) {
			continue
		}
		if !yield(above, len(path)) || !f.climb(append(path, above), yield) {
			return false
		}
	}
	return true
}

// findClashes admits the replicates oldest first, so every server finds the same.
func (c *Catalog) findClashes() {
	c.clashes = map[ID]error{}
	names, fed := map[string]bool{}, feeders{}
	for _, r := range c.liveReplicates {
		if err := c.clash(r, names, fed); err != nil {
			c.clashes[r.ID] = err
			continue
		}
		names[Fold(r.Name)] = true
		fed.add(r)
	}
}

func (c *Catalog) clash(r Replicate, names map[string]bool, fed feeders) error {
	if r.Group != 0 {
		if first, _ := named(c.liveGroups, c.groups[r.Group].Name); first.ID != r.Group {
			return Errorf(CodeGroupNameInUse, "an older group is also named %s: DROP GROUP removes the newer one first", first.Name)
		}
	}
	if err := r.checkOptions(); err != nil {
		return err
	}
	if names[Fold(r.Name)] {
		return Errorf(CodeReplicateNameInUse, "replicate %s is already defined: choose another name, or drop it", r.Name)
	}
	for _, m := range r.Members {
		if err := c.checkConsolidation(r, m, fed[m.Participant]); err != nil {
			return err
		}
	}
	for above := range fed.upstream(r) {
		if m, takesPart := r.At(above.Model().Site); takesPart && r.Receives(m) && m.Participant == above.Model().Participant {
			return Errorf(CodeUnsupported, "replicate %s would send the changes of %s back to it: to write at both ends, make both PRIMARY in one replicate",
				r.Name, c.ParticipantName(m.Participant))
		}
	}
	return nil
}

// checkConsolidation refuses to feed a table from several replicates if one has versions, which the others' writes would lack.
func (c *Catalog) checkConsolidation(r Replicate, m Member, others []Replicate) error {
	for _, other := range others {
		switch {
		case !r.Receives(m):
		case r.Model().Participant == other.Model().Participant && !r.Shared() && !other.Shared():
			return Errorf(CodeUnsupported, "replicate %s sends %s to %s already: keep only one, joining any conditions with OR", other.Name, c.ParticipantName(r.Model().Participant), c.ParticipantName(m.Participant))
		case r.Versioned() || other.Versioned():
			return Errorf(CodeUnsupported, "%s would receive from replicates %s and %s, which takes one PRIMARY and CONFLICT ALWAYS in each: choose another table, or put all writers in one replicate",
				c.ParticipantName(m.Participant), other.Name, r.Name)
		}
	}
	return nil
}

// Routes lists the routes of the runnable replicates' flows, each once. These
// are what queues and appliers exist for.
func (c *Catalog) Routes() []Route { return c.routes }

func (c *Catalog) findRoutes() {
	seen := map[Route]bool{}
	for _, r := range c.liveReplicates {
		for _, flow := range r.Flows() {
			if route := flow.Route(); !seen[route] && c.clashes[r.ID] == nil {
				seen[route] = true
				c.routes = append(c.routes, route)
			}
		}
	}
}

// Hops returns the length of the longest chain that the replicates form.
func Hops(replicates []Replicate) int {
	fed, longest := feeders{}, 0
	for _, r := range replicates {
		fed.add(r)
	}
	for _, r := range replicates {
		longest = max(longest, 1)
		for _, hops := range fed.upstream(r) {
			longest = max(longest, hops+1)
		}
	}
	return longest
}
