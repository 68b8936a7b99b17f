package postgres

import (
	"encoding/json"
	"slices"
	"strings"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/replicator/change"
	"cdr.example/cdr/replicator/engine"
	"cdr.example/cdr/replicator/typemap"
)

// Rows from another engine are put in the table's own types, and then written as any Text rows are.

// translation returns what gives the rows of a change.Portable shape in a table's types.
func (d *database) translation(r *relation, shape *change.Shape) (*typemap.Translation, error) {
	own := &change.Shape{KeyLen: shape.KeyLen, Format: change.Text}
	for _, sent := range shape.Columns {
		c := r.column(sent.Name)
		if c == nil {
			return nil, d.lacksColumn(r, sent)
		}
		own.Columns = append(own.Columns, c.sent())
	}
	t, err := typemap.NewTranslation(shape, own)
	if err != nil {
		return nil, engine.Mismatch(catalog.CodeMismatch, "give it a type that the primary's maps to", "%s in database %s cannot take %v", r.name, d.Name, err)
	}
	return t, nil
}

// translate puts a step in the layout's types. A row that cannot be in the table needs no deleting, and is not found.
func (l *layout) translate(step change.Step) (_ change.Step, err error) {
	if l.foreign == nil {
		return step, nil
	}
	rows, from := step.Rows, step.From
	step.Shape, step.Rows, step.From = l.shape, make([]change.Row, 0, len(rows)), nil
	for _, row := range rows {
		own, unfit := l.foreign.Append(make(change.Row, 0, len(row)), row)
		switch {
		case unfit == nil, step.Kind == change.StepLock, step.Kind == change.StepProbe, step.Kind == change.StepDelete && l.shape.KeyLen > 0:
			step.Rows = append(step.Rows, own)
		case step.Kind != change.StepDelete:
			return step, l.unfit(unfit)
		}
	}
	for _, row := range from {
		own, unfit := l.foreign.Append(nil, row)
		if step.From = append(step.From, own); unfit != nil && step.Kind == change.StepAdd {
			return step, l.unfit(unfit)
		}
	}
	return step, nil
}

func (l *layout) unfit(err error) error {
	return &engine.Failure{Class: engine.Data, Err: catalog.Errorf(catalog.CodeData, "cannot write %s: %v", l.name, err)}
}

// shown returns rows in the layout's types, with NULL for what does not fit.
func (l *layout) shown(rows []change.Row) []change.Row {
	step, _ := l.translate(change.Step{Kind: change.StepLock, Rows: rows}) // a lock takes any row
	return step.Rows
}

// showUnfit puts back in an image the values that shown left out.
func (l *layout) showUnfit(image []json.RawMessage, row change.Row) {
	for place, i := range l.tableOrder() {
		value := row.Field(i).Value()
		if _, payload, stray := typemap.Stray(value); stray {
			value = payload
		}
		if value != nil && string(image[place]) == "null" && l.fields[i].generated == "" {
			image[place], _ = json.Marshal(strings.ToValidUTF8(string(value[:min(len(value), engine.LargeValue)]), "?")) // a string cannot fail
		}
	}
}

// checkSendsAbroad says why a primary's own rows could not go to another engine, if they could not.
func (d *database) checkSendsAbroad(r *relation, shape *change.Shape) error {
	at := slices.IndexFunc(shape.Columns, func(sent change.Column) bool { return !typemap.Mapped(r.column(sent.Name).sent()) })
	if at < 0 {
		return nil
	}
	c := r.column(shape.Columns[at].Name)
	return catalog.Errorf(catalog.CodeUnsupported, "column %s of %s in database %s is %s, which passes only from PostgreSQL to PostgreSQL: make it text, or leave it out with AS 'select ...'",
		catalog.QuotePart(c.name), r.name, d.Name, c.declared)
}
