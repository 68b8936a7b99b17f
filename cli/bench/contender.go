package bench

import (
	"context"
	"errors"
	"fmt"
	"time"

	"cdr.example/cdr/cli/sandbox"
)

// replication is a way to carry the source's tables to one target. It is made
// ready but inactive. Either follow or hold then starts it.
type replication interface {
	// follow starts without a copy, and returns when changes flow.
	follow(ctx context.Context) error
	// hold starts without a copy, and lets a backlog build up.
	hold(ctx context.Context) error
	// settle returns when the backlog is where the measure wants it.
	settle(ctx context.Context) error
	// release lets the backlog drain, and says when its clock started.
	release(ctx context.Context) (time.Time, error)

	// memory is the peak so far of each cdr server involved.
	memory() ([]int64, error)
	// diagnose describes its state, for an error message.
	diagnose(ctx context.Context) string
	Close() error
}

// copier is a replication whose first copy is measured.
type copier interface {
	// copyTables starts with a copy, and says how long that took.
	copyTables(ctx context.Context) (time.Duration, error)
}

// side tells cdr's value from the one that it is compared with.
type side int

const (
	referenceSide side = iota
	cdrSide
)

// The contenders' names.
const (
	cdrName       = "cdr"
	builtinName   = "built-in"
	pglogicalName = "pglogical"
)

// order is the order in which this trial's contenders run.
func (t *trial) order() []side {
	if t.swapped {
		return []side{cdrSide, referenceSide}
	}
	return []side{referenceSide, cdrSide}
}

// contender is a replication and its own target.
type contender struct {
	replication
	name           string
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
	switch {
	case s == cdrSide:
		c.name = cdrName
		c.replication, err = t.startServers(ctx, c.target, place)
	case t.measure.shared:
		c.name = pglogicalName
		c.replication, err = t.createNodes(ctx, c.target)
	default:
		c.name = builtinName
		c.replication, err = t.publish(ctx, c.target)
	}
	return c, err
}

// enterAfresh readies cdr between new sites.
func (t *trial) enterAfresh(ctx context.Context) (*contender, *servers, error) {
	if err := t.startAfresh(ctx); err != nil {
		return nil, nil, err
	}
	c, err := t.enter(ctx, cdrSide, inQueue)
	if err != nil {
		return nil, nil, err
	}
	return c, c.replication.(*servers), nil
}

// finish records one side's value in f, proves the copy, and ends the contender's
// processes so that they cannot disturb the next contender.
func (c *contender) finish(ctx context.Context, f *figure, s side, value float64) error {
	memory, err := c.memory()
	if err != nil {
		return err
	}
	if f.values[s] = value; s == cdrSide {
		f.memory = memory
	}
	if err := compareLoad(ctx, c.source, c.target); err != nil {
		return err
	}
	return errors.Join(c.Close(), c.marks.Close(), c.target.Cluster.Close())
}

func compareLoad(ctx context.Context, source, target *sandbox.Database) error {
	tables, err := loadTables(ctx, source)
	if err != nil {
		return err
	}
	return sandbox.Compare(ctx, source, target, tables...)
}

// blame adds the contender's name and state to an error.
func (c *contender) blame(ctx context.Context, err error) error {
	if err == nil {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, 5*time.Second)
	defer cancel()
	return fmt.Errorf("%s: %w\n%s", c.name, err, c.diagnose(ctx))
}
