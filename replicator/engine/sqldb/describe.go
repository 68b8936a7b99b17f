package sqldb

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/replicator/engine"
)

// blueprint is the Blueprint of a Description.
type blueprint struct {
	// Whole is the Dialect's. Declared has the type of each column of the Sketch, for a table with only some of them.
	Whole    json.RawMessage
	Declared []string
}

// Describe is that of an engine.Database.
func (d *Database) Describe(ctx context.Context, tables []catalog.Table, blueprints bool) (descriptions []engine.Description, err error) {
	descriptions = make([]engine.Description, len(tables))
	for i := 0; i < len(tables) && err == nil; i++ {
		descriptions[i], err = d.describe(ctx, tables[i], blueprints)
	}
	return descriptions, d.Explain("check the primary", err)
}

func (d *Database) describe(ctx context.Context, name catalog.Table, withBlueprint bool) (engine.Description, error) {
	description := engine.Description{Table: name, Engine: d.abilities.Engine}
	t, err := d.dialect.Table(ctx, d.pool, name, 0)
	if err == nil {
		err = d.dialect.Check(ctx, d.pool, t, Role{Sends: true})
	}
	if err != nil {
		return description, err
	}
	description.Identity, description.Shape = t.Identity, t.Shape(t.Key())
	var drawn blueprint
	for _, c := range t.Columns {
		if c.Generated {
			description.Computed = append(description.Computed, c.Name)
		} else {
			drawn.Declared = append(drawn.Declared, c.Declared)
		}
	}
	if !withBlueprint {
		return description, nil
	}
	description.Sketch = t.sketch()
	if drawn.Whole, err = d.dialect.Draw(ctx, d.pool, t); err == nil {
		description.Blueprint, err = json.Marshal(drawn)
	}
	return description, err
}

func (t *Table) sketch() *engine.Sketch {
	sketch := &engine.Sketch{Key: t.Key()}
	generated := func(name string) bool { c := t.Column(name); return c == nil || c.Generated }
	for _, c := range t.Columns {
		if !c.Generated {
			sketch.Columns = append(sketch.Columns, engine.SketchColumn{Column: c.Column, NotNull: c.NotNull, Counted: c.Counted, Default: c.Default})
		}
	}
	for _, x := range t.Indexes {
		if !x.Partial && !slices.ContainsFunc(x.Columns, generated) && !slices.Equal(x.Columns, sketch.Key) {
			sketch.Indexes = append(sketch.Indexes, engine.SketchIndex{Name: x.Name, Columns: x.Columns, Unique: x.Unique})
		}
	}
	for _, r := range t.References {
		if !slices.ContainsFunc(r.Columns, generated) {
			sketch.References = append(sketch.References, r)
		}
	}
	return sketch
}

// Foresee is that of an engine.Database.
func (d *Database) Foresee(ctx context.Context, p engine.Prospect) (notes []string, err error) {
	t, err := d.dialect.Table(ctx, d.pool, p.Table, 0)
	if absent(err) {
		return []string{"creates the table"}, nil
	}
	if err == nil && p.Sends {
		notes, err = d.dialect.Foresee(ctx, d.pool, t, p)
	}
	if err == nil && p.Sends && p.Shared {
		notes = append(notes, t.clashes()...)
	}
	return notes, d.Explain("look at "+p.Table.String(), err)
}

// clashes describes the constraints that two sites' writes can break between them.
func (t *Table) clashes() (notes []string) {
	const orphan = "foreign key of %s can clash: one site may delete a row of %s while another refers to it, which leaves an orphan everywhere"
	for _, r := range t.References {
		notes = append(notes, fmt.Sprintf(orphan, t.Name.Name+" ("+strings.Join(r.Columns, ", ")+")", r.Table))
	}
	for _, other := range t.Referrers {
		if other != t.Name.Name {
			notes = append(notes, fmt.Sprintf(orphan, other, t.Name.Name))
		}
	}
	for _, x := range t.Indexes {
		if x.Unique && slices.ContainsFunc(t.Key(), func(name string) bool { return !slices.Contains(x.Columns, name) }) {
			notes = append(notes, fmt.Sprintf("unique index %s can clash: two sites may give one value to different rows, and both transactions are then spooled", x.Name))
		}
	}
	return notes
}
