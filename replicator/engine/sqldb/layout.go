package sqldb

import (
	"bytes"
	"slices"
	"strings"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/replicator/change"
	"cdr.example/cdr/replicator/engine"
	"cdr.example/cdr/replicator/typemap"
)

// layout says how rows of one shape go into one table. It is not safe for concurrent use.
type layout struct {
	// The selection has the columns of the shape that is sent, and keys only its key.
	*selection
	keys   *selection
	sent   *change.Shape
	fields []field
	// strict lists the key's columns in which the table holds texts equal that the source may tell apart.
	strict []int
	// insert is an INSERT up to its first row, and onKey what follows its last to make it an upsert.
	insert, onKey string
	// wary is set if that upsert could overwrite the wrong row, and demanding if it would
	// judge a row that exists by the defaults of the columns that are not sent.
	wary, demanding bool
}

type field struct {
	*Column
	// conversion is nil for a generated column, which is never written.
	conversion *typemap.Conversion
	// spelled is set unless values are binary. They may then be strays, even from PostgreSQL: a repair names this table's rows in its source's terms.
	spelled bool
	// alike is set if the column holds whatever the source's does.
	alike bool
}

func (d *Database) layOut(t *Table, sent *change.Shape) (l *layout, err error) {
	l = &layout{sent: sent}
	if l.selection, err = d.selection(t, sent.Names(), sent.KeyLen); err != nil {
		return nil, d.withType(t, sent, err)
	}
	if l.keys, err = d.selection(t, sent.KeyOnly().Names(), sent.KeyLen); err != nil {
		return nil, err
	}
	for i, from := range sent.Columns {
		f := field{Column: l.columns[i], spelled: sent.Format != change.PostgresBinary}
		f.alike = d.syntax.Embedded && sent.Format == change.Portable && from.Type == f.Type && from.Modifier == f.Modifier
		if f.Generated && i < sent.KeyLen {
			return nil, engine.Mismatch(catalog.CodeMismatch, "define it as the primary does", "key column %s of %s in database %s is generated", catalog.QuotePart(f.Name), t.Name, d.name)
		} else if !f.Generated {
			if f.conversion, err = typemap.NewConversion(from, sent.Format, f.Column.Column); err != nil {
				return nil, engine.Mismatch(catalog.CodeMismatch, "give it a type that can hold the primary's values", "column %s of %s in database %s: %v", catalog.QuotePart(f.Name), t.Name, d.name, err)
			}
			f.conversion.Key = i < sent.KeyLen
		}
		if l.fields = append(l.fields, f); i < sent.KeyLen && f.Collation != "" && f.Collation != from.Collation {
			l.strict = append(l.strict, i)
		}
	}
	d.spellWrites(l)
	return l, nil
}

// withType has the failure for an absent column say how to add it.
func (d *Database) withType(t *Table, sent *change.Shape, err error) error {
	at := slices.IndexFunc(sent.Columns, func(c change.Column) bool { return t.Column(c.Name) == nil })
	if at < 0 {
		return err
	}
	declared, unmapped := d.dialect.Declare(sent.Columns[at], Place{})
	if unmapped != nil {
		return err
	}
	return engine.Mismatch(catalog.CodeColumnUndefined, "run "+d.addition(t, sent.Columns[at].Name, declared)+" or, if it was renamed at the primary, rename it too", "%v", err)
}

func (d *Database) addition(t *Table, column, declared string) string {
	return strings.TrimSpace("ALTER TABLE " + t.SQL + " ADD COLUMN " + d.dialect.Quote(column) + " " + declared)
}

func (d *Database) spellWrites(l *layout) {
	var names, assigned []string
	for i, f := range l.fields {
		if f.Generated {
			continue
		}
		names = append(names, d.dialect.Quote(f.Name))
		// Where any unique value finds a row, setting the key makes the wrong row clash with the right one.
		if respelled := f.Collation != "" || f.Type == typemap.Any; i >= l.sent.KeyLen || respelled || d.syntax.AnyUnique {
			assigned = append(assigned, d.dialect.Quote(f.Name))
		}
	}
	if len(assigned) == 0 {
		assigned = names
	}
	l.insert = "INSERT" + l.Resolution + " INTO " + l.SQL + " (" + strings.Join(names, ", ") + ") VALUES "
	if l.sent.KeyLen > 0 {
		l.onKey = " " + strings.TrimSpace(d.syntax.OnKey(l.key.terms, assigned))
	}
	l.demanding = slices.ContainsFunc(l.unsent(), (*Column).needsValue)
	key := l.UniqueOn(l.sent.KeyOnly().Names())
	l.wary = len(l.strict) > 0 || d.syntax.AnyUnique && slices.ContainsFunc(l.Indexes, func(x Index) bool { return x.Unique && key != nil && x.Name != key.Name })
}

// unsent lists the columns that the source does not send, and that are not generated.
func (l *layout) unsent() (own []*Column) {
	for i := range l.Columns {
		if c := &l.Columns[i]; !c.Generated && !slices.Contains(l.columns, c) {
			own = append(own, c)
		}
	}
	return own
}

func (c *Column) needsValue() bool { return c.NotNull && !c.HasDefault && !c.Generated }

// append appends a value of the source's in the column's own type.
func (f field) append(dst, value []byte) ([]byte, error) {
	if _, _, stray := typemap.Stray(value); f.alike || stray && f.spelled && f.Codec.Keeps(value) {
		return append(dst, value...), nil
	}
	out, err := f.conversion.Append(dst, value)
	if _, _, stray := typemap.Stray(out[len(dst):]); stray && err == nil {
		return f.conversion.Carry(dst, value), nil // text may only look like one
	}
	return out, err
}

// convert appends a row, or a key, in the table's own types. The error is a *typemap.Unfit.
func (l *layout) convert(dst, row change.Row) (change.Row, error) {
	return l.translate(dst, row, field.append)
}

// carry is convert for reading: a value that does not fit becomes a stray.
func (l *layout) carry(dst, row change.Row) change.Row {
	dst, _ = l.translate(dst, row, func(f field, dst, value []byte) ([]byte, error) {
		if out, err := f.append(dst, value); err == nil {
			return out, nil
		}
		return f.conversion.Carry(dst, value), nil
	})
	return dst
}

func (l *layout) translate(dst, row change.Row, value func(f field, dst, value []byte) ([]byte, error)) (change.Row, error) {
	for i := 0; len(row) > 0; i++ {
		var sent change.Field
		switch sent, row = row.Cut(); {
		case l.fields[i].Generated:
			dst = dst.AppendNull()
		case sent.Value() == nil:
			dst = append(dst, sent...)
		default:
			out, err := value(l.fields[i], dst.Append(nil), sent.Value())
			if err != nil {
				return dst, err
			}
			dst = sealed(out, len(dst))
		}
	}
	return dst, nil
}

// rows converts rows that are to be stored.
func (l *layout) rows(sent []change.Row) (own []change.Row, err error) {
	var kept shelf
	var row change.Row
	own = make([]change.Row, len(sent))
	for i := 0; i < len(sent) && err == nil; i++ {
		row, err = l.convert(row[:0], sent[i])
		own[i] = kept.keep(row)
	}
	return own, err
}

// identities converts what tells rows apart. One that no row here can have becomes nil.
func (l *layout) identities(sent []change.Row) []change.Row {
	var kept shelf
	var row change.Row
	own := make([]change.Row, len(sent))
	for i := range sent {
		var err error
		if row, err = l.convert(row[:0], l.sent.Identity(sent[i])); err == nil {
			own[i] = kept.keep(row)
		}
	}
	return own
}

// namesake reports whether a row that the table has found by a key is, to the source, another row.
func (l *layout) namesake(key, held change.Row) bool {
	return held != nil && slices.ContainsFunc(l.strict, func(i int) bool {
		a, b := key.Field(i).Value(), held.Field(i).Value()
		if l.fields[i].Type == typemap.Char {
			a, b = bytes.TrimRight(a, " "), bytes.TrimRight(b, " ")
		}
		return !bytes.Equal(a, b)
	})
}
