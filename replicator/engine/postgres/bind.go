package postgres

import (
	"encoding/binary"
	"slices"

	"github.com/jackc/pglogrepl"

	"cdr.example/cdr/replicator/change"
	"cdr.example/cdr/replicator/engine"
	"cdr.example/cdr/replicator/schema"
)

// binding says how the tuples of a relation become the rows of a published table.
type binding struct {
	table *engine.Published
	shape *change.Shape
	// order gives the tuple's column for each field of a row, and identity for each of its identity.
	order, identity []int
	// told is set if the log says enough to find the rows by the table's key.
	told bool

	// early is set for the rows of a passage, and wary if rows must be screened.
	early, wary bool
	// fills follow a tuple's own values, for the columns that it is too old to have.
	fills []value
	// unmapped is the refresh that makes up for tuples that cannot be put in the table's terms, if they cannot.
	unmapped schema.Refresh
	checks   []check
}

// check is what a target expects of one column of a tuple.
type check struct {
	schema.Column
	place  int
	strict bool
	labels map[string]bool
	// refresh makes up for a tuple that fails.
	refresh schema.Refresh
}

// bind reports whether the relation's rows are wanted.
func (d *decoder) bind(rel *logged, table *engine.Published) bool {
	rel.binding = binding{table: table, early: table.Follows() && table.Passage.Covers(d.final)}
	if table.Follows() && !rel.early && rel.root != 0 {
		rel.renameEnums()
	}
	columns, replica := rel.columns, rel.replica
	places := make([]int, len(columns))
	for i := range places {
		places[i] = i
	}
	if rel.early {
		columns, places = rel.translate(d.format)
		replica = nil
		for i, c := range columns {
			if places[i] < len(rel.columns) && slices.Contains(rel.replica, rel.columns[places[i]].Name) {
				replica = append(replica, c.Name)
			}
		}
	}
	rel.shape, rel.order = change.NewShape(columns, table.Key, d.format)
	for i, at := range rel.order {
		rel.order[i] = places[at]
	}
	if rel.identity = rel.order; rel.shape.KeyLen > 0 {
		rel.identity = rel.order[:rel.shape.KeyLen]
	}
	covered := len(table.Key) > 0 && !slices.ContainsFunc(table.Key, func(name string) bool { return !slices.Contains(replica, name) })
	// Where definitions are followed, they say whether the key holds.
	unique := len(table.Key) == 0 || rel.root == 0 || table.Follows() || (&relation{indexes: rel.indexes}).uniqueOn(table.Key) != nil
	rel.told = rel.shape.KeyLen == len(table.Key) && (rel.full && unique || !rel.full && covered && len(rel.replica) == len(table.Key))
	if !table.Follows() {
		return true
	}
	rel.expect(columns, places, d.format)
	// What became of a table before it was dropped can no longer be found out.
	if rel.root == 0 && !rel.early && !slices.EqualFunc(columns, table.Schema.Columns.Logged(), func(a change.Column, b schema.Column) bool { return a == columnOf(b) }) && !table.Partitioned {
		rel.table = nil
	}
	return rel.table != nil
}

// renameEnums names enums as the definition does. Renaming a type does not make the log describe a table anew.
func (rel *logged) renameEnums() {
	for i, sent := range rel.columns {
		if c := rel.table.Schema.Columns.Named(sent.Name); c != nil && c.Holds != schema.NoLabels {
			rel.columns[i].Type = c.Type
		}
	}
}

func columnOf(c schema.Column) change.Column {
	return change.Column{Name: c.Name, Type: c.Type, Modifier: c.Modifier}
}

// translate gives the columns of a passage's tuples in the terms that targets have, each with its place.
// If it cannot be sure of them, it gives only the key.
func (rel *logged) translate(format change.Format) (columns []change.Column, places []int) {
	t, names := rel.table, make([]string, len(rel.columns))
	for i, c := range rel.columns {
		names[i] = c.Name
	}
	now := t.Schema.Columns.Logged()
	if places = t.Passage.Map(t.Schema, names, t.Schema.Part(rel.oid)); places == nil {
		rel.unmapped = schema.Mend
		now = slices.DeleteFunc(now, func(c schema.Column) bool { return !slices.Contains(t.Key, c.Name) })
		for _, c := range now {
			old, at := t.Passage.From.Numbered(c.Number), slices.Index(names, c.Name)
			if places = append(places, max(at, 0)); at < 0 || old == nil || old.Version != c.Version || !rel.full && !slices.Contains(rel.replica, c.Name) {
				rel.unmapped = schema.Match
			}
		}
	}
	for i, c := range now {
		if columns = append(columns, columnOf(c)); places[i] == schema.Absent {
			places[i], rel.fills = len(names)+len(rel.fills), append(rel.fills, fillOf(c, format))
		}
	}
	if len(columns) == 0 {
		rel.unmapped = schema.Match
	}
	return columns, places
}

func fillOf(c schema.Column, format change.Format) value {
	switch {
	case c.Fill == nil:
		return value{kind: pglogrepl.TupleDataTypeNull}
	case format == change.Text:
		return value{pglogrepl.TupleDataTypeText, change.Row(nil).Append([]byte(c.Fill.Text))}
	}
	return value{pglogrepl.TupleDataTypeBinary, change.Row(nil).Append(c.Fill.Binary)}
}

// expect notes what the definition rules out, and the log may hold all the same. A new label
// of an enum does not make the log describe a table anew.
func (rel *logged) expect(columns []change.Column, places []int, format change.Format) {
	t := rel.table
	for i, sent := range columns {
		c := t.Schema.Columns.Named(sent.Name)
		if c == nil || places[i] >= len(rel.columns) || rel.unmapped != 0 {
			continue
		}
		k := check{Column: *c, place: places[i], strict: rel.early && t.Passage.Strict(*c), refresh: schema.Mend}
		if len(t.Key) == 0 || slices.Contains(t.Key, c.Name) {
			k.refresh = schema.Match
		}
		if rel.columns[k.place].Type == c.Type && (c.Holds == schema.OneLabel || c.Holds == schema.ArrayOfLabels && format == change.PostgresBinary) {
			k.labels = map[string]bool{}
			for _, label := range t.Schema.Enum(c.Enums[0]).Labels {
				k.labels[label.Text] = true
			}
		}
		if k.strict || k.labels != nil {
			rel.checks = append(rel.checks, k)
		}
	}
	rel.wary = rel.early || len(rel.checks) > 0
}

// needs returns the refresh that must make up for a tuple, if targets cannot take it.
func (rel *logged) needs(tuple []value) (need schema.Refresh) {
	need = rel.unmapped
	for i := 0; i < len(rel.checks) && len(tuple) > 0; i++ {
		if k := &rel.checks[i]; !k.passes(tuple[k.place]) {
			need = max(need, k.refresh)
		}
	}
	return need
}

func (k *check) passes(v value) bool {
	switch {
	case v.kind == pglogrepl.TupleDataTypeNull:
		return !k.strict
	case k.labels == nil || v.data == nil:
		return true
	case k.Holds == schema.OneLabel:
		return k.labels[string(change.Field(v.data).Value())]
	}
	// An array has three words, two more for each dimension, and then fields like a row's.
	array := change.Field(v.data).Value()
	for labels := change.Row(array[12+8*binary.BigEndian.Uint32(array):]); len(labels) > 0; {
		var label change.Field
		if label, labels = labels.Cut(); !label.Null() && !k.labels[string(label.Value())] {
			return false
		}
	}
	return true
}

// screen returns the refresh that is to bring the row just read, if any, and reports whether the row is wanted.
// If targets cannot take it, it first has the definition read again, and then has them told to refresh.
func (d *decoder) screen(rel *logged) (doubt schema.Refresh, wanted bool, err error) {
	for looked := rel.early; ; looked = true {
		if doubt = rel.table.Passage.DoubtAt(d.final); doubt == schema.Match {
			return doubt, false, nil
		}
		need := rel.needs(d.new)
		if need <= doubt {
			return doubt, true, nil
		} else if !looked {
			need = 0
		}
		if err := d.sink.Examine(rel.table.Ref, change.Position(d.final), need); err != nil {
			return 0, false, err
		}
		if wanted, err = d.attribute(rel); !wanted || err != nil {
			return 0, false, err
		}
	}
}

// withdrawn is a change of a row that a refresh is to bring: until then the target does without the row.
func withdrawn(shape *change.Shape, c change.Change) change.Change {
	if len(c.Old) == 0 {
		c.Old = shape.Identity(c.New)
	}
	return change.Change{Op: change.Delete, Old: c.Old}
}
