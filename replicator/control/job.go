package control

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/replicator"
	"cdr.example/cdr/replicator/status"
)

// stuckTimeout is how long a statement waits for a job that is held up. The job goes on without it.
const stuckTimeout = time.Minute

// Compare is a CHECK or a SYNC. From and To name servers, and may be empty. Extra is empty if nothing is to be written.
type Compare struct {
	Kind   status.JobKind
	Object catalog.Object
	From   string
	To     []string
	Extra  catalog.Extra
	NoWait bool
}

// CancelJob ends a Compare's job. What it has mended stays.
type CancelJob struct{ ID int64 }

func (Compare) command()   {}
func (CancelJob) command() {}

// Comparison is what a job found at one participant.
type Comparison struct {
	Replicate, Server string
	status.Tally
}

// course is a replicate on one route.
type course struct {
	replicate catalog.ID
	route     catalog.Route
}

func (c *Controller) compare(ctx context.Context, command Compare) (Result, error) {
	flows, mendings, err := c.planCompare(ctx, command)
	if err != nil {
		return Result{}, err
	}
	job := replicator.NewJob()
	if len(mendings) > 0 {
		if _, err := c.change(ctx, func(e catalog.Editor) (catalog.Records, error) { return e.Mend(mendings, job, command.Extra), nil }); err != nil {
			return Result{}, err
		}
	}
	ordered := map[course]bool{}
	for server, orders := range ordersOf(c.node.Store.Catalog(), flows, status.Order{Job: job, Kind: command.Kind, Extra: command.Extra}) {
		if _, err := replicator.StartJobs.Call(ctx, c.node.Mesh, server, orders); err != nil {
			return Result{}, err
		}
		for _, o := range orders {
			ordered[course{o.Replicate, o.Route}] = true
		}
	}
	if command.NoWait {
		return Result{Job: job}, nil
	}
	result, err := c.awaitJob(ctx, job, ordered)
	if err == nil && command.Extra == catalog.ExtraMerge {
		// The merged rows are the source's own changes now, so they arrive even if this gives up.
		_ = c.wait(ctx, Wait{Object: command.Object, Timeout: repairTimeout})
	}
	return result, err
}

// ordersOf makes an order like the given one for each flow, by its source's server.
func ordersOf(cat *catalog.Catalog, flows map[catalog.ID][]catalog.Flow, o status.Order) map[catalog.ID][]status.Order {
	orders := map[catalog.ID][]status.Order{}
	for id, all := range flows {
		r, _ := cat.Runnable(id)
		for _, planned := range all {
			flow, _ := r.Flow(planned.Route())
			o.Replicate, o.Route, o.Generation = id, planned.Route(), flow.Run().Generation
			orders[o.Route.Source.Server] = append(orders[o.Route.Source.Server], o)
		}
	}
	return orders
}

// awaitJob returns once a job has ended on all its flows, or is held up for long.
func (c *Controller) awaitJob(ctx context.Context, job int64, ordered map[course]bool) (Result, error) {
	for began, moved, ended := time.Now(), time.Now(), 0; ; {
		looked := time.Now()
		d := c.node.Observe(ctx, status.Unrefreshed)
		d.Comparisons = c.node.Comparisons(ctx, d, job, false)
		if err := forgetDropped(d.Catalog, job, ordered); err != nil {
			return Result{}, err
		}
		var over []status.JobView
		reason := "its source cannot be reached"
		for _, v := range d.Jobs() {
			switch {
			case v.State == status.JobRunning: // a copy counts, since the job may be waiting for it
				moved = time.Now()
			case v.ID != job || !ordered[course{v.Replicate.ID, catalog.Route{Source: v.Source, Target: v.Target.Site}}]:
			case v.State.Over():
				over = append(over, v)
			case v.Reason != "":
				reason = v.Reason
			}
		}
		if len(over) == len(ordered) {
			return outcomeOf(d.Catalog, over)
		}
		if len(over) > ended {
			ended, moved = len(over), time.Now()
		}
		if time.Since(moved) > stuckTimeout {
			return Result{}, catalog.Errorf(catalog.CodeTimeout, "job %d is held up (%s): it goes on in the background, as syscdrjob shows, unless you run CANCEL JOB %[1]d", job, reason)
		}
		if err := pause(ctx, began, looked); err != nil {
			return Result{}, err
		}
	}
}

// forgetDropped leaves out the replicates that have gone, as one does by itself with its table. It fails if they were all.
func forgetDropped(cat *catalog.Catalog, job int64, ordered map[course]bool) error {
	before := len(ordered)
	maps.DeleteFunc(ordered, func(c course, _ bool) bool { _, exists := cat.Replicate(c.replicate); return !exists })
	if before > 0 && len(ordered) == 0 {
		return catalog.Errorf(catalog.CodeUndefinedReplicate, "job %d has ended, because its replicates were dropped: see SHOW REPLICATES", job)
	}
	return nil
}

func outcomeOf(cat *catalog.Catalog, views []status.JobView) (result Result, err error) {
	for _, v := range views {
		if v.State != status.JobDone {
			return Result{}, catalog.Errorf(v.Code, "job %d did not get through replicate %s at %s, because %s", v.ID, v.Replicate.Name, cat.SiteName(v.Target.Site), v.Reason)
		}
		result.Comparisons = append(result.Comparisons, Comparison{v.Replicate.Name, cat.Server(v.Target.Site.Server).Name, v.Tally})
	}
	slices.SortStableFunc(result.Comparisons, func(a, b Comparison) int {
		return cmp.Or(cmp.Compare(a.Replicate, b.Replicate), cmp.Compare(a.Server, b.Server))
	})
	return result, nil
}

func (c *Controller) cancelJob(ctx context.Context, command CancelJob) (result Result, err error) {
	jobs := slices.DeleteFunc(c.node.Observe(ctx, status.WithJobs).Jobs(), func(v status.JobView) bool { return v.ID != command.ID })
	asked := map[catalog.ID]bool{}
	for _, v := range jobs {
		if v.Kind == status.JobCopy && v.State != status.JobDone {
			return result, catalog.Errorf(catalog.CodeUnsupported, "job %d is a copy, without which its table would be incomplete: end it with STOP %s", v.ID, c.node.Store.Catalog().Controller(v.Replicate))
		}
		if source := v.Source.Server; !asked[source] {
			cancelled, err := replicator.CancelJob.Call(ctx, c.node.Mesh, source, command.ID)
			if asked[source], result.Resolved = true, result.Resolved+cancelled; err != nil {
				return result, fmt.Errorf("cancel job %d: %w", command.ID, err)
			}
		}
	}
	if result.Resolved == 0 {
		return result, catalog.Errorf(catalog.CodeNoJob, "no reachable server has an unfinished job %d: see sysmaster.syscdrjob", command.ID)
	}
	return result, nil
}
