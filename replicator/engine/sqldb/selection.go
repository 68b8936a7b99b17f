package sqldb

import (
	"context"
	"slices"
	"strings"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/replicator/change"
	"cdr.example/cdr/replicator/engine"
	"cdr.example/cdr/replicator/typemap"
)

// selection is some columns of a table. Its rows are Portable, in the table's own types.
type selection struct {
	*Table
	shape   *change.Shape
	columns []*Column
	// query selects them, and has no WHERE yet.
	query string
	// key has no columns if the shape has no key.
	key unique
}

// unique is a unique index. Its values are rows that begin with its columns.
type unique struct {
	columns []*Column
	// terms spells the columns for comparing, and places finds them in the rows of the selection.
	terms  []string
	places []int
	// order lists the columns as the index does.
	order []int
}

// selection takes the named columns in their order, of which the first keyLen are the key.
func (d *Database) selection(t *Table, names []string, keyLen int) (*selection, error) {
	sel := &selection{Table: t, shape: &change.Shape{KeyLen: keyLen, Format: change.Portable}}
	var terms []string
	for i, name := range names {
		c := t.Column(name)
		if c == nil {
			return nil, engine.Mismatch(catalog.CodeColumnUndefined, "add it with the primary's type", "%s in database %s has no column %s", t.Name, d.name, catalog.QuotePart(name))
		}
		sel.columns, sel.shape.Columns, terms = append(sel.columns, c), append(sel.shape.Columns, c.Column), append(terms, c.Codec.Select(d.dialect.Quote(name)))
		if i >= keyLen {
			sel.shape.Columns[i].Collation = ""
		}
	}
	sel.query = "SELECT " + strings.Join(terms, ", ") + " FROM " + t.SQL
	var err error
	if keyLen > 0 {
		sel.key, err = d.unique(sel, names[:keyLen])
	}
	return sel, err
}

// keyed selects a key, which may be empty, and then those of some other columns that it lacks.
func (d *Database) keyed(t *Table, key, others []string) (*selection, error) {
	names := slices.Sorted(slices.Values(key))
	for _, name := range slices.Sorted(slices.Values(others)) {
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	return d.selection(t, names, len(key))
}

// unique finds the index over some of a selection's columns.
func (d *Database) unique(sel *selection, names []string) (u unique, err error) {
	x := sel.UniqueOn(names)
	if x == nil {
		return u, engine.Mismatch(catalog.CodeNoKey, "add it as a primary key or unique index", "%s in database %s lacks the primary's key (%s)", sel.Name, d.name, strings.Join(names, ", "))
	}
	for _, name := range names {
		term := d.dialect.Quote(name)
		if x.Collate != nil {
			term = strings.TrimSpace(term + " " + x.Collate[slices.Index(x.Columns, name)])
		}
		u.columns, u.terms, u.places = append(u.columns, sel.Column(name)), append(u.terms, term), append(u.places, slices.Index(sel.columns, sel.Column(name)))
	}
	for _, name := range x.Columns {
		u.order = append(u.order, slices.Index(names, name))
	}
	return u, nil
}

// otherUniques lists the sets of the selection's columns, besides its key, that no two rows share. Each is sorted.
func (sel *selection) otherUniques() (sets [][]string) {
	for _, x := range sel.Indexes {
		if x.Unique && !x.Partial && len(sel.shape.Indexes(x.Columns)) == len(x.Columns) && !engine.SameColumns(x.Columns, sel.shape.KeyOnly().Names()) {
			sets = append(sets, slices.Sorted(slices.Values(x.Columns)))
		}
	}
	return sets
}

// scanAll reads every row. Yield must copy the bytes that it keeps.
func (c *conn) scanAll(ctx context.Context, sel *selection, yield func(change.Row) error) error {
	c.begin(sel.query)
	return c.scan(ctx, once, sel.columns, yield)
}

// of appends the index's values in a row of the selection.
func (u unique) of(dst, row change.Row) change.Row {
	for _, at := range u.places {
		dst = append(dst, row.Field(at)...)
	}
	return dst
}

// fold appends the one spelling of all values that the index holds equal to one.
func (u unique) fold(dst, value change.Row) change.Row {
	for _, c := range u.columns {
		var field change.Field
		if field, value = value.Cut(); field.Value() == nil || c.disowns(field.Value()) {
			dst = append(dst, field...)
		} else {
			dst = sealed(c.Codec.Fold(dst.Append(nil), field.Value()), len(dst))
		}
	}
	return dst
}

// disowns reports whether a value is a stray that the column cannot hold.
func (c *Column) disowns(value []byte) bool {
	_, _, stray := typemap.Stray(value)
	return stray && !c.Codec.Keeps(value)
}

// bind adds a field that has a value, or is NULL.
func (c *Column) bind(s *Statement, field change.Field, embedded bool) error {
	switch {
	case field.Null() && embedded:
		s.Arg(nil)
	case field.Null():
		s.Add("NULL")
	case c.disowns(field.Value()):
		return &typemap.Unfit{Column: c.Column}
	default:
		return c.Codec.Bind(s, field.Value())
	}
	return nil
}
