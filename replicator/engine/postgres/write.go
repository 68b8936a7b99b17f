package postgres

import (
	"context"
	"fmt"
	"strconv"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/replicator/change"
)

const (
	// copyRows is the number of inserts from which COPY pays for its own round trip.
	copyRows = 500
	// valuesRows is the number of rows of a statement that takes many, value by
	// value, unless that would pass maxParams.
	valuesRows = 64
	maxParams  = 8000
	// arrayBytes bounds the rows of a statement that takes arrays.
	arrayBytes = 1 << 20
)

// targetTable is a table as one connection writes it.
type targetTable struct {
	*relation
	// fingerprint changes when the table is altered.
	fingerprint int64
	// written is set once the open transaction has written it.
	written bool
	writers []*writer
	// deferred holds a query for each deferrable constraint, and suspects the rows
	// written that are not yet known to keep them.
	deferred []deferredCheck
	suspects []place
	sifted   int
}

// writer holds the prepared statements of one layout.
type writer struct {
	*layout
	slots      map[change.StepKind][]slot
	statements map[form]string
}

// form is a kind of step for a number of rows, or asArrays.
type form struct {
	kind change.StepKind
	rows int
}

func (t *target) writerOf(ctx context.Context, name catalog.Table, shape *change.Shape) (*targetTable, *writer, error) {
	table, err := t.table(ctx, name)
	if err != nil {
		return nil, nil, err
	}
	for _, w := range table.writers {
		if w.shape.Equal(shape) {
			return table, w, nil
		}
	}
	l, err := t.layOut(table.relation, shape)
	if err != nil {
		return nil, nil, err
	}
	w := &writer{layout: l, slots: map[change.StepKind][]slot{}, statements: map[form]string{}}
	table.writers = append(table.writers, w)
	return table, w, nil
}

func (t *target) write(ctx context.Context, table *targetTable, w *writer, step change.Step) (missing []int, err error) {
	switch {
	case step.Kind == change.StepTruncate:
		return nil, t.run(ctx, table.truncate(step.Condition), params{}, queued{table: table.relation})
	case step.Kind == change.StepInsert && w.copies && len(step.Rows) >= copyRows && len(w.fields) > 0 && len(table.deferred) == 0:
		return nil, t.copyIn(ctx, w, step.Rows)
	case step.Kind == change.StepDelete && w.lookup == nil:
		return nil, t.withHashJoin(ctx, func() error { return t.send(ctx, table, w, step.Kind, step.Rows, nil) })
	case step.Kind == change.StepUpsert && w.rewrites:
		// The move rewrites the rows that exist, which leaves the upsert the rest.
		if _, err := t.write(ctx, table, w, inPlace(step)); err != nil {
			return nil, err
		}
	case step.Kind == change.StepPatch && w.rewrites:
		return t.write(ctx, table, w, inPlace(step))
	case step.Kind == change.StepPatch || step.Kind == change.StepMove:
		return t.patch(ctx, table, w, step)
	}
	return nil, t.send(ctx, table, w, step.Kind, step.Rows, nil)
}

// inPlace returns the move of a step's rows to the keys that they have.
func inPlace(step change.Step) change.Step {
	step.Kind, step.From = change.StepMove, nil
	for _, row := range step.Rows {
		step.From = append(step.From, step.Shape.Identity(row))
	}
	return step
}

func (t *target) patch(ctx context.Context, table *targetTable, w *writer, step change.Step) (missing []int, err error) {
	found := make([]bool, len(step.Rows))
	if err = t.send(ctx, table, w, step.Kind, widen(step), found); err == nil {
		err = t.flush(ctx)
	}
	for i := range found {
		if !found[i] {
			missing = append(missing, i)
		}
	}
	return missing, err
}

// send queues the statements that write rows. If found is not nil, their results fill it in.
func (t *target) send(ctx context.Context, table *targetTable, w *writer, kind change.StepKind, rows []change.Row, found []bool) (err error) {
	if w.slots[kind] == nil {
		w.slots[kind] = w.layout.slots(kind)
	}
	slots, watched := w.slots[kind], len(table.deferred) > 0
	for done := 0; done < len(rows) && err == nil; {
		count, f := w.cut(kind, rows[done:])
		if w.statements[f] == "" {
			query, types := rowsQuery(slots, f.rows, found != nil)
			if w.statements[f], err = t.prepare(ctx, w.statement(kind, query, watched), types, table.relation); err != nil {
				return err
			}
		}
		bind, q := bindValues, queued{table: table.relation}
		if f.rows == asArrays {
			bind = bindArrays
		}
		if first := done; watched || found != nil {
			q.row = func(values [][]byte) {
				if watched && values[0] != nil {
					table.suspects = append(table.suspects, place{string(values[0]), string(values[1])})
				}
				if found != nil && values[2] != nil {
					n, _ := strconv.Atoi(string(values[2])) // an int8 of our own
					found[first+n-1] = true
				}
			}
		}
		err = t.execute(ctx, w.statements[f], bind(slots, rows[done:done+count]), q)
		done += count
	}
	return err
}

// cut says how many rows the next statement takes, and in which form.
func (w *writer) cut(kind change.StepKind, rows []change.Row) (int, form) {
	count, size := 0, 0
	for ; count < len(rows) && size < arrayBytes; count++ {
		size += len(rows[count])
	}
	if w.arrays && count > 1 {
		return count, form{kind, asArrays}
	}
	for _, many := range []int{valuesRows, valuesRows / 8} {
		if count >= many && many*len(w.slots[kind]) <= maxParams {
			return many, form{kind, many}
		}
	}
	return 1, form{kind, 1}
}

func (t *target) copyIn(ctx context.Context, w *writer, rows []change.Row) error {
	if err := t.dispatch(ctx); err != nil {
		return err
	}
	return t.launch(func() error {
		_, err := t.conn.CopyFrom(ctx, newCopyData(rows, len(w.fields)), fmt.Sprintf("COPY %s (%s) FROM STDIN (FORMAT binary)", sqlName(w.name), w.names()))
		if err != nil {
			return statementError{err, w.relation}
		}
		return nil
	})
}

// withHashJoin lets statements match many rows in one scan of a table that has no index to find them by.
func (t *target) withHashJoin(ctx context.Context, send func() error) error {
	err := t.run(ctx, "SET LOCAL enable_hashjoin = on", params{}, queued{})
	if err == nil {
		err = t.flush(ctx)
	}
	if err == nil {
		err = send()
	}
	if err == nil {
		err = t.run(ctx, "SET LOCAL enable_hashjoin = off", params{}, queued{})
	}
	return err
}
