package bench

import (
	"context"
	"errors"
	"slices"
	"time"
)

const megabyte = 1 << 20

// measureLargeTransaction reports the higher of the servers' peak memories. It is
// left out on a system that cannot tell.
func measureLargeTransaction(ctx context.Context, t *trial) ([]figure, error) {
	c, err := t.enter(ctx, cdrSide, inQueue)
	if err != nil {
		return nil, err
	}
	f := figure{name: t.name(), unit: megabytes, goal: under(512)}
	if err := c.follow(ctx); err != nil {
		return nil, c.blame(ctx, err)
	}
	if _, err := c.marks.during(ctx, 1, func() error { return t.work(ctx) }); err != nil {
		return nil, c.blame(ctx, err)
	}
	if err := c.finish(ctx, &f, cdrSide, 0); err != nil || len(f.memory) == 0 {
		return nil, c.blame(ctx, err)
	}
	f.values[cdrSide] = float64(slices.Max(f.memory)) / megabyte
	return []figure{f}, nil
}

const (
	// idleRest lets the work of starting die down.
	idleRest    = 2 * time.Second
	idleSeconds = 30
)

// measureIdle reports the busier server's share of a core while a group is active
// and nothing is written. It is left out on a system that cannot tell.
func measureIdle(ctx context.Context, t *trial) ([]figure, error) {
	target, err := t.startDatabase(ctx)
	if err != nil {
		return nil, err
	}
	s, err := t.startServers(ctx, target, inQueue)
	if err != nil {
		return nil, err
	}
	if err := s.follow(ctx); err != nil {
		return nil, err
	}
	if err := sleep(ctx, idleRest); err != nil {
		return nil, err
	}
	f := figure{name: t.name(), unit: percentOfCore, goal: under(1)}
	f.values[cdrSide], err = s.busiest(ctx, time.Duration(max(t.scale.of(idleSeconds), 2))*time.Second)
	if errors.Is(err, errors.ErrUnsupported) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	f.memory, err = s.memory()
	return []figure{f}, err
}

// busiest watches the servers for a while, and returns the higher percentage of a core.
func (s *servers) busiest(ctx context.Context, period time.Duration) (float64, error) {
	before, err := s.cpuTimes()
	if err != nil {
		return 0, err
	}
	if err := sleep(ctx, period); err != nil {
		return 0, err
	}
	after, err := s.cpuTimes()
	if err != nil {
		return 0, err
	}
	return 100 * max(after[0]-before[0], after[1]-before[1]).Seconds() / period.Seconds(), nil
}

func (s *servers) cpuTimes() ([2]time.Duration, error) {
	a, errA := s.a.CPUTime()
	b, errB := s.b.CPUTime()
	return [2]time.Duration{a, b}, errors.Join(errA, errB)
}
