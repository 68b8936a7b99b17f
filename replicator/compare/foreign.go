package compare

import (
	"context"
	"slices"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/replicator/change"
	"cdr.example/cdr/replicator/engine"
	"cdr.example/cdr/replicator/typemap"
)

// foreign is a target's table in the types of its source, for two sites of which one has types that are not PostgreSQL's.
// So keys, rounds and repairs are in the source's terms, as its changes are.
type foreign struct {
	engine.Inspection
	outline engine.Outline
	// in gives the source's values in the table's types, and out the reverse.
	in, out *typemap.Translation
	row     change.Row
}

func newForeign(table engine.Inspection, sent *change.Shape) (f *foreign, err error) {
	f = &foreign{Inspection: table, outline: table.Outline()}
	own, shown := f.outline.Shape, *sent
	// A row with no key is found again by all its values, so its strays must stay as they are.
	if sent.KeyLen == 0 {
		shown.Format = change.Portable
	}
	if f.in, err = typemap.NewTranslation(sent, own); err == nil {
		f.out, err = typemap.NewTranslation(own, &shown)
	}
	if err != nil {
		return nil, catalog.Errorf(catalog.CodeMismatch, "the tables cannot be compared in %v: give both sides types that map to each other", err)
	}
	// The bounds of a range must be values of the table.
	if f.outline.Shape = sent; !slices.EqualFunc(sent.KeyOnly().Columns, own.KeyOnly().Columns, typemap.Widens) {
		f.outline.Order = nil
	}
	return f, nil
}

func (f *foreign) Outline() engine.Outline { return f.outline }

func (f *foreign) Scan(ctx context.Context, span engine.Span, yield func(change.Row)) error {
	span.After, span.Until = f.in.Carry(nil, span.After), f.in.Carry(nil, span.Until)
	return f.Inspection.Scan(ctx, span, func(row change.Row) {
		f.row = f.out.Carry(f.row[:0], row)
		yield(f.row)
	})
}

func (f *foreign) Find(ctx context.Context, columns []string, values []change.Row, yield func(engine.Found)) error {
	in, err := typemap.NewTranslation(narrowed(f.out.To, columns), narrowed(f.in.To, columns))
	if err != nil {
		return err
	}
	own := make([]change.Row, len(values))
	for i, row := range values {
		own[i] = in.Carry(nil, row)
	}
	return f.Inspection.Find(ctx, columns, own, func(found engine.Found) {
		if found.Row != nil {
			f.row = f.out.Carry(f.row[:0], found.Row)
			found.Row = f.row
		}
		yield(found)
	})
}

// narrowed returns the shape of the values of a key or of other unique columns.
func narrowed(shape *change.Shape, columns []string) *change.Shape {
	if slices.Equal(columns, shape.KeyOnly().Names()) {
		return shape.KeyOnly()
	}
	some, names := &change.Shape{Format: shape.Format}, shape.Names()
	for _, name := range columns {
		some.Columns = append(some.Columns, shape.Columns[slices.Index(names, name)])
	}
	return some
}
