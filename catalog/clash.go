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

// findClashes admits the replicates oldest first, so every server finds the same.
func (c *Catalog) findClashes() {
	c.clashes = map[ID]error{}
	names := map[string]bool{}
	feeders := map[Participant]Replicate{}
	for _, r := range c.liveReplicates {
		if err := c.clash(r, names, feeders); err != nil {
			c.clashes[r.ID] = err
			continue
		}
		names[Fold(r.Name)] = true
		for _, target := range r.Targets {
			feeders[target] = r
		}
	}
}

func (c *Catalog) clash(r Replicate, names map[string]bool, feeders map[Participant]Replicate) error {
	if r.Group != 0 {
		if first, _ := named(c.liveGroups, c.groups[r.Group].Name); first.ID != r.Group {
			return Errorf(CodeGroupNameInUse, "an older group is also named %s: DROP GROUP removes the newer one first", first.Name)
		}
	}
	if names[Fold(r.Name)] {
		return Errorf(CodeReplicateNameInUse, "replicate %s is already defined: choose another name, or drop it", r.Name)
	}
	for _, target := range r.Targets {
		if other, ok := feeders[target]; ok {
			return Errorf(CodeUnsupported, "%s is already the target of replicate %s, and a table has one source: choose another table, or drop that replicate",
				c.ParticipantName(target), other.Name)
		}
		if feeds(feeders, target, r.Primary) {
			return Errorf(CodeUnsupported, "replicate %s would send the changes of %s back to it: replicate a table in one direction only",
				r.Name, c.ParticipantName(target))
		}
	}
	return nil
}

// feeds reports whether changes to from reach to along a chain of replicates.
func feeds(feeders map[Participant]Replicate, from, to Participant) bool {
	for to != from {
		feeder, ok := feeders[to]
		if !ok {
			return false
		}
		to = feeder.Primary
	}
	return true
}

// Route is the way from one database to another.
type Route struct {
	Source Site
	Target Site
}

// Routes lists the routes of the runnable replicates that have ever been
// started, each once. These are what queues and appliers exist for.
func (c *Catalog) Routes() []Route {
	var routes []Route
	seen := map[Route]bool{}
	for _, r := range c.liveReplicates {
		if r.Run.Generation == 0 || c.clashes[r.ID] != nil {
			continue
		}
		for _, target := range r.Targets {
			if route := (Route{r.Primary.Site, target.Site}); !seen[route] {
				seen[route] = true
				routes = append(routes, route)
			}
		}
	}
	return routes
}

// Hops returns the length of the longest chain that the replicates form.
func Hops(replicates []Replicate) int {
	feeders := map[Participant]Participant{}
	for _, r := range replicates {
		for _, target := range r.Targets {
			feeders[target] = r.Primary
		}
	}
	longest := 0
	for target := range feeders {
		hops := 0
		for from, ok := feeders[target]; ok && hops < len(replicates); from, ok = feeders[from] {
			hops++
		}
		longest = max(longest, hops)
	}
	return longest
}
