package postgres

import (
	"fmt"
	"slices"
	"strings"

	"github.com/lib/pq"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/replicator/change"
	"cdr.example/cdr/replicator/engine"
)

// layout says how rows of one shape go into one table.
type layout struct {
	*relation
	shape *change.Shape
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

// mismatch is a structural failure.
func mismatch(code catalog.Code, fix, format string, args ...any) error {
	return &engine.Failure{Class: engine.Structural, Err: catalog.Errorf(code, format, args...), Fix: fix}
}

func (d *database) layOut(r *relation, shape *change.Shape) (*layout, error) {
	binary := shape.Format == change.PostgresBinary
	l := &layout{relation: r, shape: shape, arrays: binary, copies: binary}
	var names []string
	for i, sent := range shape.Columns {
		f := field{column: r.column(sent.Name)}
		if f.column == nil {
			return nil, mismatch(catalog.CodeColumnUndefined, "add it, with the primary's type", "%s in database %s has no column %s", r.name, d.Name, catalog.QuotePart(sent.Name))
		}
		var fits bool
		if f.carrier, f.carrierArray, fits = carrier(sent, f.pgType); !fits && f.generated == "" {
			return nil, mismatch(catalog.CodeMismatch, "give it the primary's type", "column %s of %s in database %s is %s, which cannot hold every value of the primary's (%s) unchanged",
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
		return nil, mismatch(catalog.CodeNoKey, "add it as a primary key or unique index", "%s in database %s lacks the primary's key (%s)", r.name, d.Name, strings.Join(names[:shape.KeyLen], ", "))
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

// In statements, the table is t, and the rows to write are v. Field i of a row
// is v.fi, and field i of the key that it had before is v.oi.

// each joins what term returns for the first n fields, apart from generated ones.
func (l *layout) each(n int, separator string, term func(i int, name string) string) string {
	var terms []string
	for i, f := range l.fields[:n] {
		if f.generated != "" {
			continue
		}
		if text := term(i, pq.QuoteIdentifier(f.name)); text != "" {
			terms = append(terms, text)
		}
	}
	return strings.Join(terms, separator)
}

func (l *layout) all(term func(i int, name string) string) string {
	return l.each(len(l.fields), ", ", term)
}

func (l *layout) names() string { return l.all(func(_ int, name string) string { return name }) }

// found is the condition that joins t to the fields of v that have a prefix.
func (l *layout) found(prefix string) string {
	if l.lookup == nil {
		return "true"
	}
	var left, right []string
	for _, name := range l.lookup.columns {
		at := slices.IndexFunc(l.fields, func(f field) bool { return f.name == name })
		left, right = append(left, "t."+pq.QuoteIdentifier(name)), append(right, fmt.Sprintf("v.%s%d", prefix, at))
	}
	return l.lookup.equal(left, right)
}

// value is field i's new value. With partial rows, v.kept has a byte for each field.
func (l *layout) value(i int, name string, partial bool) string {
	if partial && i >= l.shape.KeyLen {
		return fmt.Sprintf("CASE get_byte(v.kept, %d) WHEN 1 THEN t.%s ELSE v.f%[1]d END", i, name)
	}
	return fmt.Sprintf("v.f%d", i)
}

// assignments sets a key only if equal keys can be spelled differently.
func (l *layout) assignments(partial bool) string {
	return l.all(func(i int, name string) string {
		if f := l.fields[i]; f.always || i < l.shape.KeyLen && slices.Contains([]string{"int2", "int4", "int8", "uuid"}, f.base) {
			return ""
		}
		return name + " = " + l.value(i, name, partial)
	})
}

// written is what the writes return, for the check of deferred constraints.
const written = "t.tableoid, t.ctid"

func (l *layout) insert() string {
	values := l.all(func(i int, name string) string { return l.value(i, name, false) })
	if values == "" {
		return "INSERT INTO " + sqlName(l.name) + " AS t SELECT FROM v"
	}
	return fmt.Sprintf("INSERT INTO %s AS t (%s) OVERRIDING SYSTEM VALUE SELECT %s FROM v", sqlName(l.name), l.names(), values)
}

// statement returns the SQL of a step, given that of its rows. A patch or move
// returns the number of each row that it found; any write but a delete, if
// watched, returns where its rows went.
func (l *layout) statement(kind change.StepKind, rows string, watched bool) string {
	with, absent := "WITH v AS NOT MATERIALIZED ("+rows+")", fmt.Sprintf("NOT EXISTS (SELECT FROM %s t WHERE %s)", l.only(), l.found("f"))
	returning := ""
	if watched {
		returning = " RETURNING " + written
	}
	switch {
	case kind == change.StepDelete && l.shape.KeyLen == 0:
		return with + l.deleteTwins()
	case kind == change.StepDelete:
		return fmt.Sprintf("%s DELETE FROM %s t USING v WHERE %s", with, l.only(), l.found("f"))
	case kind == change.StepInsert:
		return with + " " + l.insert() + returning
	case kind == change.StepMove:
		return with + l.move()
	case kind == change.StepPatch:
		return fmt.Sprintf("%s UPDATE %s t SET %s FROM v WHERE %s RETURNING %s, v.n", with, l.only(), l.assignments(true), l.found("f"), written)
	case l.rewrites || l.assignments(false) == "":
		return fmt.Sprintf("%s %s WHERE %s%s", with, l.insert(), absent, returning)
	}
	update := fmt.Sprintf("UPDATE %s t SET %s FROM v WHERE %s", l.only(), l.assignments(false), l.found("f"))
	if watched {
		return fmt.Sprintf("%s, u AS (%s%s), i AS (%s WHERE %s%[3]s) TABLE u UNION ALL TABLE i", with, update, returning, l.insert(), absent)
	}
	// $1 is the number of rows. As a rule all are found, and none is looked up twice.
	return fmt.Sprintf("%s, u AS (%s RETURNING 1) %s WHERE (SELECT count(*) FROM u) < $1 AND %s", with, update, l.insert(), absent)
}

// move deletes and inserts, since UPDATE cannot set every identity column.
func (l *layout) move() string {
	names := l.names()
	values := l.all(func(i int, name string) string { return l.value(i, name, true) + fmt.Sprintf(" AS c%d", i) })
	moved := l.all(func(i int, _ string) string { return fmt.Sprintf("c%d", i) })
	for i, own := range l.own {
		own = pq.QuoteIdentifier(own)
		names, values, moved = names+", "+own, fmt.Sprintf("%s, t.%s AS own%d", values, own, i), fmt.Sprintf("%s, own%d", moved, i)
	}
	return fmt.Sprintf(`, d AS (DELETE FROM %s t USING v WHERE %s RETURNING v.n, %s),
		i AS (INSERT INTO %s AS t (%s) OVERRIDING SYSTEM VALUE SELECT %s FROM d RETURNING %s)
		SELECT *, NULL FROM i UNION ALL SELECT NULL, NULL, n FROM d`, l.only(), l.found("o"), values, sqlName(l.name), names, moved, written)
}

// deleteTwins deletes as many rows of each image as v has. Rows are compared as
// text, which every type has, and which tells 1.0 from 1.00.
func (l *layout) deleteTwins() string {
	sent := l.all(func(i int, _ string) string { return fmt.Sprintf("v.f%d::%s", i, l.fields[i].declared) })
	held := l.all(func(_ int, name string) string { return "t." + name })
	return fmt.Sprintf(`, wanted AS (
			SELECT DISTINCT ON (image) *, count(*) OVER (PARTITION BY image) AS copies FROM (SELECT *, ROW(%s)::text COLLATE "C" AS image FROM v) v
		), twins AS (
			SELECT t.tableoid AS relation, t.ctid AS place, v.copies, row_number() OVER (PARTITION BY v.image) AS nth
			FROM %s t JOIN wanted v ON ROW(%s)::text COLLATE "C" = v.image AND %s
		)
		DELETE FROM %[2]s t USING twins WHERE twins.nth <= twins.copies AND t.tableoid = twins.relation AND t.ctid = twins.place`, sent, l.only(), held, l.found("f"))
}

// truncate returns the SQL of a StepTruncate. Only DELETE can empty a table that others refer to.
func (r *relation) truncate(condition string) string {
	switch {
	case condition != "":
		return "DELETE FROM " + r.only() + " WHERE " + condition
	case r.referenced:
		return "DELETE FROM " + r.only()
	}
	return "TRUNCATE " + r.only()
}
