package status

import (
	"fmt"
	"time"

	"cdr.example/cdr/catalog"
)

// Heartbeat is the time between a source's heartbeats.
const Heartbeat = time.Second

const (
	// behindAfter is the lag at which a lane that is moving shows as behind.
	behindAfter = 5 * time.Second
	// mainLane is the name of the lane that immediate replicates share.
	mainLane = "main"
)

// Lanes gives the state of delivery on every route.
func (d Domain) Lanes() []LaneView {
	x := d.index()
	replicates := x.replicates()
	var views []LaneView
	for _, route := range d.Catalog.Routes() {
		view := x.lane(route, replicates)
		state, trouble := x.laneState(route, replicates)
		if view.State = state; trouble != nil {
			view.Reason, view.Fix = trouble.Reason, trouble.Fix
		} else if view.AppliedCommitTime.IsZero() || view.Lag > behindAfter {
			view.State, view.Reason = LaneBehind, "catching up"
		}
		views = append(views, view)
	}
	return views
}

func (x index) lane(route catalog.Route, replicates []ReplicateView) LaneView {
	applier := x.appliers[route]
	sending := x.sending(route)
	view := LaneView{
		Route: route, Name: mainLane, CapturedPosition: x.streams[route.Source].Position,
		AppliedPosition: applier.Position, AppliedCommitTime: applier.CommitTime,
		QueuedTxns: sending.Txns + applier.Backlog.Txns,
	}
	if !applier.CommitTime.IsZero() {
		// A heartbeat that is overdue shows that everything since the last one is waiting.
		view.Lag = max(0, applier.Delay, x.Now.Sub(applier.CommitTime)-Heartbeat)
	}
	for _, r := range replicates {
		if _, ok := r.TargetAt(route.Target); ok {
			view.QueuedBytes += sending.Bytes[r.ID] + applier.Backlog.Bytes[r.ID]
		}
	}
	for _, server := range []catalog.ID{route.Source.Server, route.Target.Server} {
		if report, ok := x.Reports[server]; ok && (view.AsOf.IsZero() || report.AsOf.Before(view.AsOf)) {
			view.AsOf = report.AsOf
		}
	}
	return view
}

// sending is what the source has yet to hand to the route's target server.
func (x index) sending(route catalog.Route) Backlog {
	for _, backlog := range x.streams[route.Source].Queues {
		if backlog.Server == route.Target.Server {
			return backlog
		}
	}
	return Backlog{}
}

// laneState picks the gravest thing that is true of a route or its replicates.
func (x index) laneState(route catalog.Route, replicates []ReplicateView) (LaneState, *Trouble) {
	var starting, copying *Trouble
	for _, r := range replicates {
		for _, part := range r.Parts[1:] {
			if r.Primary.Site != route.Source || part.Site != route.Target || !r.Run.Active {
				continue
			}
			follow := x.follows[place{r.ID, part.Site}]
			switch {
			case part.State == NeedsSync:
				return LaneNeedsSync, &Trouble{Reason: fmt.Sprintf("replicate %s: %s", r.Name, part.Trouble.Reason), Fix: part.Trouble.Fix}
			case part.State != Active && starting == nil:
				starting = &Trouble{Reason: fmt.Sprintf("replicate %s is starting", r.Name)}
				if part.Note != "" {
					starting.Reason += ": " + part.Note
				}
			case (follow.Request != nil || follow.Indexing) && copying == nil:
				copying = &Trouble{Reason: fmt.Sprintf("replicate %s is being copied", r.Name)}
				if trouble := x.copies[place{r.ID, part.Site}].Trouble; trouble != nil {
					copying.Reason, copying.Fix = copying.Reason+": "+trouble.Reason, trouble.Fix
				}
			}
		}
	}
	switch state, trouble := x.routeObstacle(route); {
	case trouble != nil:
		return state, trouble
	case starting != nil:
		return LaneBehind, starting
	case copying != nil:
		return LaneCopying, copying
	}
	return LaneOK, nil
}

// routeObstacle says what, if anything, stops frames from being applied.
func (x index) routeObstacle(route catalog.Route) (LaneState, *Trouble) {
	if target := x.Catalog.Server(route.Target.Server); x.Catalog.Suspended(target.ID) {
		return LaneSuspended, &Trouble{Reason: fmt.Sprintf("delivery to server %s is suspended", target.Name), Fix: "run RESUME SERVER " + target.Name, Held: true}
	}
	trouble := firstTrouble(
		x.obstacle(route.Target.Server, x.appliers[route].Trouble),
		x.obstacle(route.Source.Server, x.streams[route.Source].Trouble))
	switch {
	case trouble == nil:
		return LaneOK, nil
	case trouble.Held:
		return LaneHeld, trouble
	case trouble.Code == catalog.CodeCannotConnect:
		return LaneUnreachable, trouble
	}
	return LaneBehind, trouble
}

// Queues gives what each replicate has queued for each of its target servers.
func (d Domain) Queues() []QueueView {
	x := d.index()
	var views []QueueView
	for _, r := range d.Catalog.Replicates() {
		at := map[catalog.ID]int{}
		for _, target := range r.Targets {
			route := catalog.Route{Source: r.Primary.Site, Target: target.Site}
			bytes := x.sending(route).Bytes[r.ID] + x.appliers[route].Backlog.Bytes[r.ID]
			if i, ok := at[target.Site.Server]; ok {
				views[i].Bytes = max(views[i].Bytes, bytes)
				continue
			}
			at[target.Site.Server] = len(views)
			views = append(views, QueueView{Replicate: r, Target: target.Site.Server, Bytes: bytes})
		}
	}
	return views
}

// Counts sums what this server has applied from a source server.
func (d Domain) Counts(source catalog.ID) Counts {
	var sum Counts
	for _, applier := range d.Reports[d.Self].Appliers {
		if applier.Route.Source.Server == source {
			sum.Add(applier.Counts)
		}
	}
	return sum
}

// Add adds other to c.
func (c *Counts) Add(other Counts) {
	c.TxnsCommitted += other.TxnsCommitted
	c.TxnsAborted += other.TxnsAborted
	c.RowsCommitted += other.RowsCommitted
	c.RowsAborted += other.RowsAborted
	c.TxnsAhead += other.TxnsAhead
}
