package replicator

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/replicator/capture"
	"cdr.example/cdr/replicator/link"
	"cdr.example/cdr/replicator/retry"
	"cdr.example/cdr/replicator/status"
)

// musterEvery is how often a group's primary is asked for its tables.
const musterEvery = 5 * time.Second

// Muster has a roster's keeper bring the group with a name up to date with its primary's tables.
const Muster link.Method[string, struct{}] = "muster"

// Retire has a roster's keeper drop the replicates whose tables are gone, and reports whether any must still wait for its last changes.
const Retire link.Method[string, bool] = "retire"

// rosters is what a keeper remembers.
type rosters struct {
	mu sync.Mutex
	// refused holds the last notice of each table that cannot join.
	refused map[catalog.Participant]string
	// leaving holds, by group and for each replicate whose table is gone, a frame that follows its last change.
	leaving map[catalog.ID]map[catalog.ID]uint64
}

func (n *Node) answerMuster() {
	n.rosters.refused, n.rosters.leaving = map[catalog.Participant]string{}, map[catalog.ID]map[catalog.ID]uint64{}
	Muster.Handle(n.Mesh, func(ctx context.Context, group string) (struct{}, error) { return struct{}{}, n.muster(ctx, group) })
	Retire.Handle(n.Mesh, func(ctx context.Context, group string) (bool, error) { return n.callRoll(ctx, group, false) })
	Muster.AllowLeaves(n.Mesh, func(call link.LeafCall, group string) bool { _, err := call.Known.FindGroup(group); return err == nil })
}

// keepRosters has new tables join their groups. It does not open a link that is idle for that.
func (n *Node) keepRosters(ctx context.Context) error {
	for {
		if err := retry.Sleep(ctx, musterEvery, nil); err != nil {
			return err
		}
		cat := n.Store.Catalog()
		for _, g := range cat.Groups() {
			roster, ok := cat.Roster(g)
			if source := roster.Source.Site.Server; ok && roster.Keeper == n.Store.Self() && (source == roster.Keeper || cat.IdleTimeout(source)+cat.IdleTimeout(roster.Keeper) == 0) {
				_ = n.muster(ctx, g.Name) // capture reports a database that is away
			}
		}
	}
}

func (n *Node) muster(ctx context.Context, group string) error {
	_, err := n.callRoll(ctx, group, true)
	return err
}

// callRoll discharges a group's replicates whose tables are gone and, if it admits any, enlists the new tables.
func (n *Node) callRoll(ctx context.Context, group string, admits bool) (draining bool, err error) {
	n.rosters.mu.Lock()
	defer n.rosters.mu.Unlock()
	cat := n.Store.Catalog()
	g, err := cat.FindGroup(group)
	roster, ok := cat.Roster(g)
	if err != nil || !ok || n.Store.Stopped() {
		return false, err
	}
	tables, err := ListTables.Call(ctx, n.Mesh, roster.Source.Site.Server, Listing{roster.Source.Site.Database, catalog.SchemaNamed(cat.InGroup(g.ID), roster.Source, nil)})
	if err != nil {
		return false, err
	}
	joining, gone := cat.Muster(roster, tables)
	for _, r := range cat.InGroup(g.ID) {
		if !slices.ContainsFunc(gone, func(other catalog.Replicate) bool { return other.ID == r.ID }) {
			delete(n.rosters.leaving, r.ID) // its table may have come back, and have later changes
		}
	}
	if admits {
		err = n.enlist(ctx, roster, joining)
	}
	draining, failed := n.discharge(ctx, roster, gone)
	return draining, errors.Join(err, failed)
}

// enlist gives notice of each table that cannot join, and fails only if it could not find out.
func (n *Node) enlist(ctx context.Context, roster catalog.Roster, tables []catalog.Table) error {
	if len(tables) == 0 {
		return nil
	}
	site := roster.Source.Site
	_, err := Describe.Call(ctx, n.Mesh, site.Server, Primaries{Database: site.Database, Tables: tables})
	if err == nil {
		err = n.publishEdit(ctx, func(e catalog.Editor) (catalog.Records, error) { return e.Enlist(roster.Group.Name, tables) })
	}
	switch table := (catalog.Participant{Site: site, Table: tables[0]}); {
	case err == nil || Passing(err) || ctx.Err() != nil:
		return err
	case len(tables) > 1:
		return errors.Join(n.enlist(ctx, roster, tables[:len(tables)/2]), n.enlist(ctx, roster, tables[len(tables)/2:]))
	case catalog.CodeOf(err) != catalog.CodeNoTable && n.rosters.refused[table] != err.Error():
		n.rosters.refused[table] = err.Error()
		n.Store.Raise("table "+table.Table.String()+" cannot join group "+roster.Group.Name, 0, err)
	}
	return nil
}

// discharge drops the replicates whose tables are gone, once their last changes have arrived.
func (n *Node) discharge(ctx context.Context, roster catalog.Roster, gone []catalog.Replicate) (draining bool, err error) {
	known, leaving := n.rosters.leaving[roster.Group.ID], map[catalog.ID]uint64{}
	if delete(n.rosters.leaving, roster.Group.ID); len(gone) == 0 {
		return false, nil
	}
	n.rosters.leaving[roster.Group.ID] = leaving
	var frame uint64
	source, d := roster.Source.Site, n.Observe(ctx, status.Onlooker)
	for _, r := range gone {
		last := known[r.ID]
		switch leaving[r.ID] = last; {
		case err != nil:
		case last == 0:
			if n.Store.Raise("replicate "+r.Name, 0, capture.TableGone(r)); frame == 0 {
				frame, err = Flush.Call(ctx, n.Mesh, source.Server, source)
			}
			leaving[r.ID], draining = frame, true
		case d.Drained(r, last):
			err = n.publishEdit(ctx, func(e catalog.Editor) (catalog.Records, error) { return e.Discharge(r.ID) })
		default:
			draining = true
		}
	}
	return draining, err
}

// publishEdit changes the catalog, and hands the change to every server that answers soon.
func (n *Node) publishEdit(ctx context.Context, edit func(catalog.Editor) (catalog.Records, error)) error {
	records, err := n.Store.Edit(edit)
	if err != nil || records.Empty() {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, musterEvery)
	defer cancel()
	return n.Mesh.Spread(ctx, records)
}
