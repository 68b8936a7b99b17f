package status

import (
	"cmp"
	"fmt"
	"slices"

	"cdr.example/cdr/catalog"
)

// index finds things in the reports without scanning them for each replicate.
type index struct {
	Domain
	definitions map[place]Definition
	streams     map[catalog.Site]Stream
	feeds       map[catalog.ID]Feed
	copies      map[place]Copy
	appliers    map[catalog.Route]Applier
	follows     map[place]Follow
}

// place is a replicate in one database.
type place struct {
	replicate catalog.ID
	site      catalog.Site
}

func (d Domain) index() index {
	x := index{
		Domain: d, definitions: map[place]Definition{}, streams: map[catalog.Site]Stream{}, feeds: map[catalog.ID]Feed{},
		copies: map[place]Copy{}, appliers: map[catalog.Route]Applier{}, follows: map[place]Follow{},
	}
	for server, report := range d.Reports {
		for _, def := range report.Definitions {
			x.definitions[place{def.Replicate, catalog.Site{Server: server, Database: def.Database}}] = def
		}
		for _, stream := range report.Streams {
			x.streams[catalog.Site{Server: server, Database: stream.Database}] = stream
			for _, feed := range stream.Feeds {
				x.feeds[feed.Replicate] = feed
			}
			for _, c := range stream.Copies {
				x.copies[place{c.Replicate, c.Target}] = c
			}
		}
		for _, applier := range report.Appliers {
			x.appliers[applier.Route] = applier
			for _, follow := range applier.Follows {
				x.follows[place{follow.Replicate, applier.Route.Target}] = follow
			}
		}
	}
	return x
}

// Replicates gives every replicate's state, oldest first.
func (d Domain) Replicates() []ReplicateView { return d.index().replicates() }

func (x index) replicates() []ReplicateView {
	var views []ReplicateView
	for _, r := range x.Catalog.Replicates() {
		view := ReplicateView{Replicate: r, Parts: []PartView{x.part(r, r.Primary, catalog.Primary)}}
		for _, target := range r.Targets {
			view.Parts = append(view.Parts, x.part(r, target, catalog.Target))
		}
		view.State, view.Marked = overall(view.Parts), r.Run.Generation != 0 && x.feeds[r.ID].Generation == r.Run.Generation
		views = append(views, view)
	}
	return views
}

// overall is active if any participant is.
func overall(parts []PartView) State {
	for _, state := range []State{Active, Quiescent, DefnFailed, Pending, NeedsSync} {
		if slices.ContainsFunc(parts, func(p PartView) bool { return p.State == state }) {
			return state
		}
	}
	return Inactive
}

func (x index) part(r catalog.Replicate, p catalog.Participant, mode catalog.Mode) PartView {
	view := PartView{Participant: p, Mode: mode}
	def, checked := x.definitions[place{r.ID, p.Site}]
	switch {
	case x.Catalog.Clash(r.ID) != nil:
		view.waits(DefnFailed, &Trouble{Code: catalog.CodeOf(x.Catalog.Clash(r.ID)), Reason: x.Catalog.Clash(r.ID).Error(), Held: true})
	case !checked:
		view.waits(Pending, x.obstacle(p.Site.Server, nil))
	case def.Trouble != nil && def.Trouble.Held:
		view.waits(DefnFailed, def.Trouble)
	case def.Trouble != nil:
		view.waits(Pending, def.Trouble)
	case r.Run.Generation == 0:
		view.State = Inactive
	case mode == catalog.Primary:
		x.primary(r, &view)
	default:
		x.target(r, &view)
	}
	return view
}

func (p *PartView) waits(state State, trouble *Trouble) {
	p.State = state
	if trouble != nil {
		p.Note, p.Trouble = trouble.String(), trouble
	}
}

func (t Trouble) String() string {
	if t.Fix == "" {
		return t.Reason
	}
	return t.Reason + ": " + t.Fix
}

// passage is a participant's state while a start or stop is on its way to it.
func passage(r catalog.Replicate) State {
	if r.Run.Active {
		return Pending
	}
	return Quiescent
}

func (x index) primary(r catalog.Replicate, view *PartView) {
	feed := x.feeds[r.ID]
	switch {
	case feed.Generation != r.Run.Generation:
		view.waits(passage(r), x.sourceObstacle(r))
	case r.Run.Active:
		view.State, view.Note = Active, feed.Note
	case slices.ContainsFunc(r.Targets, func(t catalog.Participant) bool { return !x.arrived(r, t.Site) }):
		view.State = Quiescent
	default:
		view.State = Inactive
	}
}

// arrived reports whether a target has passed the replicate's last start or stop.
func (x index) arrived(r catalog.Replicate, target catalog.Site) bool {
	feed := x.feeds[r.ID]
	return feed.Generation == r.Run.Generation && feed.Frame != 0 &&
		x.appliers[catalog.Route{Source: r.Primary.Site, Target: target}].Frame >= feed.Frame
}

func (x index) target(r catalog.Replicate, view *PartView) {
	route := catalog.Route{Source: r.Primary.Site, Target: view.Site}
	follow := x.follows[place{r.ID, view.Site}]
	following := follow.Generation == r.Run.Generation
	switch {
	case !following && !x.arrived(r, view.Site):
		_, trouble := x.routeObstacle(route)
		view.waits(passage(r), firstTrouble(x.sourceObstacle(r), trouble))
	case !r.Run.Active:
		view.State = Inactive
	case !following || follow.Lost != "":
		reason := cmp.Or(follow.Lost, x.appliers[route].Gap, "the target has lost its record of what was applied")
		view.waits(NeedsSync, &Trouble{Code: catalog.CodeNeedsSync, Reason: reason, Fix: SyncFix(x.Catalog, r)})
	case follow.Unchecked:
		view.State, view.Note = Active, "the table had rows, so none were copied: if it may differ, "+SyncFix(x.Catalog, r)
	case follow.Request != nil:
		view.State, view.Note = Active, "copying: see syscdrjob"
	default:
		view.State = Active
	}
}

// SyncFix is the advice that makes a replicate's targets equal to its primary.
func SyncFix(c *catalog.Catalog, r catalog.Replicate) string {
	return fmt.Sprintf("run START %s WITH SYNC FROM %s", c.Controller(r), c.Server(r.Primary.Site.Server).Name)
}

// sourceObstacle says what keeps a replicate's marker from reaching the queue.
func (x index) sourceObstacle(r catalog.Replicate) *Trouble {
	site := r.Primary.Site
	return x.obstacle(site.Server, firstTrouble(x.definitions[place{r.ID, site}].Trouble, x.feeds[r.ID].Trouble, x.streams[site].Trouble))
}

// obstacle returns what a server reported, unless it cannot be reached.
func (x index) obstacle(server catalog.ID, reported *Trouble) *Trouble {
	if x.Reachable(server) {
		return reported
	}
	s := x.Catalog.Server(server)
	if !s.Joined() {
		return &Trouble{Code: catalog.CodeCannotConnect, Reason: fmt.Sprintf("server %s has not joined", s.Name), Fix: "start it with --join and its token"}
	}
	reason := fmt.Sprintf("server %s is unreachable", s.Name)
	if why := x.Links[server].Error; why != "" {
		reason += " (" + why + ")"
	}
	return &Trouble{Code: catalog.CodeCannotConnect, Reason: reason, Fix: "check that it runs and listens at " + s.Address}
}

func firstTrouble(troubles ...*Trouble) *Trouble {
	for _, trouble := range troubles {
		if trouble != nil {
			return trouble
		}
	}
	return nil
}
