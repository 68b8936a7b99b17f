package bench

import (
	"context"
	"fmt"
	"time"

	"cdr.example/cdr/cli/sandbox"
)

const (
	commitsPerSecond = 200
	commitInterval   = time.Second / commitsPerSecond
	// warmUpCommits go first and are not counted.
	warmUpCommits = 100
)

func (s scale) timedCommits() int { return max(s.of(6000), 100) }

// commitSteadily keeps to a timetable, so that a slow commit does not lower the
// rate. It returns each commit's time in ms, counted from when it was due, so
// that a stall counts against every commit that it holds up.
func commitSteadily(ctx context.Context, db *sandbox.Database, statement string, count int) ([]float64, error) {
	prepared, err := db.App.PrepareContext(ctx, statement)
	if err != nil {
		return nil, fmt.Errorf("%.40s: %w", statement, err)
	}
	defer prepared.Close()
	times, due := make([]float64, count), time.Now()
	for i := range times {
		due = due.Add(commitInterval)
		if err := sleep(ctx, time.Until(due)); err != nil {
			return nil, err
		}
		if _, err := prepared.ExecContext(ctx); err != nil {
			return nil, fmt.Errorf("%.40s: %w", statement, err)
		}
		times[i] = inMilliseconds(time.Since(due))
	}
	return times, nil
}

func inMilliseconds(d time.Duration) float64 { return float64(d) / float64(time.Millisecond) }

// replicateDuring takes cdr's value for f while changes flow between new sites,
// and then proves that they end equal.
func (t *trial) replicateDuring(ctx context.Context, f *figure, take func(context.Context, *servers) (float64, error)) error {
	c, s, err := t.enterAfresh(ctx)
	if err != nil {
		return err
	}
	if err := s.follow(ctx); err != nil {
		return c.blame(ctx, err)
	}
	value, err := take(ctx, s)
	if err == nil {
		err = s.a.Exec(ctx, s.waitStatement())
	}
	if err == nil {
		err = c.finish(ctx, f, cdrSide, value)
	}
	return c.blame(ctx, err)
}
