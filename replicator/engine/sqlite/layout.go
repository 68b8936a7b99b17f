package sqlite

import (
	"fmt"
	"slices"
	"strings"

	"cdr.example/cdr/replicator/change"
	"cdr.example/cdr/replicator/typemap"
)

// layout says how a table's triggers write its entries. It is stored for as long as any of those is.
type layout struct {
	id    int64
	Table string
	// Image lists the columns by which a row is logged: the Shown ones of its shape, and then a
	// hidden rowid and the generated ones that claims need.
	Image         []codec
	Shown, KeyLen int
	// Width is the number of the table's columns.
	Width int
	// Whole is set if old rows are logged whole, and Numbered if it is logged which rowids SQLite gives out.
	Whole, Numbered bool
	// Tangled is set if the delete of a row that is replaced may cascade to the row that replaces it.
	Tangled bool
	// Locator holds the terms by which the table finds one row.
	Locator []located
	Claims  []claim
	// Rekeys lists the names by which an UPDATE can set a column of the Locator.
	Rekeys []string
}

// located is a quoted column, and what follows it in a comparison.
type located struct{ Column, Collate string }

// claim is a unique index, or the rowid. REPLACE removes the rows that a write would clash with in one, and fires no trigger for them.
type claim struct {
	// Columns holds the places in the image of those that decide a clash, and Proposed their values before a write.
	Columns  []int
	Proposed []string
	// Clash is the condition on the table's rows.
	Clash string
}

// options is what the streams ask of a table.
type options struct{ whole, shared bool }

func newLayout(t *definition, o options) *layout {
	table := t.table()
	shape := table.Shape(table.Key())
	l := &layout{Table: t.name, Shown: len(shape.Columns), KeyLen: shape.KeyLen, Width: len(t.columns), Whole: o.whole || shape.KeyLen == 0}
	l.Tangled = l.KeyLen > 0 && t.ddl.has("DELETE", "CASCADE") && t.ddl.body().mentions(t.name)
	for _, c := range shape.Columns {
		l.place(t, c.Name)
	}
	if rowID := t.rowID(); rowID != "" {
		l.Numbered, l.Locator, l.Rekeys = o.shared && t.alias() != "", []located{{Column: quote(rowID)}}, slices.Clone(rowIDNames)
		l.Claims = []claim{{Columns: []int{l.place(t, rowID)}, Proposed: []string{"NEW." + quote(rowID)}, Clash: quote(rowID) + " = NEW." + quote(rowID)}}
	} else {
		for _, term := range t.indexes[0].terms {
			l.Locator = append(l.Locator, located{quote(term.column), " COLLATE " + quote(term.collation)})
		}
	}
	l.Rekeys = append(l.Rekeys, table.Key()...)
	for _, x := range t.indexes {
		if x.unique {
			l.Claims = append(l.Claims, l.claimOf(t, x))
		}
	}
	return l
}

// place returns that of a column in the image, to which it adds one that is not there.
func (l *layout) place(t *definition, name string) int {
	if at := slices.IndexFunc(l.Image, func(c codec) bool { return c.Name == name }); at >= 0 {
		return at
	}
	values := codec{Column: change.Column{Name: name, Type: typemap.Int8}}
	if at := slices.IndexFunc(t.columns, func(c column) bool { return c.name == name }); at >= 0 {
		values = t.column(t.columns[at]).Codec.(codec)
	}
	l.Image = append(l.Image, values)
	return len(l.Image) - 1
}

func (l *layout) claimOf(t *definition, x index) (c claim) {
	definition, proposed := parseDDL(x.sql).body(), map[string]string{}
	for _, column := range t.columns {
		if slices.ContainsFunc(x.terms, func(t term) bool { return t.column == column.name }) || !x.plain() && definition.mentions(column.name) {
			proposed[column.name] = column.proposed()
			c.Columns, c.Proposed = append(c.Columns, l.place(t, column.name)), append(c.Proposed, column.proposed())
		}
	}
	// An expression is worked out for the new row by a query in which its values go by the columns' names.
	ofNew := func(expression string) string {
		values := each(c.Columns, func(at int) string { return proposed[l.Image[at].Name] + " AS " + quote(l.Image[at].Name) })
		return fmt.Sprintf("(SELECT %s FROM (SELECT %s) AS %s)", expression, commas(append(values, "0")), l.alias())
	}
	var conditions []string
	expressions, condition := definition.indexParts()
	for i, term := range x.terms {
		own, other := quote(term.column), proposed[term.column]
		if term.column == "" {
			own, other = "("+expressions[i]+")", ofNew(expressions[i])
		}
		conditions = append(conditions, own+" = "+other+" COLLATE "+quote(term.collation))
	}
	if x.partial {
		conditions = append(conditions, "("+condition+")", ofNew(condition))
	}
	c.Clash = strings.Join(conditions, " AND ")
	return c
}

// proposed is the column's new value in a BEFORE trigger. REPLACE has yet to put the default in the place of a forbidden NULL.
func (c column) proposed() string {
	if c.notNull && c.fallback.Valid {
		fallback := c.fallback.String
		// A lone word that is no keyword or number is taken for a string, but only in a default.
		if tokens := parseDDL(fallback); len(tokens) == 1 && !defaultKeyword(fallback) && !strings.ContainsAny(fallback[:1], "0123456789") {
			fallback = literal(unquote(fallback))
		}
		return "coalesce(NEW." + quote(c.name) + ", " + parseDDL(fallback).String() + ")"
	}
	return "NEW." + quote(c.name)
}

func defaultKeyword(word string) bool {
	return slices.Contains([]string{"null", "true", "false", "current_time", "current_date", "current_timestamp"}, typemap.LowerASCII(word))
}

// alias is the table's name within its triggers, where two names mean something else.
func (l *layout) alias() string {
	if name := typemap.LowerASCII(l.Table); name == "new" || name == "old" {
		return "cdr_row"
	}
	return quote(l.Table)
}

// old returns the columns by which an old row is logged.
func (l *layout) old() []codec {
	if l.Whole {
		return l.Image
	}
	return l.Image[:l.KeyLen]
}

// values returns the most that one of its entries has.
func (l *layout) values() int {
	n := len(l.Image) + len(l.old())
	for _, c := range l.Claims {
		n = max(n, 1+len(l.Image)+len(c.Columns))
	}
	return n
}

func (l *layout) shape() *change.Shape {
	var columns []change.Column
	for _, c := range l.Image[:l.Shown] {
		columns = append(columns, c.Column)
	}
	shape, _ := change.NewShape(columns, l.key(), change.Portable)
	return shape
}

func (l *layout) key() []string {
	return each(l.Image[:l.KeyLen], func(c codec) string { return c.Name })
}

func (l *layout) code(e event) int64 { return l.id*int64(events) + int64(e) }
