package sqldb

import (
	"context"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/replicator/change"
	"cdr.example/cdr/replicator/engine"
)

// write carries out a step.
func (c *conn) write(ctx context.Context, l *layout, to engine.Destination, step change.Step) (missing []int, err error) {
	switch step.Kind {
	case change.StepTruncate:
		return nil, c.truncate(ctx, l.Table, to.Share, step)
	case change.StepDelete:
		return nil, c.delete(ctx, l, to, l.identities(step.Rows))
	case change.StepLock:
		held, err := c.seek(ctx, l, l.keys, l.identities(step.Rows), forUpdate)
		return unfound(held), err
	case change.StepProbe:
		return c.probe(ctx, l, l.identities(step.Rows))
	case change.StepAdd:
		return nil, c.add(ctx, l, to, step)
	}
	rows, err := l.rows(step.Rows)
	switch {
	case err != nil:
		return nil, err
	case step.Kind == change.StepInsert:
		return nil, c.insert(ctx, l, rows, "")
	case step.Kind == change.StepUpsert:
		return nil, c.upsert(ctx, l, to, rows)
	case step.Kind == change.StepPatch:
		return c.patch(ctx, l, to, rows)
	}
	return c.move(ctx, l, rows, l.identities(step.From))
}

// seek finds the rows that the source means by some keys, in a selection that has the layout's key.
func (c *conn) seek(ctx context.Context, l *layout, sel *selection, keys []change.Row, lock string) ([]change.Row, error) {
	held, err := c.find(ctx, sel, sel.key, keys, lock)
	for i := range held {
		if l.namesake(keys[i], held[i]) {
			held[i] = nil
		}
	}
	return held, err
}

func unfound(held []change.Row) (missing []int) {
	for i, row := range held {
		if row == nil {
			missing = append(missing, i)
		}
	}
	return missing
}

// part splits rows into those for which a row is held, and the others.
func part(rows, held []change.Row) (present, absent []change.Row) {
	for i, row := range rows {
		if held[i] != nil {
			present = append(present, row)
		} else {
			absent = append(absent, row)
		}
	}
	return present, absent
}

// probe lists the rows that exist, and cannot be locked at once.
func (c *conn) probe(ctx context.Context, l *layout, keys []change.Row) (busy []int, err error) {
	if c.d.syntax.Embedded {
		return nil, nil
	}
	free, err := c.seek(ctx, l, l.keys, keys, unlessLocked)
	if err != nil {
		return nil, err
	}
	held, err := c.seek(ctx, l, l.keys, keys, unlocked)
	for i := range held {
		if held[i] != nil && free[i] == nil {
			busy = append(busy, i)
		}
	}
	return busy, err
}

// values adds a row's values, each after what name gives for its column.
func (c *conn) values(s *Statement, l *layout, row change.Row, name func(*Column)) error {
	first := true
	for i, column := range l.columns {
		var field change.Field
		switch field, row = row.Cut(); {
		case column.Generated:
			continue
		case field.Null() && (column.NotNull || i < l.shape.KeyLen):
			// A database may put a number or the time in its place.
			return refused("write %s in database %s: a row has NULL in column %s, which allows none", l.Name, c.d.name, catalog.QuotePart(column.Name))
		case !first:
			s.SQL = append(s.SQL, ',')
		}
		if first = false; name != nil {
			name(column)
		}
		if err := column.bind(s, field, c.d.syntax.Embedded); err != nil {
			return err
		}
	}
	return nil
}

// insert adds whole rows, with a clause that may be empty.
func (c *conn) insert(ctx context.Context, l *layout, rows []change.Row, clause string) error {
	return c.execAll(ctx, form{head: l.insert + "(", separator: "),(", tail: ")" + clause, item: func(s *Statement, row change.Row) error {
		return c.values(s, l, row, nil)
	}}, rows)
}

// update overwrites the row that has a key, which must exist.
func (c *conn) update(ctx context.Context, l *layout, row, key change.Row) error {
	s := c.begin("UPDATE", l.Resolution, " ", l.SQL, " SET ")
	err := c.values(s, l, row, func(column *Column) { s.Add(c.d.dialect.Quote(column.Name), " = ") })
	if s.Add(" WHERE "); err == nil {
		err = c.equal(s, l.key, key)
	}
	if err != nil {
		return err
	}
	return c.exec(ctx, often)
}

// overwrite writes whole rows, apart from nil ones, that exist and are locked. Triggers must see that as an UPDATE.
func (c *conn) overwrite(ctx context.Context, l *layout, to engine.Destination, rows []change.Row) (err error) {
	if !to.FireTriggers && !l.demanding {
		return c.insert(ctx, l, rows, l.onKey)
	}
	for i := 0; i < len(rows) && err == nil; i++ {
		if rows[i] != nil {
			err = c.update(ctx, l, rows[i], rows[i])
		}
	}
	return err
}

// upsert leaves it to the database to tell the rows that exist, unless it could take the wrong one. A
// row in the way then makes the plain INSERT fail, as does a namesake.
func (c *conn) upsert(ctx context.Context, l *layout, to engine.Destination, rows []change.Row) error {
	if !l.wary && !to.FireTriggers && !l.demanding {
		return c.insert(ctx, l, rows, l.onKey)
	}
	held, err := c.seek(ctx, l, l.keys, rows, forUpdate)
	if err != nil {
		return err
	}
	present, absent := part(rows, held)
	if err := c.overwrite(ctx, l, to, present); err != nil {
		return err
	}
	return c.insert(ctx, l, absent, "")
}

// complete fills in partial rows from those that have some keys, and locks these. It leaves nil where there is none.
// Every column is then set, so none can set itself, as one with ON UPDATE would.
func (c *conn) complete(ctx context.Context, l *layout, rows, keys []change.Row) ([]change.Row, error) {
	held, err := c.seek(ctx, l, l.selection, keys, forUpdate)
	for i := range held {
		if held[i] != nil {
			held[i] = rows[i].Over(held[i])
		}
	}
	return held, err
}

func (c *conn) patch(ctx context.Context, l *layout, to engine.Destination, rows []change.Row) (missing []int, err error) {
	if rows, err = c.complete(ctx, l, rows, rows); err != nil {
		return nil, err
	}
	return unfound(rows), c.overwrite(ctx, l, to, rows)
}

func (c *conn) move(ctx context.Context, l *layout, rows, from []change.Row) (missing []int, err error) {
	rows, err = c.complete(ctx, l, rows, from)
	for i := 0; i < len(rows) && err == nil; i++ {
		if rows[i] != nil {
			err = c.update(ctx, l, rows[i], from[i])
		}
	}
	return unfound(rows), err
}
