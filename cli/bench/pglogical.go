package bench

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/lib/pq"

	"cdr.example/cdr/cli/sandbox"
)

const pglogicalMissing = "pglogical was not measured, since this PostgreSQL lacks the extension " +
	"(Debian and Ubuntu: apt-get install postgresql-VERSION-pglogical)."

// pglogicalSettings are those that its manual asks for with last_update_wins.
var pglogicalSettings = []sandbox.ClusterOption{
	sandbox.Setting("shared_preload_libraries", "pglogical"),
	sandbox.Setting("track_commit_timestamp", "on"),
	sandbox.Setting("pglogical.conflict_resolution", "last_update_wins"),
}

// hasPglogical asks a plain cluster, since one with pglogicalSettings cannot start without it.
func hasPglogical(ctx context.Context) (has bool, err error) {
	cluster, err := sandbox.StartCluster(ctx)
	if err != nil {
		return false, err
	}
	err = cluster.Superuser.QueryRowContext(ctx, "SELECT EXISTS (SELECT FROM pg_available_extensions WHERE name = 'pglogical')").Scan(&has)
	if err != nil {
		err = fmt.Errorf("look for pglogical: %w", err)
	}
	return has, errors.Join(err, cluster.Close())
}

// pglogical is two nodes that subscribe to each other.
type pglogical struct{ workers }

// createNodes freezes the seed. Otherwise the target's rows would count as its
// own writes, and pglogical would log a conflict for the first update of each.
func (t *trial) createNodes(ctx context.Context, target *sandbox.Database) (*pglogical, error) {
	for name, db := range map[string]*sandbox.Database{"a": t.source, "b": target} {
		if err := vacuum(ctx, db, "FREEZE"); err != nil {
			return nil, err
		}
		err := execute(ctx, db.Superuser, "CREATE EXTENSION pglogical",
			fmt.Sprintf("SELECT pglogical.create_node('%s', %s)", name, pq.QuoteLiteral(db.Superuser.URL())),
			"SELECT pglogical.replication_set_add_all_tables('default', '{public}')")
		if err != nil {
			return nil, err
		}
	}
	return &pglogical{t.workers(target)}, nil
}

func (p *pglogical) follow(ctx context.Context) error {
	if err := p.subscribe(ctx, p.target, p.source); err != nil {
		return err
	}
	return p.subscribe(ctx, p.source, p.target)
}

// subscribe forwards no origin, so that changes do not come back.
func (p *pglogical) subscribe(ctx context.Context, subscriber, provider *sandbox.Database) error {
	err := execute(ctx, subscriber.Superuser, fmt.Sprintf(
		"SELECT pglogical.create_subscription('bench', %s, synchronize_data => false, forward_origins => '{}')",
		pq.QuoteLiteral(provider.Superuser.URL())))
	if err != nil {
		return err
	}
	return p.awaitStreaming(ctx, provider, 1)
}

// hold leaves the way back running, as cdr's is.
func (p *pglogical) hold(ctx context.Context) error {
	if err := p.follow(ctx); err != nil {
		return err
	}
	if err := execute(ctx, p.target.Superuser, "SELECT pglogical.alter_subscription_disable('bench', immediate => true)"); err != nil {
		return err
	}
	return p.awaitStreaming(ctx, p.source, 0)
}

// A slot is active while it is being created, too.
const streamingSlots = `
	SELECT count(*) FROM pg_replication_slots JOIN pg_stat_replication ON pid = active_pid WHERE state <> 'startup'`

func (p *pglogical) awaitStreaming(ctx context.Context, provider *sandbox.Database, want int) error {
	return sandbox.Until(ctx, p.patience, func(ctx context.Context) error {
		var got int
		if err := provider.Superuser.QueryRowContext(ctx, streamingSlots).Scan(&got); err != nil {
			return fmt.Errorf("count slots: %w", err)
		}
		if got != want {
			return fmt.Errorf("%d slots are streaming, not %d", got, want)
		}
		return nil
	})
}

func (p *pglogical) release(ctx context.Context) (time.Time, error) {
	return p.enable(ctx, "SELECT pglogical.alter_subscription_enable('bench', immediate => true)",
		"SELECT backend_start FROM pg_stat_activity WHERE application_name LIKE 'pglogical apply%' ORDER BY 1 LIMIT 1")
}
