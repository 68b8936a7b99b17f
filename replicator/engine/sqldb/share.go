package sqldb

import (
	"context"
	"errors"
	"math"
	"slices"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/replicator/change"
	"cdr.example/cdr/replicator/engine"
	"cdr.example/cdr/replicator/filter"
)

// Shares are tested here and not in SQL, since a predicate has PostgreSQL's meaning on every engine.

// sweptRows is the number of rows that a truncation tests at a time.
const sweptRows = 4096

// test reports whether a row is inside a share. As in replication, one on which a condition fails is not.
type test func(change.Row) bool

// tested names the table's columns that the conditions of a share read.
func tested(share catalog.View) []string {
	return append(share.Renamed(share.Sends.Columns.Names()), share.Takes.Columns.Names()...)
}

func partial(share catalog.View) bool { return share.Sends.Text != "" || share.Takes.Text != "" }

// inShare binds a share to a selection that has the columns which it tests.
func (sel *selection) inShare(share catalog.View) (test, error) {
	source := *sel.shape
	source.Columns = slices.Clone(source.Columns)
	for i, c := range source.Columns {
		source.Columns[i].Name, _ = share.Source(c.Name)
	}
	sends, err := bind(share.Sends, &source)
	takes, other := bind(share.Takes, sel.shape)
	if err = errors.Join(err, other); err != nil {
		return nil, &engine.Failure{Class: engine.Structural, Err: err, Fix: "give the columns of " + sel.Name.String() + " that the WHERE reads the primary's types"}
	}
	return func(row change.Row) bool { return sends(row) && takes(row) }, nil
}

func bind(condition catalog.Condition, shape *change.Shape) (test, error) {
	if condition.Text == "" {
		return func(change.Row) bool { return true }, nil
	}
	p, err := filter.Parse(condition.Text)
	if err != nil {
		return nil, err
	}
	holds, err := p.Bind(shape)
	return func(row change.Row) bool {
		inside, _ := holds(row)
		return inside
	}, err
}

// testing selects a key and some tested columns. Conditions may read none, and a query needs one.
func (d *Database) testing(t *Table, key, columns []string) (*selection, error) {
	if len(key)+len(columns) == 0 {
		columns = []string{t.Columns[0].Name}
	}
	return d.keyed(t, key, columns)
}

func (c *conn) empty(ctx context.Context, t *Table, share catalog.View) (bool, error) {
	if !partial(share) {
		rows, err := List[int](ctx, c.q, "SELECT 1 FROM "+t.SQL+" LIMIT 1")
		return len(rows) == 0, err
	}
	sel, err := c.d.testing(t, nil, tested(share))
	if err != nil {
		return false, err
	}
	inside, err := sel.inShare(share)
	if err != nil {
		return false, err
	}
	empty := true
	err = c.scanAll(ctx, sel, func(row change.Row) error {
		if empty = !inside(row); empty {
			return nil
		}
		return errEnough
	})
	return empty, err
}

// truncate removes the rows of a share that a step does not keep. TRUNCATE would end MySQL's transaction.
func (c *conn) truncate(ctx context.Context, t *Table, share catalog.View, step change.Step) error {
	columns := append(tested(share), tested(step.Keep)...)
	switch {
	case step.Condition != "":
		return engine.Mismatch(catalog.CodeUnsupported, "run SYNC", "a partition was truncated at the primary, and database %s cannot tell which rows of %s it had", c.d.name, t.Name)
	case step.Keep != catalog.View{} && slices.ContainsFunc(columns, func(name string) bool { return t.Column(name) == nil }):
		return nil // a select is often changed because a column has gone, and nothing tells then which rows the old one had
	case !partial(share) && !partial(step.Keep):
		c.begin("DELETE FROM ", t.SQL)
		return c.exec(ctx, once)
	}
	sel, err := c.d.testing(t, t.Key(), columns)
	if err != nil {
		return err
	}
	inside, err := sel.inShare(share)
	kept, other := sel.inShare(step.Keep)
	if err = errors.Join(err, other); err != nil {
		return err
	}
	goes := func(row change.Row) bool { return inside(row) && (!partial(step.Keep) || !kept(row)) }
	if sel.shape.KeyLen == 0 {
		return c.sweepImages(ctx, sel, goes)
	}
	return c.sweep(ctx, sel, goes)
}

// sweep deletes the rows that pass a test. It locks no others.
func (c *conn) sweep(ctx context.Context, sel *selection, goes test) error {
	for part := (engine.Part{MaxRows: sweptRows, MaxBytes: math.MaxInt}); ; {
		chunk, err := c.readPart(ctx, sel, part)
		if err != nil || len(chunk.Rows) == 0 {
			return err
		}
		part.After = chunk.Rows[len(chunk.Rows)-1]
		held, err := c.find(ctx, sel, sel.key, only(chunk.Rows, goes), forUpdate)
		if err == nil {
			err = c.deleteKeys(ctx, sel, only(held, goes))
		}
		if err != nil || !chunk.More {
			return err
		}
	}
}

// sweepImages is sweep for a table with no key: all rows go that have the tested values of one which passes.
func (c *conn) sweepImages(ctx context.Context, sel *selection, goes test) error {
	var doomed multiset
	err := c.scanAll(ctx, sel, func(row change.Row) error {
		if goes(row) {
			doomed.add(row)
		}
		return nil
	})
	if err != nil {
		return err
	}
	return c.deleteTwins(ctx, sel, doomed.images)
}

// only makes nil those of some rows that do not pass a test.
func only(rows []change.Row, passes test) []change.Row {
	for i, row := range rows {
		if row != nil && !passes(row) {
			rows[i] = nil
		}
	}
	return rows
}
