package bench

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"cdr.example/cdr/cli/sandbox"
)

const (
	manyDevices, fewDevices = 200, 4
	// deviceCommits is how many changes are made one by one.
	deviceCommits = 4000
)

// The work of deviceLoad is made once the number of devices is known.
var deviceLoad = load{tables: ordersTable + "; CREATE SEQUENCE steady_ids START 1000000000", count: 100_000}

// fleetCost is what a parent spends: microseconds of processor time on each change, and the percentage of a core at rest.
type fleetCost struct{ steady, backlog, spread, resting float64 }

// fleet is a parent and its devices, each of which holds the orders of one customer.
type fleet struct {
	parent  *sandbox.Server
	devices []*sandbox.SQLite
}

// measureDevices gives a parent's processor time with many devices and with few. It is left out on a system that cannot tell.
func measureDevices(ctx context.Context, t *trial) ([]figure, error) {
	many, err := t.feedDevices(ctx, max(fewDevices, t.scale.of(manyDevices)))
	var few fleetCost
	if err == nil {
		err = t.startAfresh(ctx)
	}
	if err == nil {
		few, err = t.feedDevices(ctx, fewDevices)
	}
	if errors.Is(err, errors.ErrUnsupported) {
		return nil, nil
	}
	compared := func(name string, unit unit, goal goal, many, few float64) figure {
		f := figure{name: t.name() + " " + name, unit: unit, reference: fmt.Sprint(fewDevices, " devices"), goal: goal}
		if f.values[cdrSide], f.values[referenceSide] = many, few; many == 0 || few == 0 {
			f.values[referenceSide], f.note = 0, "A cost for each change was lost in the cost at rest: measure on a machine that is otherwise idle."
		}
		return f
	}
	return []figure{
		compared("steady", perChange, ratioAtMost(1.5), many.steady, few.steady),
		compared("backlog for four", perChange, ratioAtMost(1.5), many.backlog, few.backlog),
		compared("backlog for all", perChange, goal{}, many.spread, few.spread),
		compared("at rest", percentOfCore, goal{}, many.resting, few.resting),
	}, err
}

func (t *trial) feedDevices(ctx context.Context, devices int) (cost fleetCost, err error) {
	f, err := t.startFleet(ctx, devices)
	if err == nil {
		err = sleep(ctx, time.Duration(t.scale.of(10))*time.Second) // the start's last reports are no part of the rest
	}
	if err != nil {
		return cost, err
	}
	used, took, err := f.during(func() error { return sleep(ctx, time.Duration(t.scale.of(20))*time.Second) })
	resting := float64(used) / float64(took)
	// each takes off what the parent would have spent at rest in the same time.
	each := func(changes int, work func() error) (microseconds float64) {
		if err == nil {
			used, took, err = f.during(func() error { return errors.Join(work(), t.awaitDevices(ctx, f)) })
		}
		return max(0, float64(used)-resting*float64(took)) / float64(time.Microsecond) / float64(changes)
	}
	order := fmt.Sprintf("INSERT INTO orders SELECT i, i %% %d, 1, md5(i::text), now()", devices)
	commits := max(t.scale.of(deviceCommits), warmUpCommits)
	cost.resting, cost.steady = 100*resting, each(commits, func() error {
		_, err := commitSteadily(ctx, t.source, order+" FROM nextval('steady_ids') i", commits)
		return err
	})
	t.load.work = eachCommitted(order)
	cost.spread = each(t.scale.of(t.load.count), func() error { return t.work(ctx) })
	// Here the two fleets have the same receivers, so only their size differs.
	t.load.work = eachCommitted(fmt.Sprintf("INSERT INTO orders SELECT -i, i %% %d, 1, md5(i::text), now()", fewDevices))
	cost.backlog = each(t.scale.of(t.load.count), func() error { return t.work(ctx) })
	return cost, err
}

// during returns the parent's processor time, and the time that has passed, while work ran.
func (f fleet) during(work func() error) (used, took time.Duration, err error) {
	began := time.Now()
	before, err := f.parent.CPUTime()
	if err == nil {
		err = work()
	}
	if err != nil {
		return 0, 0, err
	}
	after, err := f.parent.CPUTime()
	return after - before, time.Since(began), err
}

// awaitDevices returns once each device has its customer's orders, and no others. It watches
// their databases, since a WAIT would be work for the parent.
func (t *trial) awaitDevices(ctx context.Context, f fleet) error {
	const summary = "SELECT customer, count(*), sum(id) FROM orders GROUP BY customer ORDER BY customer"
	want, err := sandbox.Query(ctx, t.source.App, summary)
	for i := 0; i < len(want.Rows) && err == nil; i++ {
		err = sandbox.Until(ctx, t.scale.patience(), func(ctx context.Context) error {
			got, err := sandbox.Query(ctx, f.devices[i], summary)
			if err == nil && (len(got.Rows) != 1 || !slices.Equal(got.Rows[0], want.Rows[i])) {
				return fmt.Errorf("device %d has %v, and its parent %v", i, got.Rows, want.Rows[i])
			}
			return err
		})
	}
	return err
}

// startFleet replicates between the source and devices on SQLite. Only a few may write, which
// makes the table a shared one: two cores cannot run hundreds that each watch a database and beat.
func (t *trial) startFleet(ctx context.Context, devices int) (f fleet, err error) {
	dir, err := os.MkdirTemp("", "cdr-devices")
	if err != nil {
		return f, err
	}
	t.started = append(t.started, folder(dir))
	domain, err := sandbox.StartDomain(ctx, t.serverConfig("a", t.source))
	if err != nil {
		return f, err
	}
	t.started, f.parent = append(t.started, domain), domain[0]
	for i := range devices {
		name, tag := fmt.Sprint("device", i), "reader"
		if i < fewDevices {
			tag = "writer"
		}
		db, err := sandbox.CreateSQLite(ctx, dir, name)
		if err != nil {
			return f, err
		}
		t.started = append(t.started, db)
		device, err := f.parent.Admit(ctx, sandbox.ServerConfig{
			Binary: t.binary, Name: name, Databases: []sandbox.LocalDatabase{db.LocalAs("bench")}, Flags: t.serveFlags,
			Env:     []string{"GOMAXPROCS=1"}, // so many share the machine
			Clauses: fmt.Sprintf("LEAF PARENT a TAG %s SET customer = %d", tag, i),
		})
		if err != nil {
			return f, err
		}
		t.started, f.devices = append(t.started, device), append(f.devices, db)
	}
	return f, f.parent.Exec(ctx, "CREATE GROUP bench FOR TABLES 'public.orders' ON 'bench@a', 'bench@tag:writer', TARGET 'bench@tag:reader' CREATE TABLES",
		"ALTER GROUP bench SLICE 'orders' WHERE 'customer = :customer'", "START GROUP bench",
		fmt.Sprintf("WAIT FOR REPLICATION TIMEOUT %.0f", t.scale.patience().Seconds()))
}

// folder is removed when it is closed.
type folder string

func (f folder) Close() error { return os.RemoveAll(string(f)) }
