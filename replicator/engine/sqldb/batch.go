package sqldb

import (
	"context"

	"cdr.example/cdr/replicator/change"
)

const (
	// listedKeys bounds an IN list. An OR of composite keys is tried term by term for each row, so it has only spelledKeys.
	listedKeys  = 8192
	spelledKeys = 128
)

// form is a statement that takes a list of rows.
type form struct {
	head, separator, tail string
	item                  func(s *Statement, row change.Row) error
	// most bounds the list, unless it is zero.
	most int
	// lenient leaves out the rows that do not fit, which is right if they are only looked for.
	lenient bool
}

// batches builds a statement as often as rows need, apart from nil ones, and calls run with the indexes of those in each.
func (c *conn) batches(f form, rows []change.Row, run func(taken []int) error) error {
	if c.d.syntax.Embedded {
		f.most = 1
	}
	var taken []int
	for next := 0; next < len(rows); {
		s := c.begin(f.head)
		for taken = taken[:0]; next < len(rows) && (len(taken) == 0 || len(taken) != f.most && len(s.SQL) < statementBytes); next++ {
			if rows[next] == nil {
				continue
			}
			before := *s
			if len(taken) > 0 {
				s.Add(f.separator)
			}
			err := f.item(s, rows[next])
			if full := len(taken) > 0 && len(s.SQL)+len(f.tail) > c.limit; err == nil && full {
				*s = before
				break
			} else if err == nil {
				taken = append(taken, next)
			} else if *s = before; !f.lenient || !unfit(err) {
				return err
			}
		}
		if s.Add(f.tail); len(taken) > 0 {
			if err := run(taken); err != nil {
				return err
			}
		}
	}
	return nil
}

// execAll runs a statement as often as rows need.
func (c *conn) execAll(ctx context.Context, f form, rows []change.Row) error {
	return c.batches(f, rows, func([]int) error { return c.exec(ctx, often) })
}

// byValues is a statement on the rows that have some values in an index.
func (c *conn) byValues(head string, u unique, tail string) form {
	if len(u.columns) > 1 || c.d.syntax.Embedded {
		return form{head + " WHERE ", " OR ", tail, func(s *Statement, value change.Row) error { return c.equal(s, u, value) }, spelledKeys, true}
	}
	return form{head + " WHERE " + u.terms[0] + " IN (", ",", ")" + tail, func(s *Statement, value change.Row) error {
		return u.columns[0].bind(s, value.Field(0), false)
	}, listedKeys, true}
}

// equal adds the condition that a row has a value in an index.
func (c *conn) equal(s *Statement, u unique, value change.Row) (err error) {
	for i := 0; i < len(u.columns) && err == nil; i++ {
		if i > 0 {
			s.Add(" AND ")
		}
		var field change.Field
		field, value = value.Cut()
		s.Add(u.terms[i], " = ")
		err = u.columns[i].bind(s, field, c.d.syntax.Embedded)
	}
	return err
}

// The ways in which a query can treat the rows that it finds.
const (
	unlocked     = ""
	forUpdate    = " FOR UPDATE"
	unlessLocked = " FOR UPDATE SKIP LOCKED"
)

func (c *conn) locking(lock string) string {
	if c.d.syntax.Embedded {
		return unlocked
	}
	return lock
}

// find returns, for each value of an index, the row of a selection that the database finds by it, or nil.
func (c *conn) find(ctx context.Context, sel *selection, u unique, values []change.Row, lock string) ([]change.Row, error) {
	held, f := make([]change.Row, len(values)), c.byValues(sel.query, u, c.locking(lock))
	var kept shelf
	var found, doubtful []change.Row
	err := c.batches(f, values, func(taken []int) error {
		found = found[:0]
		err := c.scan(ctx, often, sel.columns, func(row change.Row) error {
			found = append(found, kept.keep(row))
			return nil
		})
		if err == nil && !u.match(values, taken, found, held) {
			doubtful = append(doubtful, make([]change.Row, len(values)-len(doubtful))...)
			for _, i := range taken {
				if held[i] == nil {
					doubtful[i] = values[i]
				}
			}
		}
		return err
	})
	if f.most = 1; err != nil {
		return nil, err
	}
	// The database holds more values equal than Fold knows, so it must say itself which found which.
	return held, c.batches(f, doubtful, func(taken []int) error {
		return c.scan(ctx, often, sel.columns, func(row change.Row) error {
			held[taken[0]] = kept.keep(row)
			return nil
		})
	})
}

// match gives the rows that a statement has found to the values that it took, and reports whether all found a taker.
func (u unique) match(values []change.Row, taken []int, found, held []change.Row) bool {
	if len(taken) == 1 && len(found) == 1 {
		held[taken[0]] = found[0]
	}
	if len(taken) == 1 || len(found) == 0 {
		return true
	}
	var value, folded change.Row
	places, claimed, unclaimed := make(map[string]int, len(found)), make([]bool, len(found)), len(found)
	for i, row := range found {
		value = u.of(value[:0], row)
		folded = u.fold(folded[:0], value)
		places[string(folded)] = i
	}
	for _, i := range taken {
		folded = u.fold(folded[:0], values[i])
		if at, ok := places[string(folded)]; ok {
			if held[i] = found[at]; !claimed[at] {
				claimed[at], unclaimed = true, unclaimed-1
			}
		}
	}
	return unclaimed == 0
}
