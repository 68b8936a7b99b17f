package bench

import (
	"context"
	"math"
	"slices"
	"time"
)

func measureDelay(ctx context.Context, t *trial) ([]figure, error) { return t.delay(ctx, t.order()) }

func (t *trial) delay(ctx context.Context, sides []side) ([]figure, error) {
	median := figure{name: "delay median", unit: milliseconds, goal: ratioAtMost(4), reference: builtinName}
	tail := figure{name: "delay p99", unit: milliseconds, goal: under(10), reference: builtinName}
	for _, s := range sides {
		// The marks of an earlier contender are not on this one's target.
		if err := execute(ctx, t.source.App, "TRUNCATE marks"); err != nil {
			return nil, err
		}
		c, err := t.enter(ctx, s, inQueue)
		if err != nil {
			return nil, err
		}
		delays, err := c.delays(ctx, t.scale.timedCommits())
		if err == nil {
			tail.values[s] = quantile(delays, 0.99)
			err = c.finish(ctx, &median, s, quantile(delays, 0.5))
		}
		if err != nil {
			return nil, c.blame(ctx, err)
		}
	}
	return []figure{median, tail}, nil
}

// delays commits marks at a steady rate, and returns each one's delay in ms.
func (c *contender) delays(ctx context.Context, count int) ([]float64, error) {
	if err := c.follow(ctx); err != nil {
		return nil, err
	}
	if err := checkpoint(ctx, c.source, c.target); err != nil {
		return nil, err
	}
	total := warmUpCommits + count
	arrivals, err := c.marks.during(ctx, total, func() error {
		_, err := commitSteadily(ctx, c.source, insertMark, total)
		return err
	})
	if err != nil {
		return nil, err
	}
	delays := make([]float64, count)
	for i, a := range arrivals[warmUpCommits:] {
		delays[i] = inMilliseconds(a.seen.Sub(a.written))
	}
	return delays, nil
}

// quantile interpolates between the two nearest of at least one value.
func quantile(values []float64, q float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	rank := q * float64(len(sorted)-1)
	low, high := sorted[int(rank)], sorted[int(math.Ceil(rank))]
	return low + (high-low)*(rank-math.Floor(rank))
}

func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}
