package control

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/replicator/status"
)

// drainTimeout is how long a drop waits for what is on its way.
const drainTimeout = 3 * time.Second

// executeEdit carries out a command that changes replicates or groups.
func (c *Controller) executeEdit(ctx context.Context, command Command) (Result, error) {
	edit, err := c.editOf(ctx, command)
	if edit == nil || err != nil {
		return Result{}, cmp.Or(err, fmt.Errorf("unknown command %T", command))
	}
	if err := c.readyDevices(ctx, edit); err != nil {
		return Result{}, err
	}
	switch command := command.(type) {
	case DropParticipants:
		return c.dropParticipants(ctx, command, edit)
	case SetModes:
		return c.setModes(ctx, command.recast)
	case Drop:
		return c.drop(ctx, command, edit)
	case Regroup:
		if command.Drop && len(command.Tables) > 0 {
			return c.drop(ctx, Drop{Object: catalog.Object{Kind: catalog.KindGroup, Name: command.Group}}, edit)
		}
	}
	return c.carryOut(ctx, needsCheck(command), edit)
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

func (c *Controller) drop(ctx context.Context, command Drop, edit edit) (Result, error) {
	records, err := edit(c.node.Store.Editor())
	if err == nil && !command.Force {
		err = c.checkDrained(ctx, command.Object, records.Replicates)
	}
	if err == nil {
		records, err = c.change(ctx, edit)
	}
	if err != nil {
		return Result{}, err
	}
	return c.awaitCleanup(ctx, records.Replicates), nil
}

// checkDrained refuses while something that committed before now may not have been applied, of the replicates that are deleted.
func (c *Controller) checkDrained(ctx context.Context, object catalog.Object, replicates []catalog.Replicate) error {
	deleted := slices.DeleteFunc(slices.Clone(replicates), func(r catalog.Replicate) bool { return !r.Deleted })
	w := waiter{Controller: c, replicates: deleted, forDrop: true}
	ctx, cancel := context.WithTimeout(ctx, drainTimeout)
	defer cancel()
	trouble := w.run(ctx)
	if trouble == nil {
		return nil
	}
	return catalog.Errorf(object.StateCode(), "%s still has data on its way (%s): let it arrive, or give it up with DROP %[1]s FORCE", object, trouble)
}
