package status

import (
	"fmt"

	"cdr.example/cdr/catalog"
)

// Drained reports whether no receiver of a replicate has any more to get of it, up to a frame of its one source.
// A receiver whose copy has not begun or ended never will, once the source's table is gone.
func (d Domain) Drained(r catalog.Replicate, frame uint64) bool {
	x := d.index()
	for _, flow := range r.Flows() {
		follow, following := x.follows[course{r.ID, flow.Route()}]
		if following && follow.Lost == "" && !follow.Refreshing() && x.unmet(Goal{Replicate: r.ID, Route: flow.Route()}, r, flow, frame) != nil {
			return false
		}
	}
	return true
}

// RestartFix is the advice that makes a replicate's receivers pass over all that is on its way to them.
func RestartFix(c *catalog.Catalog, r catalog.Replicate, source catalog.Site) string {
	return fmt.Sprintf("run START %s WITH SYNC FROM %s", c.Controller(r), c.Server(source.Server).Name)
}
