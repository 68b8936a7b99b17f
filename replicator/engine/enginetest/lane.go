package enginetest

import (
	"errors"
	"strings"

	"cdr.example/cdr/replicator/change"
	"cdr.example/cdr/replicator/engine"
	"cdr.example/cdr/replicator/typemap"
)

// In the text of a row, values have = between them, and two words stand for no value.
const null, unchanged = "NULL", "~"

// parse makes rows of their texts, which have spaces between them.
func parse(texts string) (rows []change.Row) {
	for text := range strings.FieldsSeq(texts) {
		var row change.Row
		for value := range strings.SplitSeq(text, "=") {
			switch value {
			case null:
				row = row.AppendNull()
			case unchanged:
				row = row.AppendUnchanged()
			default:
				row = row.Append([]byte(value))
			}
		}
		rows = append(rows, row)
	}
	return rows
}

// spell gives the texts of rows. It reads any Format, since it goes by the shape.
func (p *pair) spell(shape *change.Shape, rows ...change.Row) (texts []string) {
	p.Helper()
	for _, row := range rows {
		var values []string
		for i := 0; len(row) > 0; i++ {
			var field change.Field
			text := []byte(null)
			if field, row = row.Cut(); !field.Null() {
				conversion, err := typemap.NewConversion(shape.Columns[i], shape.Format, typemap.Plain(typemap.Text))
				p.must(err)
				text, err = conversion.Append(nil, field.Value())
				p.must(err)
			}
			values = append(values, string(text))
		}
		texts = append(texts, strings.Join(values, "="))
	}
	return texts
}

func named(name string, c change.Column) change.Column {
	c.Name = name
	return c
}

var (
	integer = typemap.Plain(typemap.Int4)
	varchar = typemap.Sized(typemap.Varchar, 40)
	// items is the shape of the table item, as PostgreSQL sends it.
	items = &change.Shape{Columns: []change.Column{named("id", integer), named("name", varchar)}, KeyLen: 1}
)

// lane writes one table at a time, as an applier would.
type lane struct {
	*pair
	engine.Target
	count       int64
	destination engine.Destination
	shape       *change.Shape
}

func newLane(p *pair) *lane { return &lane{pair: p, Target: p.target()} }

// create makes a table, which the lane then writes with rows of a shape.
func (l *lane) create(name, columns string, shape *change.Shape) {
	l.Helper()
	l.exec(l.to, "CREATE TABLE "+name+" ("+columns+")")
	l.destination, l.shape = engine.Destination{Table: l.to.table(name)}, shape
}

func (l *lane) step(kind change.StepKind, rows string) change.Step {
	return change.Step{Kind: kind, Shape: l.shape, Rows: parse(rows)}
}

// try writes steps in a transaction, and returns the rows that the last did not find.
func (l *lane) try(steps ...change.Step) (missing []int, err error) {
	err = l.Advance(l.Context(), engine.Progress{Count: l.count + 1})
	for i := 0; i < len(steps) && err == nil; i++ {
		missing, err = l.Write(l.Context(), l.destination, steps[i])
	}
	if err == nil {
		err = l.Commit(l.Context())()
	}
	if err != nil {
		return nil, errors.Join(err, l.Rollback(l.Context()))
	}
	l.count++
	return missing, nil
}

func (l *lane) write(steps ...change.Step) []int {
	l.Helper()
	missing, err := l.try(steps...)
	l.must(err)
	return missing
}

// wantRefused checks that steps are a data error, or else one of a class that is allowed too.
func (l *lane) wantRefused(what string, allowed engine.Class, steps ...change.Step) {
	l.Helper()
	if _, err := l.try(steps...); err == nil || engine.FailureOf(err).Class != engine.Data && engine.FailureOf(err).Class != allowed {
		l.Errorf("%s: got %v, want a refusal", what, err)
	}
}
