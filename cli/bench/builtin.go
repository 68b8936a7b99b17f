package bench

import (
	"context"
	"fmt"
	"time"

	"github.com/lib/pq"

	"cdr.example/cdr/cli/sandbox"
)

// subscription is PostgreSQL's built-in logical replication.
type subscription struct{ workers }

// publish lists the tables by name, which leaves out cdr's own.
func (t *trial) publish(ctx context.Context, target *sandbox.Database) (*subscription, error) {
	tables, err := loadTables(ctx, t.source)
	if err != nil {
		return nil, err
	}
	if err := execute(ctx, t.source.App, "CREATE PUBLICATION builtin FOR TABLE "+joinNames(tables, sandbox.Table.String)); err != nil {
		return nil, err
	}
	return &subscription{t.workers(target)}, nil
}

// create makes the subscription and its slot, but starts no worker.
func (s *subscription) create(ctx context.Context, copyData bool) error {
	return execute(ctx, s.target.Superuser, fmt.Sprintf(
		"CREATE SUBSCRIPTION builtin CONNECTION %s PUBLICATION builtin WITH (binary = true, enabled = false, copy_data = %t)",
		pq.QuoteLiteral(s.source.Superuser.URL()), copyData))
}

func (s *subscription) follow(ctx context.Context) error {
	if err := s.hold(ctx); err != nil {
		return err
	}
	_, err := s.release(ctx)
	return err
}

func (s *subscription) hold(ctx context.Context) error { return s.create(ctx, false) }

const workerStart = `
	SELECT backend_start FROM pg_stat_subscription JOIN pg_stat_activity USING (pid) ORDER BY 1 LIMIT 1`

func (s *subscription) release(ctx context.Context) (time.Time, error) {
	return s.enable(ctx, "ALTER SUBSCRIPTION builtin ENABLE", workerStart)
}

func (s *subscription) copyTables(ctx context.Context) (time.Duration, error) {
	if err := s.create(ctx, true); err != nil {
		return 0, err
	}
	start, err := s.release(ctx)
	if err != nil {
		return 0, err
	}
	if err := s.awaitCopy(ctx); err != nil {
		return 0, fmt.Errorf("wait for the copy: %w", err)
	}
	return time.Since(start), nil
}

// A table leaves the states i and d in the transaction that holds its rows.
const copyFinished = "SELECT bool_and(srsubstate NOT IN ('i', 'd')) FROM pg_subscription_rel"

func (s *subscription) awaitCopy(ctx context.Context) error {
	return poll(ctx, s.patience, func() (finished bool, err error) {
		err = s.target.Superuser.QueryRowContext(ctx, copyFinished).Scan(&finished)
		return finished, err
	})
}
