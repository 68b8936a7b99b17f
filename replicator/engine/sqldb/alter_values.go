package sqldb

import (
	"context"
	"slices"

	"cdr.example/cdr/replicator/change"
	"cdr.example/cdr/replicator/engine"
	"cdr.example/cdr/replicator/schema"
)

// judgeValues finds out whether the rows need more of a refresh than the source knows.
func (a *alterer) judgeValues(ctx context.Context) error {
	t, err := a.d.dialect.Table(ctx, a.q, a.Table, 0)
	if err != nil {
		return err
	}
	if len(a.Removed) > 0 {
		a.refresh(schema.Match) // only the source can tell which rows those partitions had
	}
	for _, c := range a.After {
		if a.outcome.Refresh != 0 || a.Before.Numbered(c.Number) != nil || c.Generated || c.Fill == nil && a.Written {
			continue
		}
		if filled, err := a.filled(ctx, t, c); err != nil {
			return err
		} else if !filled {
			a.refresh(schema.Mend)
		}
	}
	// Old values and new ones may clash while both are there.
	clashing := slices.ContainsFunc(t.Indexes, func(x Index) bool {
		return x.Unique && !engine.SameColumns(x.Columns, a.Key) && slices.ContainsFunc(x.Columns, a.IsStale)
	})
	if a.outcome.Refresh != 0 && clashing {
		a.refresh(schema.Replace)
	} else if a.outcome.Refresh != 0 && len(a.Key) == 0 {
		a.refresh(schema.Match)
	}
	return nil
}

// filled reports whether all rows have, in a new column, the value that the source's older rows do.
func (a *alterer) filled(ctx context.Context, t *Table, c schema.Column) (bool, error) {
	l, err := a.d.layOut(t, &change.Shape{Columns: []change.Column{columnOf(c)}, Format: change.Text})
	if err != nil {
		return false, err
	}
	fill := change.Row(nil).AppendNull()
	if c.Fill != nil {
		fill, err = l.convert(nil, change.Row(nil).Append([]byte(c.Fill.Text)))
	}
	s := a.begin("SELECT 1 FROM ", t.SQL, " WHERE CASE WHEN ")
	if err == nil {
		err = a.same(s, l.selection, fill)
	}
	if s.Add(" THEN 0 ELSE 1 END = 1 LIMIT 1"); err != nil {
		return false, nil //nolint:nilerr // the refresh reports a value that does not fit
	}
	others, err := List[int](ctx, a.q, string(s.SQL), s.Args...)
	return len(others) == 0, err
}
