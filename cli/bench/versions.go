package bench

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
)

// measureVersions compares the version store's peak in the second half of a
// steady load with that in the first. A store that is never pruned doubles.
func measureVersions(ctx context.Context, t *trial) ([]figure, error) {
	f := figure{name: t.name() + " late peak", unit: rowVersions, goal: ratioAtMost(1.5), reference: "early peak"}
	err := t.replicateDuring(ctx, &f, func(ctx context.Context, s *servers) (float64, error) {
		samples, err := t.sampleVersions(ctx, s, max(t.scale.of(60), 20))
		if err != nil {
			return 0, err
		}
		half := len(samples) / 2
		if f.values[referenceSide] = slices.Max(samples[:half]); f.values[referenceSide] == 0 {
			return 0, errors.New("syscdrserver.versions stayed at 0 for half of the load")
		}
		return slices.Max(samples[half:]), nil
	})
	return []figure{f}, err
}

// sampleVersions runs the load, and notes the larger of the servers' stores each second.
func (t *trial) sampleVersions(ctx context.Context, s *servers, duration int) ([]float64, error) {
	samples := make([]float64, duration)
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error {
		_, err := commitSteadily(ctx, t.source, t.load.work, duration*commitsPerSecond)
		return err
	})
	group.Go(func() error {
		start := time.Now()
		for i := range samples {
			if err := sleep(ctx, time.Until(start.Add(time.Duration(i+1)*time.Second))); err != nil {
				return err
			}
			if err := s.a.SQL.QueryRowContext(ctx, "SELECT MAX(versions) FROM syscdrserver").Scan(&samples[i]); err != nil {
				return fmt.Errorf("read versions: %w", err)
			}
		}
		return nil
	})
	return samples, group.Wait()
}
