package postgres

import (
	"slices"
	"strings"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/replicator/change"
	"cdr.example/cdr/replicator/engine"
	"cdr.example/cdr/replicator/typemap"
)

// layout says how rows of one shape go into one table.
type layout struct {
	*relation
	// sent is the shape in which they come, and shape that in which they are written. Foreign is nil if those are one.
	sent, shape *change.Shape
	foreign     *typemap.Translation
	// fields has an element for each column of the shape.
	fields []field
	// own names the table's columns that the shape lacks and that are not generated.
	own []string
	// lookup is the index that finds rows. Without a key it is any that helps, or nil.
	lookup *index
	// arrays is set if each field can travel as one array; copies if rows can go
	// into COPY as they are.
	arrays, copies bool
	// rewrites is set if UPDATE cannot set every field, so rows are deleted and inserted.
	rewrites bool
}

type field struct {
	*column
	// carrier is the type that the values come in, and carrierArray its array.
	carrier, carrierArray uint32
}

func (d *database) lacksColumn(r *relation, sent change.Column) error {
	return engine.Mismatch(catalog.CodeColumnUndefined, "add it with the primary's type or, if it was renamed there, rename it too", "%s in database %s has no column %s", r.name, d.Name, catalog.QuotePart(sent.Name))
}

func (d *database) layOut(r *relation, shape *change.Shape) (l *layout, err error) {
	binary := shape.Format == change.PostgresBinary
	if l = (&layout{relation: r, sent: shape, arrays: binary, copies: binary}); shape.Format == change.Portable {
		if l.foreign, err = d.translation(r, shape); err != nil {
			return nil, err
		}
		shape = l.foreign.To
	}
	l.shape = shape
	var names []string
	for i, sent := range shape.Columns {
		f := field{column: r.column(sent.Name)}
		if f.column == nil {
			return nil, d.lacksColumn(r, sent)
		}
		var fits bool
		if f.carrier, f.carrierArray, fits = carrier(sent, f.pgType); !fits && f.generated == "" {
			return nil, engine.Mismatch(catalog.CodeMismatch, "give it the primary's type", "column %s of %s in database %s is %s, which cannot hold every value of the primary's (%s) unchanged",
				catalog.QuotePart(f.name), r.name, d.Name, f.declared, sent.Type)
		}
		if f.generated == "" {
			l.arrays = l.arrays && f.carrierArray != 0
		}
		l.copies = l.copies && f.generated == "" && f.carrier == f.oid
		l.rewrites = l.rewrites || f.always && i >= shape.KeyLen
		l.fields, names = append(l.fields, f), append(names, f.name)
	}
	for _, c := range r.columns {
		if c.generated == "" && !slices.Contains(names, c.name) {
			l.own = append(l.own, c.name)
		}
	}
	if shape.KeyLen == 0 {
		l.lookup = r.anyLookup(names)
	} else if l.lookup = r.uniqueOn(names[:shape.KeyLen]); l.lookup == nil {
		return nil, engine.Mismatch(catalog.CodeNoKey, "add it as a primary key or unique index", "%s in database %s lacks the primary's key (%s)", r.name, d.Name, strings.Join(names[:shape.KeyLen], ", "))
	}
	return l, nil
}

// anyLookup returns an index over columns that are sent and never NULL, or nil.
func (r *relation) anyLookup(sent []string) *index {
	for i, x := range r.indexes {
		if !slices.ContainsFunc(x.columns, func(name string) bool {
			c := r.column(name)
			return !c.notNull || c.generated != "" || !slices.Contains(sent, name)
		}) {
			return &r.indexes[i]
		}
	}
	return nil
}
