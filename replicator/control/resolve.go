package control

import (
	"context"
	"slices"
	"time"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/replicator"
	"cdr.example/cdr/replicator/status"
)

// repairTimeout is how long REPAIR waits for the rows that it has asked for.
const repairTimeout = 10 * time.Second

func (c *Controller) resolve(ctx context.Context, command Resolve) (Result, error) {
	var result Result
	d := c.node.Observe(ctx, status.WithJournal)
	spools := slices.DeleteFunc(d.Spools(), func(s status.Spooled) bool { return !s.State.Unresolved() || !command.All && s.ID != command.ID })
	for _, spool := range spools {
		resolved, err := replicator.Resolve.Call(ctx, c.node.Mesh, spool.Route.Target.Server, replicator.Resolution{ID: spool.ID, To: command.To})
		if err != nil {
			return result, err
		}
		if resolved {
			result.Resolved++
		}
	}
	if result.Resolved == 0 && !command.All {
		if d.Catalog.IsLeaf(d.Self) {
			return result, catalog.Errorf(catalog.CodeOnLeaf, "this leaf has no unresolved transaction %d, and may resolve only its own: run the statement at its parent", command.ID)
		}
		return result, catalog.Errorf(catalog.CodeNoTransaction, "no reachable server has an unresolved transaction %d: see sysmaster.syscdrats", command.ID)
	}
	if command.To == status.SpoolRepaired {
		// The request is stored, so the rows come even if the source is away just now.
		ctx, cancel := context.WithTimeout(ctx, repairTimeout)
		defer cancel()
		waiter{Controller: c, replicates: slices.DeleteFunc(slices.Clone(d.Catalog.Replicates()), func(r catalog.Replicate) bool {
			return !slices.ContainsFunc(spools, func(s status.Spooled) bool { return slices.Contains(s.Replicates, r.Name) })
		})}.run(ctx)
	}
	return result, nil
}
