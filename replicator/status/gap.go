package status

import (
	"cmp"
	"slices"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/replicator/change"
)

const (
	awaitsRefresh = change.Shed + ", and is about to be refreshed"
	noRecord      = "the target has lost its record of what was applied"
)

// Gap is a flow whose receiver has missed changes.
type Gap struct {
	Replicate catalog.Replicate
	catalog.Flow
	*Trouble
	// Shed is set if it is to be refreshed unaided.
	Shed bool
	// Unfollowed is set if the receiver does not even know of the flow's start, and so has logged nothing.
	Unfollowed bool
}

// Gaps lists the gaps at the servers that match.
func (d Domain) Gaps(at func(server catalog.ID) bool) (gaps []Gap) {
	x := d.index()
	for _, r := range d.Catalog.Replicates() {
		for _, flow := range r.Flows() {
			if !at(flow.Receiver.Site.Server) || d.Catalog.Clash(r.ID) != nil {
				continue
			}
			state, trouble := x.flowState(r, flow)
			if shed := trouble != nil && trouble.Reason == awaitsRefresh; shed || state == NeedsSync {
				gaps = append(gaps, Gap{r, flow, trouble, shed, x.follows[course{r.ID, flow.Route()}].Generation == 0})
			}
		}
	}
	return gaps
}

// whyLost says why a target that does not apply a replicate's changes has missed some.
func (x index) whyLost(r catalog.Replicate, route catalog.Route) string {
	return cmp.Or(x.follows[course{r.ID, route}].Lost, x.appliers[x.track(r, route)].Gap, noRecord)
}

// shedNote is what to add to the reason why a lane is not moving.
func (x index) shedNote(t track) string {
	if slices.ContainsFunc(x.backlogs(t), func(b Backlog) bool { return b.Shed }) {
		return "; " + change.Shed + ", and is refreshed when it returns"
	}
	return ""
}
