package capture

import (
	"errors"
	"fmt"
	"slices"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/replicator/change"
	"cdr.example/cdr/replicator/filter"
)

// lens is a view, bound to the last shape that was seen through it.
type lens struct {
	view  catalog.View
	shape *change.Shape
	*filter.Bound
}

func (l *lens) focus(shape *change.Shape) error {
	if l.shape == shape {
		return nil
	}
	bound, err := filter.BindView(l.view, shape)
	if err == nil {
		l.shape, l.Bound = shape, bound
	}
	return err
}

// outlet is the receivers that get the same of a table. A change is added to the frame once
// for each outlet, so that no later hop need look at rows to keep them from a server.
type outlet struct {
	lens
	to change.Addressees
	// whole is set if they get everything.
	whole bool
}

func newFlow(feed Feed) *flow {
	f := &flow{Feed: feed, own: lens{view: feed.Own}}
	for _, receiver := range feed.Receivers {
		view := receiver.View
		if len(feed.Key) > 0 {
			view.Sends = catalog.Condition{} // it decides which writes get a version, so it comes first
		}
		at := slices.IndexFunc(f.outlets, func(o *outlet) bool { return o.view == view })
		if at < 0 {
			at, f.outlets = len(f.outlets), append(f.outlets, &outlet{lens: lens{view: view}, whole: view == catalog.View{}})
		}
		f.outlets[at].to = f.outlets[at].to.With(receiver.Site)
	}
	return f
}

// sendable turns the truncation of a partition into a Recopy if some receiver has other
// columns, since its condition may read any.
func (f *flow) sendable(c change.Change) change.Change {
	if c.Op == change.Truncate && len(c.Old) > 0 && slices.ContainsFunc(f.outlets, func(o *outlet) bool { return o.view.From != "" }) {
		return change.Change{Op: change.Recopy}
	}
	return c
}

// add gives each receiver what it is to get of a change.
func (s *sink) add(f *flow, shape *change.Shape, c change.Change, before change.Row) {
	builder, table := s.builderOf(f.Replicate), f.table(shape)
	for _, o := range s.outletsOf(f) {
		if table.To, table.Shape = o.to, shape; o.whole || c.Op == change.Truncate || c.Op == change.Recopy {
			builder.Add(table, c)
			continue
		}
		seen, ok := s.narrow(f, &o.lens, shape, c, before)
		if !ok {
			return
		}
		if len(f.Key) > 0 {
			seen = versionedExit(f, o, c, seen, before)
		}
		if table.Shape = o.Shape; seen.Op != 0 {
			builder.Add(table, o.Project(seen))
		}
	}
}

// versionedExit makes the delete of a row that leaves a view whole, as versioned changes are.
// With several primaries any write outside the view is a delete, of which only the key
// is told: the receiver may have the row from a write that this one beats.
func versionedExit(f *flow, o *outlet, c, seen change.Change, before change.Row) change.Change {
	if seen.Op == change.Delete && c.Op == change.Update {
		seen.Old = before
	}
	if seen.Op != 0 || !f.Shared {
		return seen
	}
	if inside, _ := o.Inside(c.Row()); inside {
		return c // it changed only what the receiver lacks, but may beat a write that did not
	} else if o.ByKey {
		return seen
	}
	blank := slices.Clone(f.shape.Identity(c.Row()))
	for range len(f.shape.Columns) - f.shape.KeyLen {
		blank = blank.AppendNull()
	}
	return change.Change{Op: change.Delete, Old: blank, Tag: c.Tag}
}

// narrow passes a change through a lens, and reports whether the flow can go on.
func (s *sink) narrow(f *flow, l *lens, shape *change.Shape, c change.Change, before change.Row) (change.Change, bool) {
	if err := l.focus(shape); err != nil {
		s.lose(f, "a select no longer fits its table at the primary ("+err.Error()+")")
		return c, false
	}
	seen, err := l.Narrow(c, before)
	if errors.Is(err, filter.ErrNoBefore) {
		s.lose(f, noBefore)
		return c, false
	}
	if err != nil && !f.warned {
		f.warned = true
		s.c.rowFailed(f.Replicate, err)
	}
	return seen, true
}

const noBefore = "its table no longer has REPLICA IDENTITY FULL at a primary"

func (c *Capture) rowFailed(replicate catalog.ID, err error) {
	r, _ := c.Store.Catalog().Replicate(replicate)
	c.Store.Raise("replicate "+r.Name, 0, fmt.Errorf("a WHERE fails on a row, which counts as outside it: %w; change it with ALTER REPLICATE %s SET", err, r.Name))
}
