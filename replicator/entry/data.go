package entry

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/replicator/change"
	"cdr.example/cdr/replicator/engine"
	"cdr.example/cdr/replicator/typemap"
)

// largeValue is the length from which a value is shown as its size and type.
const largeValue = 1 << 16

// Data is the values of an entry, by their columns' names.
type Data map[string]json.RawMessage

// Refusal is a failure that an entry's data has caused.
func Refusal(format string, args ...any) error {
	return &engine.Failure{Class: engine.Data, Err: catalog.Errorf(catalog.CodeData, format, args...)}
}

// ParseData reads a JSON object.
func ParseData(text string) (data Data, err error) {
	if json.Unmarshal([]byte(text), &data) != nil || data == nil {
		return nil, Refusal(`the data is not a JSON object, such as {"id": 1, "name": "one"}`)
	}
	return data, nil
}

// Spell writes the values that a row has as a JSON object.
func Spell(shape *change.Shape, row change.Row) string {
	var members []string
	for i := 0; len(row) > 0; i++ {
		var field change.Field
		if field, row = row.Cut(); !field.Unchanged() {
			members = append(members, quoted(shape.Columns[i].Name)+":"+spell(shape.Columns[i], shape.Format, field))
		}
	}
	return "{" + strings.Join(members, ",") + "}"
}

func spell(c change.Column, format change.Format, field change.Field) string {
	if field.Null() {
		return "null"
	}
	text, readable := Text(c, format, field.Value())
	switch family := typemap.FamilyOf(c); {
	case !readable || len(text) > largeValue:
		return quoted(fmt.Sprintf("<%d bytes of %s>", len(field.Value()), c.Type))
	case family == typemap.Bools && (text == "t" || text == "f"):
		return fmt.Sprint(text == "t")
	case (family == typemap.Integers || family == typemap.Decimals || family == typemap.Floats || family == typemap.Documents) && json.Valid([]byte(text)):
		return strings.TrimSpace(text)
	}
	return quoted(text)
}

func quoted(text string) string {
	var out strings.Builder
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(text) // it cannot fail
	return strings.TrimSpace(out.String())
}

// checkColumns refuses data for a column that a shape lacks.
func (d Data) checkColumns(shape *change.Shape) error {
	for _, name := range slices.Sorted(maps.Keys(d)) {
		if !slices.Contains(shape.Names(), name) {
			return Refusal("the data names a column that the table lacks: it has %s", strings.Join(shape.Names(), ", "))
		}
	}
	return nil
}

// appendValue adds a column's value to a Text or Portable row. A date must be spelled as one of the masks says.
func (d Data) appendValue(row change.Row, c change.Column, masks ...Mask) (change.Row, error) {
	raw, family := d[c.Name], typemap.FamilyOf(c)
	text, from := string(raw), typemap.Text
	switch {
	case text == "null":
		return row.AppendNull(), nil
	case raw[0] == '"' && family != typemap.Documents:
		_ = json.Unmarshal(raw, &text) // ParseData has read it
	case family == typemap.Anything && strings.Trim(text, "-0123456789") == "":
		from = typemap.Int8
	case family == typemap.Anything && strings.Trim(text, "-+.eE0123456789") == "":
		from = typemap.Float8
	}
	if family == typemap.Blobs && strings.HasPrefix(text, `\x`) {
		from = typemap.Bytea
	}
	if IsDate(c) {
		var ok bool
		if text, ok = ReadDate(text, masks); !ok {
			return nil, Mismatch(c.Name, masks[0])
		}
	}
	if strings.Contains(text, "\x00") {
		return nil, Refusal("the value of column %s holds a NUL", c.Name)
	}
	if family == typemap.Others {
		return row.Append([]byte(text)), nil
	}
	conversion, err := typemap.NewConversion(typemap.Plain(from), change.Text, Unmarked(c))
	var value []byte
	if err == nil {
		value, err = conversion.Append(nil, []byte(text))
	}
	if err != nil {
		return nil, Refusal("%v", err)
	}
	return row.Append(value), nil
}

// ReadDate reads text under the first mask that it fits. The zero Mask takes any text as it is.
func ReadDate(text string, masks []Mask) (_ string, ok bool) {
	for _, m := range masks {
		if m.Text == "" {
			return text, true
		}
		if read, ok := m.Read(text); ok {
			return read, true
		}
	}
	return "", false
}

// Mismatch is the error of a value that is no date under a mask.
func Mismatch(column string, m Mask) error {
	return Refusal("the value of column %s is not a date as DATES %s spells it", column, catalog.QuoteString(m.Text))
}

// Row returns a client's data as a row of a table, with the shape of the columns that it gives. That has a key if it gives all of the table's.
func (d Data) Row(table *change.Shape, mask Mask) (shape *change.Shape, row change.Row, err error) {
	if err := d.checkColumns(table); err != nil {
		return nil, nil, err
	}
	given := slices.DeleteFunc(slices.Clone(table.Columns), func(c change.Column) bool { return d[c.Name] == nil })
	shape, _ = change.NewShape(given, table.KeyOnly().Names(), textual(table.Format))
	for i := 0; i < len(shape.Columns) && err == nil; i++ {
		row, err = d.appendValue(row, shape.Columns[i], mask)
	}
	return shape, row, err
}

func textual(format change.Format) change.Format {
	if format == change.PostgresBinary {
		return change.Text
	}
	return format
}

// Amend returns a device's change with the values that the data gives. Those that are as Spell has them stay
// exactly as they are. A date may be spelled as the mask says, or as Spell would.
func (d Data) Amend(shape *change.Shape, c change.Change, mask Mask) (_ *change.Shape, _ change.Change, err error) {
	if err := d.checkColumns(shape); err != nil {
		return nil, c, err
	}
	given, ofOld := d, Data(nil)
	if c.Op == change.Delete {
		given, ofOld = nil, d
	}
	if c.Old, err = ofOld.over(shape, c.Old, mask); err == nil {
		c.New, err = given.over(shape, c.New, mask)
	}
	return &change.Shape{Columns: shape.Columns, KeyLen: shape.KeyLen, Format: textual(shape.Format)}, c, err
}

func (d Data) over(shape *change.Shape, row change.Row, mask Mask) (out change.Row, err error) {
	for i := 0; len(row) > 0 && err == nil; i++ {
		var field change.Field
		field, row = row.Cut()
		c := shape.Columns[i]
		_, named := NameIn(c, field.Value())
		_, misspelt := Misspelt(c, field.Value())
		switch text, readable := Text(c, shape.Format, field.Value()); {
		case d[c.Name] != nil && (field.Unchanged() || misspelt || string(d[c.Name]) != spell(c, shape.Format, field)):
			out, err = d.appendValue(out, c, mask, Mask{})
		case field.Value() == nil || shape.Format != change.PostgresBinary || named || misspelt:
			out = append(out, field...)
		case readable:
			out = out.Append([]byte(text))
		default:
			err = Refusal("the value of column %s cannot be carried over: give it in the data too", c.Name)
		}
	}
	return out, err
}
