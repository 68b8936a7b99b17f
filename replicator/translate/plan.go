package translate

import (
	"context"
	"encoding/binary"
	"slices"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/replicator/change"
	"cdr.example/cdr/replicator/engine"
	"cdr.example/cdr/replicator/entry"
	"cdr.example/cdr/replicator/typemap"
)

// direction says which way rows pass.
type direction uint8

const (
	outward direction = iota
	// shown is outward for a comparison: the rows have no marks, and their dates may be as sent or as received.
	shown
	inward
)

// maxPlans bounds what a model remembers.
const maxPlans = 1 << 12

type planKey struct {
	duty
	direction
	replicate catalog.ID
	shape     *change.Shape
}

// plan is the rewriting of rows of one shape.
type plan struct {
	direction
	from, to *change.Shape
	rules    []rule
	masks    []entry.Mask
}

// rule is what becomes of one column.
type rule struct {
	// root, if not zero, is the replicate whose ids it holds, and numbered is set if it is that one's key.
	root     catalog.ID
	numbered bool
	// name is the column's, if it holds ids.
	name string
	date bool
}

// planFor returns nil if the rows stay as they are.
func (t *Translator) planFor(ctx context.Context, replicate catalog.ID, shape *change.Shape, way direction) (*plan, error) {
	d, needed := t.dutyOf(t.Store.Catalog(), replicate)
	if !needed || len(shape.Columns) == 0 {
		return nil, nil
	}
	key := planKey{d, way, replicate, shape}
	m, err := t.knownModel(d.peer)
	if err != nil {
		return nil, err
	}
	t.mu.Lock()
	p, known := m.plans[key]
	if t.mu.Unlock(); known {
		return p, nil
	}
	if !m.covers(replicate, d.keys, shape.Names()) {
		if m, err = t.readModel(ctx, d.peer); err != nil {
			return nil, err
		}
	}
	if p, err = t.newPlan(ctx, m, key); err != nil {
		return nil, err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if len(m.plans) >= maxPlans {
		clear(m.plans)
	}
	m.plans[key] = p
	return p, nil
}

func (t *Translator) newPlan(ctx context.Context, m *model, key planKey) (*plan, error) {
	p := &plan{direction: key.direction, from: key.shape, to: &change.Shape{Columns: slices.Clone(key.shape.Columns), KeyLen: key.shape.KeyLen, Format: key.shape.Format}}
	for _, text := range [][]string{outward: {key.send}, shown: {key.receive, key.send}, inward: {key.receive}}[key.direction] {
		if mask, err := entry.ParseMask(text); err == nil && text != "" {
			p.masks = append(p.masks, mask)
		}
	}
	other := m.Tables[key.replicate].Shape
	if key.direction == inward && len(p.masks) > 0 {
		table, err := t.Database.Inspect(ctx, engine.Subject{Table: key.table})
		if err != nil {
			return nil, err
		}
		other = table.Outline().Shape
	}
	for i, c := range key.shape.Columns {
		var r rule
		if key.keys {
			r.root, r.numbered = m.numbering(key.replicate, c.Name, 0)
		}
		if r.root != 0 {
			r.name = c.Name
			p.retypeID(i, r)
		} else if len(p.masks) > 0 {
			r.date = p.retypeDate(i, columnOf(other, c), t.Database.Abilities())
		}
		p.rules = append(p.rules, r)
	}
	if !slices.ContainsFunc(p.rules, func(r rule) bool { return r != rule{} }) {
		return nil, nil
	}
	return p, nil
}

// columnOf returns a shape's column of the same name, or else the column itself.
func columnOf(shape *change.Shape, c change.Column) change.Column {
	if shape != nil {
		if at := slices.Index(shape.Names(), c.Name); at >= 0 {
			return shape.Columns[at]
		}
	}
	return c
}

func (p *plan) retypeID(i int, r rule) {
	c := &p.to.Columns[i]
	if p.direction != inward && typemap.FamilyOf(*c) != typemap.Integers && p.from.Format != change.PostgresBinary {
		c.Type, c.Modifier = typemap.Int8, -1
	}
	if p.direction == outward && r.numbered {
		c.Modifier = entry.Numbered
	} else if p.direction == outward {
		c.Modifier = entry.Referring
	}
}

// retypeDate gives a column the type that it has at the other end, if one holds as text the dates of the other.
func (p *plan) retypeDate(i int, other change.Column, own engine.Abilities) bool {
	here, there := p.from.Columns[i], other
	if p.direction == inward {
		here, there = there, here
	}
	if !holdsAsText(here, there, own) {
		return false
	}
	switch p.to.Columns[i] = other; {
	case p.direction == outward:
		p.to.Columns[i] = entry.Masked(other)
	case p.direction == inward && typemap.FamilyOf(here) != typemap.Texts:
		p.to.Format = change.Portable // only a stray gets text into such a column
	}
	return true
}

// AsHeld returns a source's columns with the types in which a masked table gets them.
func AsHeld(source, table *change.Shape, own engine.Abilities) (columns []change.Column) {
	for _, there := range source.Columns {
		if here := columnOf(table, there); holdsAsText(here, there, own) {
			there = here
		}
		columns = append(columns, there)
	}
	return columns
}

// holdsAsText reports whether a database's column holds as text what is a date or timestamp elsewhere.
func holdsAsText(here, there change.Column, own engine.Abilities) bool {
	family := typemap.FamilyOf(here)
	return entry.IsDate(there) && (family == typemap.Texts || family == typemap.Anything || own.TextDates && entry.IsDate(here))
}

// idFunc spells what takes the place of an id in a column of the plan's result.
type idFunc func(r rule, id int64, spell func(int64) ([]byte, error)) ([]byte, error)

// edit returns the function that rewrites a row's values. Misspelt is given text that is no date under the masks.
func (p *plan) edit(replace idFunc, misspelt func(c change.Column, text string) ([]byte, error)) func(int, []byte) ([]byte, error) {
	return func(i int, value []byte) ([]byte, error) {
		r, from, to := p.rules[i], p.from.Columns[i], p.to.Columns[i]
		if r == (rule{}) && p.from.Format == p.to.Format {
			return value, nil
		}
		if id, ok := entry.ID(from, p.from.Format, value); r.root != 0 && ok {
			return replace(r, id, func(id int64) ([]byte, error) { return entry.SpellID(to, p.to.Format, id) })
		}
		text, readable := entry.Text(from, p.from.Format, value)
		switch {
		case !readable:
			return nil, entry.Refusal("a value of column %s cannot be read", from.Name)
		case r.date && p.direction == inward:
			return p.writeDate(to, text)
		case r.date:
			if value, ok := p.readDate(to, text); ok {
				return value, nil
			}
			return misspelt(to, text)
		case p.from.Format == change.PostgresBinary && p.to.Format != p.from.Format:
			return []byte(text), nil
		}
		return value, nil
	}
}

func (p *plan) writeDate(to change.Column, printed string) ([]byte, error) {
	text, ok := p.masks[0].Write(printed)
	switch {
	case !ok:
		return nil, entry.Refusal("a value of column %s cannot be spelled as DATES %s says", to.Name, catalog.QuoteString(p.masks[0].Text))
	case p.to.Format == change.Portable && !typemap.Natural(to, []byte(text)):
		return typemap.AppendStray(nil, typemap.String, []byte(text)), nil
	}
	return []byte(text), nil
}

func (p *plan) readDate(to change.Column, text string) (value []byte, ok bool) {
	to = entry.Unmarked(to)
	conversion, err := typemap.NewConversion(typemap.Plain(typemap.Text), change.Text, to)
	if text, ok = entry.ReadDate(text, p.masks); ok && err == nil {
		value, err = conversion.Append(nil, []byte(text))
	}
	if !ok || err != nil || p.to.Format != change.PostgresBinary {
		return value, ok && err == nil
	}
	n, ok := typemap.ParseTime(value, to.Type)
	if to.Type == typemap.Date {
		return binary.BigEndian.AppendUint32(nil, uint32(n)), ok
	}
	return binary.BigEndian.AppendUint64(nil, uint64(n)), ok
}

// key returns the numbered id of a change's row, if it has one.
func (p *plan) key(c change.Change) (root catalog.ID, id int64, ok bool) {
	at := slices.IndexFunc(p.rules, func(r rule) bool { return r.numbered })
	if at < 0 || c.Op > change.Delete {
		return 0, 0, false
	}
	id, ok = entry.ID(p.from.Columns[at], p.from.Format, c.Row().Field(at).Value())
	return p.rules[at].root, id, ok
}

// hasIDs reports whether any column holds ids. The plan may be nil.
func (p *plan) hasIDs() bool {
	return p != nil && slices.ContainsFunc(p.rules, func(r rule) bool { return r.root != 0 })
}

// plansFor returns the plan of each of a frame's tables.
func (t *Translator) plansFor(ctx context.Context, frame *change.Frame, way direction) (plans []*plan, err error) {
	plans = make([]*plan, len(frame.Tables))
	for i := 0; i < len(plans) && err == nil; i++ {
		plans[i], err = t.planFor(ctx, frame.Tables[i].Replicate, frame.Tables[i].Shape, way)
	}
	return plans, err
}
