package sqldb

import (
	"context"
	"errors"

	"github.com/cockroachdb/apd/v3"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/replicator/change"
	"cdr.example/cdr/replicator/engine"
	"cdr.example/cdr/replicator/typemap"
)

// add carries out a StepAdd. The sums are made here: SQLite would make them in floating
// point, and MySQL would refuse a negative difference of unsigned numbers.
func (c *conn) add(ctx context.Context, l *layout, to engine.Destination, step change.Step) error {
	held, err := c.seek(ctx, l, l.selection, l.identities(step.Rows), forUpdate)
	if err != nil {
		return err
	}
	rows, takers := gather(l.shape, held)
	for _, at := range step.Columns {
		a, err := newAdder(l, at)
		if err != nil {
			return engine.Mismatch(catalog.CodeMismatch, "give it the primary's type", "DELTA column %s of %s in database %s: %v", catalog.QuotePart(l.columns[at].Name), l.Name, c.d.name, err)
		}
		for i := range rows {
			if rows[i], err = a.add(rows[i], step, takers[i]); err != nil {
				return err
			}
		}
	}
	return c.overwrite(ctx, l, to, rows)
}

// gather lists each row once, with the places at which it is held.
func gather(shape *change.Shape, held []change.Row) (rows []change.Row, places [][]int) {
	numbers := make(map[string]int, len(held))
	for i, row := range held {
		if row == nil {
			continue
		}
		n, seen := numbers[string(shape.Identity(row))]
		if !seen {
			n, rows, places = len(rows), append(rows, row), append(places, nil)
			numbers[string(shape.Identity(row))] = n
		}
		places[n] = append(places[n], i)
	}
	return rows, places
}

// adder adds up one column, exactly.
type adder struct {
	at     int
	column change.Column
	// sent and held give the source's and the table's values as numbers, and store gives one back.
	sent, held, store *typemap.Conversion
	text              []byte
}

func newAdder(l *layout, at int) (*adder, error) {
	a, number := &adder{at: at, column: l.columns[at].Column}, typemap.Plain(typemap.Numeric)
	number.Name = a.column.Name
	var errs [3]error
	a.sent, errs[0] = typemap.NewConversion(l.sent.Columns[at], l.sent.Format, number)
	a.held, errs[1] = typemap.NewConversion(a.column, change.Portable, number)
	a.store, errs[2] = typemap.NewConversion(number, change.Portable, a.column)
	return a, errors.Join(errs[:]...)
}

// add returns a row with some of a step's differences added. As in SQL, a sum leaves out those
// with a NULL, and the result is NULL if the row has that or no difference is left.
func (a *adder) add(row change.Row, step change.Step, differences []int) (change.Row, error) {
	own := row.Field(a.at)
	if own.Null() {
		return row, nil
	}
	var sum apd.Decimal
	err, counted := a.count(&sum, a.held, own, apd.BaseContext.Add), false
	for _, i := range differences {
		if after, before := step.Rows[i].Field(a.at), step.From[i].Field(a.at); err == nil && after.Value() != nil && before.Value() != nil {
			if err, counted = a.count(&sum, a.sent, after, apd.BaseContext.Add), true; err == nil {
				err = a.count(&sum, a.sent, before, apd.BaseContext.Sub)
			}
		}
	}
	head := row.Prefix(a.at)
	out := append(make(change.Row, 0, len(row)+8), head...)
	if !counted {
		out = out.AppendNull()
	} else if err == nil {
		a.text = sum.Append(a.text[:0], 'f')
		out, err = a.store.Append(out.Append(nil), a.text)
		out = sealed(out, len(head))
	}
	return append(out, row[len(head)+len(own):]...), err
}

func (a *adder) count(sum *apd.Decimal, from *typemap.Conversion, field change.Field, operation func(d, x, y *apd.Decimal) (apd.Condition, error)) (err error) {
	var term apd.Decimal
	if a.text, err = from.Append(a.text[:0], field.Value()); err == nil {
		_, _, err = term.SetString(string(a.text))
	}
	if err == nil {
		_, err = operation(sum, sum, &term)
	}
	if err != nil {
		return &typemap.Unfit{Column: a.column}
	}
	return nil
}
