package bench

import (
	"context"
	"fmt"
	"time"
)

// quietPeriod is how long the receiving site has not written when the clock starts.
const quietPeriod = 3 * time.Second

// measureConflicts times cdr against itself: the reference is the same procedure
// without the receiver's own writes.
func measureConflicts(ctx context.Context, t *trial) ([]figure, error) {
	f := figure{name: t.name(), unit: seconds, goal: ratioAtMost(2), reference: "no conflicts"}
	for _, s := range t.order() {
		c, servers, err := t.enterAfresh(ctx)
		if err != nil {
			return nil, err
		}
		took, err := t.drainContested(ctx, c, servers, s == cdrSide)
		if err == nil {
			err = c.finish(ctx, &f, s, took.Seconds())
		}
		if err != nil {
			return nil, c.blame(ctx, err)
		}
	}
	return []figure{f}, nil
}

// drainContested times a's backlog at b. What b wrote goes to a only afterwards.
func (t *trial) drainContested(ctx context.Context, c *contender, s *servers, contest bool) (took time.Duration, err error) {
	if err := s.hold(ctx); err != nil {
		return 0, err
	}
	if err := s.a.Exec(ctx, "SUSPEND SERVER a"); err != nil {
		return 0, err
	}
	winners, err := t.workContested(ctx, c, contest)
	if err != nil {
		return 0, err
	}
	if err := s.settle(ctx); err != nil {
		return 0, err
	}
	if err := sleep(ctx, quietPeriod); err != nil {
		return 0, err
	}
	if took, err = c.drain(ctx); err != nil {
		return 0, err
	}
	if err := s.a.Exec(ctx, "RESUME SERVER a", s.waitStatement()); err != nil {
		return 0, err
	}
	return took, checkWinners(ctx, c, winners)
}

// The receiver signs its writes in the customer column, where no load puts a negative value.
const (
	earlyWrite = -1
	lateWrite  = -2
)

// rivalUpdate writes a twentieth of the rows that the load updates: another for each signature.
const rivalUpdate = `
	UPDATE orders SET customer = $1 WHERE id IN (
		SELECT id FROM (
			SELECT id, row_number() OVER (ORDER BY id) AS n
			FROM (SELECT DISTINCT ` + chosenKey + ` AS id FROM generate_series(1, :count) i) updated) numbered
		WHERE n % 20 = -$1::int)`

// workContested runs the load, with contest between two writes at the target.
// It returns how many rows the target wrote last.
func (t *trial) workContested(ctx context.Context, c *contender, contest bool) (int64, error) {
	if !contest {
		return 0, t.work(ctx)
	}
	if _, err := t.writeRivals(ctx, c, earlyWrite); err != nil {
		return 0, err
	}
	if err := t.work(ctx); err != nil {
		return 0, err
	}
	return t.writeRivals(ctx, c, lateWrite)
}

func (t *trial) writeRivals(ctx context.Context, c *contender, signature int) (int64, error) {
	result, err := c.target.App.ExecContext(ctx, t.load.expand(rivalUpdate, t.scale), signature)
	if err != nil {
		return 0, fmt.Errorf("write conflicting rows: %w", err)
	}
	return result.RowsAffected()
}

// checkWinners proves that each conflict went to the later write, which equal copies alone do not.
func checkWinners(ctx context.Context, c *contender, winners int64) error {
	var early, late int64
	err := c.target.App.QueryRowContext(ctx,
		"SELECT count(*) FILTER (WHERE customer = $1), count(*) FILTER (WHERE customer = $2) FROM orders", earlyWrite, lateWrite).Scan(&early, &late)
	if err != nil {
		return fmt.Errorf("count winners: %w", err)
	}
	if early != 0 || late != winners {
		return fmt.Errorf("the target kept %d of its earlier writes and %d of its later ones, not 0 and %d", early, late, winners)
	}
	return nil
}
