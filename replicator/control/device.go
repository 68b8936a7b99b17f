package control

import (
	"context"
	"fmt"
	"slices"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/replicator"
	"cdr.example/cdr/replicator/filter"
	"cdr.example/cdr/replicator/status"
)

// SetSlice gives one of a group's tables a slice or, with the zero one, takes that away.
type SetSlice struct {
	Group, Table string
	Slice        catalog.Slice
}

func (SetSlice) command() {}

// setSlice asks the first primary only about a table that the group lacks.
func (c *Controller) setSlice(ctx context.Context, command SetSlice) (_ edit, err error) {
	var others []catalog.Table
	cat := c.node.Store.Catalog()
	if source, none := cat.TablesSource(command.Group); none == nil {
		g, _ := cat.FindGroup(command.Group)
		if _, lacks := cat.TableOf(g, command.Table); catalog.CodeOf(lacks) == catalog.CodeNoTable {
			others, err = c.listTables(ctx, cat.InGroup(g.ID), source, nil)
		}
	}
	return func(e catalog.Editor) (catalog.Records, error) {
		return e.SetSlice(command.Group, command.Table, command.Slice, others)
	}, err
}

// checkSlices tries the replicates' slices, as they are written and as each device fills them in, on the first primary's table.
func (c *Controller) checkSlices(ctx context.Context, before, after *catalog.Catalog, replicates []catalog.Replicate) error {
	for _, r := range replicates {
		old, _ := before.Replicate(r.ID)
		devices := changedDevices(old, r)
		if r.Slice == (catalog.Slice{}) || r.Slice == old.Slice && len(devices) == 0 {
			continue
		}
		model := replicator.Pairing{Route: catalog.Route{Source: r.Model().Site}}
		tables, err := replicator.Describe.Call(ctx, c.node.Mesh, model.Source.Server, model.Primaries([]catalog.Replicate{r}))
		if replicator.Passing(err) {
			continue
		} else if err != nil {
			return err
		}
		if _, err := filter.BindView(r.Between(r.Model(), catalog.Member{Slice: r.Slice.Blank()}).View(), tables[0].Shape); err != nil {
			return fmt.Errorf("slice of %s: %w", r.Model().Table, err)
		}
		for _, m := range devices {
			if _, err := filter.BindView(r.Between(r.Model(), m).View(), tables[0].Shape); err != nil {
				return fmt.Errorf("slice of %s with the values of server %s: %w", r.Model().Table, after.Server(m.Site.Server).Name, err)
			}
		}
	}
	return nil
}

// changedDevices lists those of a replicate's devices whose slices are not as before.
func changedDevices(before, r catalog.Replicate) []catalog.Member {
	return slices.DeleteFunc(slices.Clone(r.Members), func(m catalog.Member) bool {
		old, _ := before.At(m.Site)
		return m.Slice == old.Slice
	})
}

// readyDevices precedes an edit that may concern devices. It refuses slices that do not fit, and
// gives the devices that are to leave, or to hold other rows, a moment to hand over what they have written.
func (c *Controller) readyDevices(ctx context.Context, edit edit) error {
	editor := c.node.Store.Editor()
	records, err := catalog.Enrolling(edit)(editor)
	if err != nil {
		return err
	}
	after, _ := editor.Merge(records)
	if err := c.checkSlices(ctx, editor.Catalog, after, records.Replicates); err != nil {
		return err
	}
	w := waiter{Controller: c, replicates: editor.Replicates(), forDrop: true, sends: func(replicate catalog.ID, source catalog.Site) bool {
		r, _ := editor.Replicate(replicate)
		next, exists := after.Replicate(replicate)
		old, _ := r.At(source)
		m, _ := next.At(source)
		return exists && old.Device() && (!m.Device() || m.Slice != old.Slice)
	}}
	goals := w.goals()
	for i := range goals {
		goals[i].Optional = true
	}
	if len(goals) > 0 {
		bounded, cancel := context.WithTimeout(ctx, drainTimeout)
		defer cancel()
		w.round(bounded, goals) // one that is away, held or slow holds up no statement
	}
	return nil
}

// lacks lists the devices of some replicates, on one server, that lack a value.
func lacks(cat *catalog.Catalog, replicates []catalog.Replicate, server string) (outcomes []Outcome) {
	s, _ := cat.FindServer(server)
	for _, r := range replicates {
		for _, m := range r.Members {
			if err := cat.Lack(r, m); err != nil && m.Site.Server == s.ID {
				outcomes = append(outcomes, Outcome{r.Name, cat.ParticipantName(m.Participant), string(status.DefnFailed), err.Error()})
			}
		}
	}
	return outcomes
}
