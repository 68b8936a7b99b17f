package bench

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"cdr.example/cdr/cli/sandbox"
)

const manyLeaves = 100

var leafLoad = load{tables: ordersTable, work: insertsLoad.work, count: 100_000}

// measureLeaves gives the processor time that the source's server needs for a load, when its
// child forwards it to many leaves and to one. It is left out on a system that cannot tell.
func measureLeaves(ctx context.Context, t *trial) (_ []figure, err error) {
	f := figure{name: t.name(), unit: milliseconds, reference: "one leaf", goal: ratioAtMost(1.2)}
	var window time.Duration
	for _, side := range []side{cdrSide, referenceSide} {
		leaves := max(2, t.scale.of(manyLeaves))
		if side == referenceSide {
			leaves = 1
			err = t.startAfresh(ctx)
		}
		if err == nil {
			f.values[side], err = t.feedLeaves(ctx, leaves, &window)
		}
		if errors.Is(err, errors.ErrUnsupported) {
			return nil, nil
		} else if err != nil {
			return nil, err
		}
	}
	return []figure{f}, nil
}

// feedLeaves watches the source for at least a window, which it widens to the time that the
// leaves take. So what a server does each second, with any number of leaves, counts alike.
func (t *trial) feedLeaves(ctx context.Context, leaves int, window *time.Duration) (milliseconds float64, err error) {
	source, targets, err := t.startTree(ctx, leaves)
	if err != nil {
		return 0, err
	}
	began := time.Now()
	before, err := source.CPUTime()
	if err == nil {
		err = t.work(ctx)
	}
	// The leaves' databases are watched, since a WAIT would be work for the source.
	for i := 0; i < len(targets) && err == nil; i++ {
		err = sandbox.Until(ctx, t.scale.patience(), func(ctx context.Context) error {
			var rows int
			if err := targets[i].App.QueryRowContext(ctx, "SELECT count(*) FROM orders").Scan(&rows); err != nil || rows == t.scale.of(t.load.count) {
				return err
			}
			return fmt.Errorf("leaf %d has %d rows", i, rows)
		})
	}
	if *window = max(*window, time.Since(began)); err == nil {
		err = sleep(ctx, time.Until(began.Add(*window)))
	}
	if err != nil {
		return 0, err
	}
	after, err := source.CPUTime()
	for i := 0; i < len(targets) && err == nil; i++ {
		err = compareLoad(ctx, t.source, targets[i])
	}
	return (after - before).Seconds() * 1000, err
}

// startTree replicates from a root, through a nonroot with no database, to leaves whose databases share a cluster.
func (t *trial) startTree(ctx context.Context, leaves int) (source *sandbox.Server, targets []*sandbox.Database, err error) {
	cluster, err := sandbox.StartCluster(ctx, sandbox.Setting("max_connections", fmt.Sprint(20+8*leaves)))
	if err != nil {
		return nil, nil, err
	}
	t.started = append(t.started, cluster)
	domain, err := sandbox.StartDomain(ctx, t.serverConfig("a", t.source), sandbox.ServerConfig{Binary: t.binary, Name: "hub", Clauses: "NONROOT PARENT a", Flags: t.serveFlags})
	if err != nil {
		return nil, nil, err
	}
	t.started = append(t.started, domain)
	members := []string{"PRIMARY 'bench@a'"}
	for i := range leaves {
		name := fmt.Sprint("leaf", i)
		db, err := cluster.CreateDatabase(ctx, name)
		if err != nil {
			return nil, nil, err
		}
		config := t.serverConfig(name, db)
		config.Clauses = "LEAF PARENT hub"
		leaf, err := domain[1].Admit(ctx, config)
		if err != nil {
			return nil, nil, err
		}
		t.started, targets, members = append(t.started, leaf), append(targets, db), append(members, fmt.Sprintf("TARGET '%s@%[1]s'", name))
	}
	err = domain[0].Exec(ctx, "CREATE GROUP bench FOR TABLES 'public.*' ON "+strings.Join(members, ", ")+" CREATE TABLES", "START GROUP bench",
		fmt.Sprintf("WAIT FOR REPLICATION TIMEOUT %.0f", t.scale.patience().Seconds()))
	return domain[0], targets, err
}
