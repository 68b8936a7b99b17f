package bench

import (
	"context"
	"fmt"
	"time"

	"cdr.example/cdr/cli/sandbox"
)

// workers is what the replications that run inside PostgreSQL have in common.
type workers struct {
	source, target *sandbox.Database
	patience       time.Duration
}

func (t *trial) workers(target *sandbox.Database) workers {
	return workers{source: t.source, target: target, patience: t.scale.patience()}
}

// enable runs a statement on the target, and returns when the worker that it
// calls for started, which startQuery tells once there is one.
func (w workers) enable(ctx context.Context, statement, startQuery string) (start time.Time, err error) {
	if err := execute(ctx, w.target.Superuser, statement); err != nil {
		return start, err
	}
	err = sandbox.Until(ctx, w.patience, func(ctx context.Context) error {
		return w.target.Superuser.QueryRowContext(ctx, startQuery).Scan(&start)
	})
	if err != nil {
		return start, fmt.Errorf("find the subscription's worker: %w", err)
	}
	return start, nil
}

// settle has nothing to wait for: the backlog can only be in the source's log.
func (workers) settle(context.Context) error { return nil }

func (workers) memory() ([]int64, error) { return nil, nil }

func (w workers) diagnose(context.Context) string { return w.target.Cluster.Log() }

// Close has nothing to end: the workers belong to the clusters.
func (workers) Close() error { return nil }
