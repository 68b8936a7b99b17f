package catalog

// Clash says why a replicate cannot run beside older definitions, or returns
// nil. A statement that would cause a clash is refused, so one arises only when
// sites that could not reach each other defined things at the same time.
func (c *Catalog) Clash(replicate ID) error { return c.clashes[replicate] }

// Runnable returns a replicate that is neither dropped nor in a clash.
func (c *Catalog) Runnable(id ID) (Replicate, bool) {
	r, ok := c.byID[id]
	return r, ok && c.clashes[id] == nil
}

// feeders gives the replicate from which each table receives.
type feeders map[Participant]Replicate

func (f feeders) add(r Replicate) {
	for _, m := range r.Members {
		if r.Receives(m) {
			f[m.Participant] = r
		}
	}
}

// upstream returns the replicate whose changes r passes on. A shared one has
// none, because its primaries receive from it and so from no other.
func (f feeders) upstream(r Replicate) (Replicate, bool) {
	feeder, ok := f[r.Model().Participant]
	return feeder, ok && feeder.ID != r.ID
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
		if other, ok := fed[m.Participant]; ok && r.Receives(m) {
			return Errorf(CodeUnsupported, "%s would receive from replicates %s and %s, and a table can receive from only one: choose another table, or put all writers in one replicate",
				c.ParticipantName(m.Participant), other.Name, r.Name)
		}
	}
	for above, ok := fed.upstream(r); ok; above, ok = fed.upstream(above) {
		if m, takesPart := r.At(above.Model().Site); takesPart && r.Receives(m) && m.Participant == above.Model().Participant {
			return Errorf(CodeUnsupported, "replicate %s would send the changes of %s back to it: to write at both ends, make both PRIMARY in one replicate",
				r.Name, c.ParticipantName(m.Participant))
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
		hops := 1
		for above, ok := fed.upstream(r); ok && hops < len(replicates); above, ok = fed.upstream(above) {
			hops++
		}
		longest = max(longest, hops)
	}
	return longest
}
