package control

import (
	"context"
	"slices"
	"time"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/replicator/status"
)

// ErrorRef names one entry of the error log.
type ErrorRef struct {
	Server string
	Seq    int64
}

// ReviewErrors marks errors as seen: all, if it names none.
type ReviewErrors struct{ Only []ErrorRef }

// PruneErrors deletes the errors that meet all its conditions. The times, where they
// are not zero, bound when an error first happened: from After up to, but not at, Before.
type PruneErrors struct {
	Only          []ErrorRef
	Before, After time.Time
	Reviewed      bool
}

// ResetStatistics zeroes this server's counters.
type ResetStatistics struct{}

func (ReviewErrors) command()    {}
func (PruneErrors) command()     {}
func (ResetStatistics) command() {}

func (c *Controller) reviewErrors(ctx context.Context, command ReviewErrors) (Result, error) {
	return c.markErrors(ctx, command.Only, func(e *status.Error) {
		e.ReviewedAt = e.Count
	})
}

func (c *Controller) pruneErrors(ctx context.Context, command PruneErrors) (Result, error) {
	return c.markErrors(ctx, command.Only, func(e *status.Error) {
		inTime := !e.First.Before(command.After) && (command.Before.IsZero() || e.First.Before(command.Before))
		if inTime && (e.Reviewed() || !command.Reviewed) {
			e.PrunedAt = e.Count
		}
	})
}

// markErrors lets mark change the errors that are named, and counts those that it did.
func (c *Controller) markErrors(ctx context.Context, only []ErrorRef, mark func(*status.Error)) (Result, error) {
	d := c.node.Observe(ctx, status.WithJournal)
	named, err := pick(d, only)
	if err != nil {
		return Result{}, err
	}
	var marked []status.Error
	for _, e := range named {
		before := e
		if mark(&e); e != before {
			marked = append(marked, e)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, spreadTimeout)
	defer cancel()
	return Result{Resolved: len(marked)}, c.node.MarkErrors(ctx, d, marked)
}

// pick returns the errors that refs name, or with no refs all. It also finds those of a server
// that has been dropped, and fails only if it finds none: some may just have been pruned.
func pick(d status.Domain, refs []ErrorRef) ([]status.Error, error) {
	if len(refs) == 0 {
		return d.Errors(), nil
	}
	wanted := map[ErrorRef]bool{}
	for _, r := range refs {
		wanted[ErrorRef{catalog.Fold(r.Server), r.Seq}] = true
	}
	named := slices.DeleteFunc(d.Errors(), func(e status.Error) bool {
		return !wanted[ErrorRef{catalog.Fold(d.Catalog.Server(e.Server).Name), e.Seq}]
	})
	if len(named) > 0 {
		return named, nil
	}
	r := refs[0]
	if _, err := d.Catalog.FindServer(r.Server); err != nil {
		return nil, err
	}
	return nil, catalog.Errorf(catalog.CodeNoSuchError, "server %s has no error %d: see errorserv and errorseqnum in sysmaster.syscdrerror", r.Server, r.Seq)
}

// Audit enters a statement in the audit log.
func (c *Controller) Audit(statement status.Statement) error { return c.node.Store.Audit(statement) }
