package sqldb

import (
	"context"
	"fmt"
	"regexp"

	"cdr.example/cdr/replicator/change"
	"cdr.example/cdr/replicator/engine"
	"cdr.example/cdr/replicator/typemap"
)

// scanSpan reads a range of keys in their order, or all of a selection with no key. Yield must copy the bytes that it keeps.
func (c *conn) scanSpan(ctx context.Context, sel *selection, span engine.Span, yield func(change.Row) error) (err error) {
	if sel.shape.KeyLen == 0 {
		return c.scanAll(ctx, sel, yield)
	}
	s := c.begin(sel.query, " WHERE 1 = 1")
	if len(span.After) > 0 {
		err = c.bound(s, sel.key, span.After, ">", ">")
	}
	if len(span.Until) > 0 && err == nil {
		err = c.bound(s, sel.key, span.Until, "<", "<=")
	}
	if err != nil {
		return err
	}
	separator := " ORDER BY "
	for _, i := range sel.key.order {
		s.Add(separator, sel.key.terms[i])
		separator = ", "
	}
	s.Add(fmt.Sprint(" LIMIT ", span.MaxRows))
	return c.scan(ctx, once, sel.columns, yield)
}

// bound adds a comparison with a key in the order of its index. If all columns before the last are equal, last decides.
func (c *conn) bound(s *Statement, u unique, key change.Row, beyond, last string) error {
	whole := c.d.syntax.RowComparisons
	for i := range u.columns {
		whole = whole && !key.Field(i).Null()
	}
	if whole {
		return boundRow(s, u, key, last)
	}
	var err error
	compare := func(i int, operator string) {
		switch field := key.Field(i); {
		case err != nil:
		case field.Null():
			// SQLite allows it in a key, and puts it first.
			s.Add(u.terms[i], map[string]string{"=": " IS NULL", ">": " IS NOT NULL"}[operator])
		default:
			s.Add(u.terms[i], " ", operator, " ")
			err = u.columns[i].bindBound(s, field)
		}
	}
	separator := " AND ("
	for n, i := range u.order {
		s.Add(separator)
		for _, equal := range u.order[:n] {
			compare(equal, "=")
			s.Add(" AND ")
		}
		if separator = " OR "; n == len(u.order)-1 {
			beyond = last
		}
		compare(i, beyond)
	}
	s.Add(")")
	return err
}

func boundRow(s *Statement, u unique, key change.Row, operator string) error {
	separator := " AND ("
	for _, i := range u.order {
		s.Add(separator, u.terms[i])
		separator = ", "
	}
	separator = ") " + operator + " ("
	for _, i := range u.order {
		s.Add(separator)
		if err := u.columns[i].bindBound(s, key.Field(i)); err != nil {
			return err
		}
		separator = ", "
	}
	s.Add(")")
	return nil
}

var plainNumber = regexp.MustCompile(`^-?[0-9]+(\.[0-9]+)?$`)

// bindBound takes any number for a column of numbers: another site's key may be one that it cannot hold.
func (c *Column) bindBound(s *Statement, field change.Field) error {
	text := field.Value()
	if class, payload, stray := typemap.Stray(text); stray && class != typemap.Blob {
		text = payload
	}
	if c.Numeric && plainNumber.Match(text) {
		s.SQL = append(s.SQL, text...)
		return nil
	}
	return c.bind(s, field, false)
}

// readPart reads the rows of an engine.Part.
func (c *conn) readPart(ctx context.Context, sel *selection, part engine.Part) (engine.Chunk, error) {
	chunk := engine.Chunk{Shape: sel.shape}
	if len(part.Key) > 0 {
		held, err := c.find(ctx, sel, sel.key, []change.Row{part.Key}, unlocked)
		if err == nil && held[0] != nil {
			chunk.Rows = held
		}
		return chunk, err
	}
	var kept shelf
	size := 0
	err := c.scanSpan(ctx, sel, engine.Span{After: part.After, MaxRows: part.MaxRows}, func(row change.Row) error {
		if chunk.More = size >= part.MaxBytes; chunk.More {
			return errEnough
		}
		chunk.Rows, size = append(chunk.Rows, kept.keep(row)), size+len(row)
		return nil
	})
	chunk.More = chunk.More || len(chunk.Rows) == part.MaxRows
	return chunk, err
}
