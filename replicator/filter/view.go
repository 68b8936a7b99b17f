package filter

import (
	"bytes"
	"errors"
	"slices"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/replicator/change"
)

// ErrNoBefore says that a view reads columns outside the key, and was not told what they held.
var ErrNoBefore = errors.New("the row as it was before is missing")

// Bound is a view of rows of one shape. It is not safe for concurrent use.
//
// A row on which a condition fails, by dividing by zero for instance, is outside
// the view. The methods then return the error beside their other results.
type Bound struct {
	// Shape is that of the rows that come out, with the receiver's names.
	Shape *change.Shape
	// ByKey is set if the key alone decides whether a row is inside.
	ByKey bool

	in    *change.Shape
	tests []Test
	// order gives the field that each one comes from, and is nil if rows stay as they are.
	order  []int
	fields []change.Field
	// old and new are the buffers of results.
	old, new change.Row
}

// BindView checks a view against the shape of a table's rows.
func BindView(view catalog.View, shape *change.Shape) (*Bound, error) {
	source, receiver, err := names(view, shape)
	if err != nil {
		return nil, err
	}
	b := &Bound{Shape: shape, in: shape}
	if view.From != "" {
		b.Shape, b.order = project(receiver)
	}
	b.ByKey = inKey(view.Sends, source) && inKey(view.Takes, receiver)
	return b, errors.Join(b.bind(view.Sends, source), b.bind(view.Takes, receiver))
}

// names returns the shape under the source's and the receiver's names. A column that one lacks has none there.
func names(view catalog.View, shape *change.Shape) (source, receiver *change.Shape, err error) {
	listed, other := view.From, view.Receiver
	if view.Received {
		listed, other = view.To, view.Source
	}
	for _, name := range listed.Names() {
		if len(shape.Indexes([]string{name})) == 0 {
			return nil, nil, catalog.Errorf(catalog.CodeColumnUndefined, "the table has no column %s, or only a generated one: check the select", catalog.QuotePart(name))
		}
	}
	own, renamed := *shape, *shape
	own.Columns, renamed.Columns = slices.Clone(shape.Columns), slices.Clone(shape.Columns)
	for i, c := range shape.Columns {
		name, sent := other(c.Name)
		if renamed.Columns[i].Name = name; !sent && i < shape.KeyLen {
			return nil, nil, catalog.Errorf(catalog.CodeKeyNotSelected, "key column %s is not selected: add it to the select", catalog.QuotePart(c.Name))
		} else if !sent && view.Received {
			own.Columns[i].Name = ""
		}
	}
	if view.Received {
		return &renamed, &own, nil
	}
	return &own, &renamed, nil
}

// project makes a shape of the columns that have names.
func project(named *change.Shape) (shape *change.Shape, order []int) {
	var columns []change.Column
	var key []string
	var places []int
	for i, c := range named.Columns {
		if c.Name == "" {
			continue
		}
		if columns, places = append(columns, c), append(places, i); i < named.KeyLen {
			key = append(key, c.Name)
		}
	}
	shape, order = change.NewShape(columns, key, named.Format)
	for i := range order {
		order[i] = places[order[i]]
	}
	return shape, order
}

func inKey(condition catalog.Condition, shape *change.Shape) bool {
	read := condition.Columns.Names()
	return len(shape.KeyOnly().Indexes(read)) == len(read)
}

func (b *Bound) bind(condition catalog.Condition, shape *change.Shape) error {
	if condition.Text == "" {
		return nil
	}
	p, err := Parse(condition.Text)
	if err != nil {
		return err
	}
	if inKey(condition, shape) {
		shape = shape.KeyOnly() // so that it can be given keys
	}
	test, err := p.Bind(shape)
	b.tests = append(b.tests, test)
	return err
}

// Inside tests a row, which may be only a key if ByKey is set.
func (b *Bound) Inside(row change.Row) (bool, error) {
	for _, test := range b.tests {
		if inside, err := test(row); !inside || err != nil {
			return false, err
		}
	}
	return true, nil
}

// Row returns a row as the receiver has it, if it does. The result is valid until the next call.
func (b *Bound) Row(row change.Row) (projected change.Row, inside bool, err error) {
	if inside, err = b.Inside(row); !inside {
		return nil, false, err
	}
	return b.project(&b.new, row), true, nil
}

// Project gives a change the receiver's columns. The result is valid until the next call.
func (b *Bound) Project(c change.Change) change.Change {
	c.Old, c.New = b.project(&b.old, c.Old), b.project(&b.new, c.New)
	return c
}

// project turns a row into a row, and a key into a key.
func (b *Bound) project(buffer *change.Row, row change.Row) change.Row {
	if b.order == nil || len(row) == 0 {
		return row
	}
	b.fields = b.fields[:0]
	for len(row) > 0 {
		var field change.Field
		field, row = row.Cut()
		b.fields = append(b.fields, field)
	}
	out := (*buffer)[:0]
	for _, i := range b.order {
		if i >= len(b.fields) {
			break
		}
		out = append(out, b.fields[i]...)
	}
	if cap(out) <= maxBuffer {
		*buffer = out
	}
	return out
}

// maxBuffer keeps an outsize row from being held on to.
const maxBuffer = 1 << 20

// Narrow returns what the change of a row means for the rows inside the view: one that enters is
// inserted, and one that leaves is deleted. Before is the whole row, or nil if the log
// lacks it. The result has no Op if nothing that the view shows has changed.
func (b *Bound) Narrow(c change.Change, before change.Row) (change.Change, error) {
	was, is, err := b.sides(c, before)
	switch {
	case was && is && b.order != nil && before != nil && bytes.Equal(b.project(&b.old, before), b.project(&b.new, c.New)):
	case was && (is || c.Op == change.Delete):
		return c, err
	case was:
		return change.Change{Op: change.Delete, Old: b.oldIdentity(c), Tag: c.Tag}, err
	case is && c.Op == change.Update && c.New.Partial():
		// A move from its own key: the receiver finds no row there, and asks for it.
		return change.Change{Op: change.Update, Old: b.in.Identity(c.New), New: c.New, Tag: c.Tag}, err
	case is:
		return change.Change{Op: change.Insert, New: c.New, Tag: c.Tag}, err
	}
	return change.Change{}, err
}

func (b *Bound) oldIdentity(c change.Change) change.Row {
	if len(c.Old) > 0 {
		return c.Old
	}
	return b.in.Identity(c.New)
}

// sides says whether the row was inside the view, and whether it is.
func (b *Bound) sides(c change.Change, before change.Row) (was, is bool, err error) {
	if c.Op != change.Insert {
		if before == nil && !b.ByKey && b.in.KeyLen > 0 {
			return false, false, ErrNoBefore
		} else if before == nil {
			before = b.oldIdentity(c)
		}
		was, err = b.Inside(before)
	}
	if c.Op == change.Delete {
		return was, false, err
	}
	is, failure := b.Inside(c.New)
	if failure != nil {
		err = failure
	}
	return was, is, err
}

// OfKey returns the view of a table's keys alone, all of which are inside.
func OfKey(view catalog.View, key *change.Shape) catalog.View {
	var from []string
	for _, c := range key.Columns[:key.KeyLen] {
		from = append(from, c.Name)
	}
	if view.From == "" {
		return catalog.View{}
	}
	return catalog.View{From: catalog.ListColumns(from), To: catalog.ListColumns(view.Renamed(from))}
}

// SourceKey reorders a key of the receiver's for the source, whose key columns are named.
func SourceKey(view catalog.View, columns []string, key change.Row) (reordered change.Row) {
	received := slices.Sorted(slices.Values(view.Renamed(columns)))
	for _, name := range view.Renamed(slices.Sorted(slices.Values(columns))) {
		reordered = append(reordered, key.Field(slices.Index(received, name))...)
	}
	return reordered
}

// ConditionOf reads a predicate, which may be empty.
func ConditionOf(text string) (catalog.Condition, error) {
	if text == "" {
		return catalog.Condition{}, nil
	}
	p, err := Parse(text)
	if err != nil {
		return catalog.Condition{}, err
	}
	return catalog.Condition{Text: p.Spell(Quote), Columns: catalog.ListColumns(p.Columns())}, nil
}
