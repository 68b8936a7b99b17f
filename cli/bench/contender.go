package bench

import (
	"context"
	"errors"
	"fmt"
	"time"

	"cdr.example/cdr/cli/sandbox"
)

// replication is a way to carry the source's tables to one target. It is made
// ready but inactive. One of follow, hold and copyTables then starts it.
type replication interface {
	// follow starts without a copy, and returns when changes flow.
	follow(ctx context.Context) error
	// hold starts without a copy, and lets a backlog build up.
	hold(ctx context.Context) error
	// settle returns when the backlog is where the measure wants it.
	settle(ctx context.Context) error
	// release lets the backlog drain, and says when its clock started.
	release(ctx context.Context) (time.Time, error)
	// copyTables starts with a copy, and says how long that took.
	copyTables(ctx context.Context) (time.Duration, error)

	// memory is the peak so far of each cdr server involved.
	memory() ([]int64, error)
	// diagnose describes its state, for an error message.
	diagnose(ctx context.Context) string
	Close() error
}

// side names a contender.
type side int

const (
	builtinSide side = iota
	cdrSide
)

func (s side) String() string { return [...]string{"built-in", "cdr"}[s] }

// order is the order in which this trial's contenders run.
func (t *trial) order() []side {
	if t.swapped {
		return []side{cdrSide, builtinSide}
	}
	return []side{builtinSide, cdrSide}
}

// contender is a replication and its own target.
type contender struct {
	replication
	side           side
	source, target *sandbox.Database
	marks          *watcher
}

// enter starts a target, and readies one side's replication to it.
func (t *trial) enter(ctx context.Context, s side, place backlogPlace) (c *contender, err error) {
	c = &contender{side: s, source: t.source}
	if c.target, err = t.startDatabase(ctx); err != nil {
		return nil, err
	}
	if c.marks, err = watchMarks(ctx, c.target, t.scale.patience()); err != nil {
		return nil, err
	}
	t.started = append(t.started, c.marks)
	if s == cdrSide {
		c.replication, err = t.startServers(ctx, c.target, place)
	} else {
		c.replication, err = t.publish(ctx, c.target)
	}
	return c, err
}

// finish records a contender's value in f, proves its copy, and ends its
// processes so that they cannot disturb the next contender.
func (c *contender) finish(ctx context.Context, f *figure, value float64) error {
	memory, err := c.memory()
	if err != nil {
		return err
	}
	f.values[c.side] = value
	f.memory = append(f.memory, memory...)
	if err := sandbox.Compare(ctx, c.source, c.target); err != nil {
		return err
	}
	return errors.Join(c.Close(), c.marks.Close(), c.target.Cluster.Close())
}

// blame adds the contender's name and state to an error.
func (c *contender) blame(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	return fmt.Errorf("%s: %w\n%s", c.side, err, c.diagnose(ctx))
}
