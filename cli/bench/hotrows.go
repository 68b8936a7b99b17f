package bench

import (
	"context"
	"slices"

	"golang.org/x/sync/errgroup"

	"cdr.example/cdr/cli/sandbox"
)

// measureHotRows compares the application's commit times with and without cdr.
func measureHotRows(ctx context.Context, t *trial) ([]figure, error) {
	f := figure{name: t.name() + " p99", unit: milliseconds, goal: riseUnder(20), reference: "no replication"}
	for _, s := range t.order() {
		var err error
		if s == cdrSide {
			err = t.replicateDuring(ctx, &f, t.contend)
		} else {
			f.values[s], err = t.contendUnreplicated(ctx)
		}
		if err != nil {
			return nil, err
		}
	}
	return []figure{f}, nil
}

func (t *trial) contendUnreplicated(ctx context.Context) (float64, error) {
	if err := t.startAfresh(ctx); err != nil {
		return 0, err
	}
	target, err := t.startDatabase(ctx)
	if err != nil {
		return 0, err
	}
	return t.commitAtBoth(ctx, target)
}

func (t *trial) contend(ctx context.Context, s *servers) (float64, error) {
	return t.commitAtBoth(ctx, s.target)
}

// commitAtBoth runs the load at both sites at once, and returns the p99 of all its commit times.
func (t *trial) commitAtBoth(ctx context.Context, target *sandbox.Database) (float64, error) {
	if err := checkpoint(ctx, t.source, target); err != nil {
		return 0, err
	}
	var times [2][]float64
	group, ctx := errgroup.WithContext(ctx)
	for i, db := range []*sandbox.Database{t.source, target} {
		group.Go(func() (err error) {
			times[i], err = commitSteadily(ctx, db, t.load.work, warmUpCommits+t.scale.timedCommits())
			return err
		})
	}
	if err := group.Wait(); err != nil {
		return 0, err
	}
	return quantile(slices.Concat(times[0][warmUpCommits:], times[1][warmUpCommits:]), 0.99), nil
}
