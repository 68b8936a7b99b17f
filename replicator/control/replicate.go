package control

import (
	"context"
	"time"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/replicator"
	"cdr.example/cdr/replicator/status"
)

// How long the drop of an object, and of a participant, waits for what is on its way.
const (
	drainTimeout = 3 * time.Second
	leaveTimeout = 20 * time.Second
)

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
	members, err := cat.Resolve(nil, command.Members)
	if err != nil {
		return Result{}, err
	}
	primary := catalog.Replicate{Members: members}.Model()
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
	case part.Trouble != nil || r.Marked && r.Receives(part.Member):
		return blocked
	case r.Marked:
		return reached
	}
	return moving
}

func (c *Controller) alter(ctx context.Context, command Alter) (Result, error) {
	if !command.Drop {
		return c.carryOut(ctx, true, func(e catalog.Editor) (catalog.Records, error) {
			return e.AddParticipants(command.Object, command.Participants)
		})
	}
	_, err := c.change(ctx, func(e catalog.Editor) (catalog.Records, error) {
		return e.StopParticipants(command.Object, command.Participants)
	})
	if err != nil {
		return Result{}, err
	}
	drop := func(e catalog.Editor) (catalog.Records, error) {
		return e.DropParticipants(command.Object, command.Participants)
	}
	editor := c.node.Store.Editor()
	before, _ := editor.Find(command.Object) // the next line meets the same error
	records, err := drop(editor)
	if err != nil {
		return Result{}, err
	}
	// What a leaving member was to receive may be given up; what it has sent may not.
	w := waiter{Controller: c, replicates: before, sends: func(source catalog.Site) bool {
		_, stays := records.Replicates[0].At(source)
		return !stays
	}}
	bounded, cancel := context.WithTimeout(ctx, leaveTimeout)
	defer cancel()
	if trouble := w.run(bounded); trouble != nil {
		return Result{}, catalog.Errorf(command.Object.StateCode(),
			"the participant is stopped, but what it sent has not reached all the others (%s): run the statement again, or give that up with DROP SERVER … FORCE", trouble)
	}
	if _, err := c.change(ctx, drop); err != nil {
		return Result{}, err
	}
	return c.awaitCleanup(ctx, before), nil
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
