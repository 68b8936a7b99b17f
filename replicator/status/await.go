package status

import (
	"fmt"

	"cdr.example/cdr/catalog"
)

// Goal asks that a target has all of a replicate up to a frame of its stream.
type Goal struct {
	Replicate catalog.ID
	Target    catalog.Site
	Frame     uint64
}

// Unmet says why the first goal that is not yet met is not, or returns nil. A
// goal is met once the frame is applied and no copy is outstanding. The trouble
// has the code CodeNeedsSync if waiting cannot help.
func (d Domain) Unmet(goals []Goal) *Trouble {
	x := d.index()
	for _, goal := range goals {
		r, ok := d.Catalog.Runnable(goal.Replicate)
		target, takesPart := r.TargetAt(goal.Target)
		if !ok || !takesPart {
			continue
		}
		if trouble := x.unmet(r, target, goal.Frame); trouble != nil {
			trouble.Reason = fmt.Sprintf("replicate %s at %s %s", r.Name, d.Catalog.SiteName(goal.Target), trouble.Reason)
			return trouble
		}
	}
	return nil
}

func (x index) unmet(r catalog.Replicate, target catalog.Participant, frame uint64) *Trouble {
	route := catalog.Route{Source: r.Primary.Site, Target: target.Site}
	follow := x.follows[place{r.ID, target.Site}]
	_, obstacle := x.routeObstacle(route)
	switch part := x.part(r, target, catalog.Target); {
	case part.State == Inactive:
		return nil
	case part.State == NeedsSync:
		return &Trouble{Code: catalog.CodeNeedsSync, Reason: "needs a sync: " + part.Note}
	case part.State != Active:
		return &Trouble{Reason: "is " + string(part.State), Fix: part.Note}
	case x.appliers[route].Frame < frame:
		return because("is behind", obstacle)
	case follow.Request != nil || follow.Indexing:
		return because("is being copied", firstTrouble(obstacle, x.copies[place{r.ID, target.Site}].Trouble))
	}
	return nil
}

func because(what string, cause *Trouble) *Trouble {
	if cause == nil {
		return &Trouble{Reason: what}
	}
	return &Trouble{Reason: what + ": " + cause.Reason, Fix: cause.Fix}
}
