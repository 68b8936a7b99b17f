package control

import (
	"context"
	"slices"
	"time"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/replicator"
	"cdr.example/cdr/replicator/status"
)

// drainTimeout is how long DROP waits for what is on its way.
const drainTimeout = 3 * time.Second

func (c *Controller) createReplicate(ctx context.Context, command CreateReplicate) (Result, error) {
	if _, err := c.node.Store.Catalog().FindReplicate(command.Name); err == nil && command.IfNotExists {
		return Result{}, nil
	}
	return c.carryOut(ctx, true, func(e catalog.Editor) (catalog.Records, error) { return e.CreateReplicate(command.ReplicateSpec) })
}

func (c *Controller) createGroup(ctx context.Context, command CreateGroup) (Result, error) {
	cat := c.node.Store.Catalog()
	if _, err := cat.FindGroup(command.Name); err == nil && command.IfNotExists {
		return Result{}, nil
	}
	primary, _, err := cat.Resolve(command.Members)
	if err != nil {
		return Result{}, err
	}
	tables, err := replicator.ListTables.Call(ctx, c.node.Mesh, primary.Site.Server, primary.Site.Database)
	if err != nil {
		return Result{}, err
	}
	return c.carryOut(ctx, true, func(e catalog.Editor) (catalog.Records, error) { return e.CreateGroup(command.GroupSpec, tables) })
}

// carryOut writes a change to replicates, first checking them if asked, and
// waits for the participants to act on it.
func (c *Controller) carryOut(ctx context.Context, check bool, edit edit) (Result, error) {
	records, err := edit(c.node.Store.Editor())
	if err == nil && check {
		err = c.check(ctx, records.Replicates)
	}
	if err == nil {
		records, err = c.change(ctx, edit)
	}
	if err != nil {
		return Result{}, err
	}
	changed := map[catalog.ID]bool{}
	for _, r := range records.Replicates {
		changed[r.ID] = true
	}
	var result Result
	c.settle(ctx, func(d status.Domain) (p progress) {
		result.Outcomes = nil
		for _, r := range d.Replicates() {
			for i := 0; i < len(r.Parts) && changed[r.ID]; i++ {
				part := r.Parts[i]
				p = max(p, progressOf(r, part))
				result.Outcomes = append(result.Outcomes, Outcome{r.Name, d.Catalog.ParticipantName(part.Participant), string(part.State), part.Note})
			}
		}
		return p
	})
	return result, nil
}

// progressOf says how a participant is coming along. Once the primary has its
// marker, the statement has taken effect, and targets are waited for only briefly:
// they get there when they have worked off their backlog.
func progressOf(r status.ReplicateView, part status.PartView) progress {
	switch {
	case part.State != status.Pending && part.State != status.Quiescent:
		return reached
	case part.Trouble != nil && (part.Trouble.Held || part.Trouble.Code == catalog.CodeCannotConnect):
		return hopeless
	case part.Trouble != nil || r.Marked && part.Mode == catalog.Target:
		return blocked
	case r.Marked:
		return reached
	}
	return moving
}

// check tries replicates that share their databases on all that can be reached.
func (c *Controller) check(ctx context.Context, replicates []catalog.Replicate) error {
	if len(replicates) == 0 {
		return nil
	}
	first := replicates[0]
	pairing := replicator.Pairing{Route: catalog.Route{Source: first.Primary.Site}, CreateTables: first.Options.CreateTables}
	primaries, err := replicator.Describe.Call(ctx, c.node.Mesh, pairing.Source.Server, pairing.Primaries(replicates))
	if replicator.Passing(err) {
		return nil
	}
	for i := 0; i < len(first.Targets) && err == nil; i++ {
		pairing.Target = first.Targets[i].Site
		if _, err = replicator.TryTargets.Call(ctx, c.node.Mesh, pairing.Target.Server, pairing.Targets(replicates, primaries)); replicator.Passing(err) {
			err = nil
		}
	}
	return err
}

func (c *Controller) drop(ctx context.Context, command Drop) (Result, error) {
	edit := func(e catalog.Editor) (catalog.Records, error) { return e.Drop(command.Object) }
	records, err := edit(c.node.Store.Editor())
	if err == nil && !command.Force {
		err = c.checkDrained(ctx, command.Object, records.Replicates)
	}
	if err == nil {
		records, err = c.change(ctx, edit)
	}
	if err != nil {
		return Result{}, ignore(err, command.IfExists, catalog.CodeUndefinedReplicate, catalog.CodeUndefinedGroup)
	}
	return c.awaitCleanup(ctx, records.Replicates), nil
}

// checkDrained refuses while something that committed before now may not have been applied.
func (c *Controller) checkDrained(ctx context.Context, object catalog.Object, replicates []catalog.Replicate) error {
	w := waiter{Controller: c, replicates: replicates, forDrop: true}
	ctx, cancel := context.WithTimeout(ctx, drainTimeout)
	defer cancel()
	trouble := w.run(ctx)
	if trouble == nil {
		return nil
	}
	return catalog.Errorf(object.StateCode(), "%s still has data on its way (%s): let it arrive, or give it up with DROP %[1]s FORCE", object, trouble)
}

func (c *Controller) resolve(ctx context.Context, command Resolve) (Result, error) {
	var result Result
	d := c.node.Observe(ctx, true)
	spools := slices.DeleteFunc(d.Spools(), func(s status.Spooled) bool { return !s.State.Unresolved() || !command.All && s.ID != command.ID })
	for _, spool := range spools {
		resolved, err := replicator.Resolve.Call(ctx, c.node.Mesh, spool.Route.Target.Server, replicator.Resolution{ID: spool.ID, Discard: command.Discard})
		if err != nil {
			return result, err
		}
		if resolved {
			result.Resolved++
		}
	}
	if result.Resolved == 0 && !command.All {
		return result, catalog.Errorf(catalog.CodeNoTransaction, "no reachable server has an unresolved transaction %d: see sysmaster.syscdrats", command.ID)
	}
	return result, nil
}
