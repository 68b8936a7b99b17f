package typemap

import (
	"bytes"
	"encoding/json"

	"cdr.example/cdr/replicator/change"
)

// Common returns the types in which the columns of two engines' tables are compared. Each is the one
// that says more of what its values mean, so that a date is a date even where it is held as text.
func Common(a, b *change.Shape) []change.Column {
	common := make([]change.Column, len(a.Columns))
	for i := range common {
		x, y := typeOf(a.Columns[i]), typeOf(b.Columns[i])
		switch {
		case x.family == Texts && y.family == Others, x.family == Others:
			x = typeOf(Plain(Text))
		case x.family <= Texts && y.family > x.family:
			x = y
		}
		if common[i] = Plain(x.Type); x.family == Texts && x.Type != Char {
			common[i] = Plain(Text)
		}
	}
	return common
}

// Likeness spells rows so that those which hold the same values are equal bytes. It is not safe for concurrent use.
type Likeness struct {
	columns []*Conversion
	text    []byte
}

// NewLikeness takes text rows of a shape, and the types from Common.
func NewLikeness(shape *change.Shape, common []change.Column) (*Likeness, error) {
	t, err := NewTranslation(shape, &change.Shape{Columns: common})
	if err != nil {
		return nil, err
	}
	for _, c := range t.columns {
		// PostgreSQL is read with its floats widened.
		c.same = c.same && c.to.family != Floats
	}
	return &Likeness{columns: t.columns}, nil
}

// Append appends the likeness of a row.
func (l *Likeness) Append(dst, row change.Row) change.Row {
	return mapFields(dst, row, func(i int, dst, value []byte) ([]byte, bool) {
		switch c := l.columns[i]; c.to.family {
		case Decimals:
			l.text = c.Carry(l.text[:0], value)
			if d, ok := parseDecimal(l.text); ok {
				return d.trimmed().append(dst, 0), true
			}
			return append(dst, l.text...), true
		case Documents:
			l.text = c.Carry(l.text[:0], value)
			return appendDocument(dst, l.text), true
		default:
			return c.Carry(dst, value), true
		}
	})
}

// appendDocument spells JSON with no spaces, its names in order, and each number in one way.
func appendDocument(dst, text []byte) []byte {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.UseNumber()
	var document any
	if !json.Valid(text) || decoder.Decode(&document) != nil {
		return append(dst, text...)
	}
	spelled, _ := json.Marshal(plainNumbers(document)) // what was decoded can be encoded
	return append(dst, spelled...)
}

func plainNumbers(document any) any {
	switch v := document.(type) {
	case json.Number:
		if d, ok := parseDecimal([]byte(v)); ok {
			return json.Number(d.trimmed().append(nil, 0))
		}
	case []any:
		for i := range v {
			v[i] = plainNumbers(v[i])
		}
	case map[string]any:
		for name := range v {
			v[name] = plainNumbers(v[name])
		}
	}
	return document
}

// Widens reports whether every value of one type is spelled alike in another.
func Widens(from, to change.Column) bool {
	return from.Type == to.Type && from.Modifier == to.Modifier || FamilyOf(from) == Integers && FamilyOf(to) == Integers && bits(from.Type) <= bits(to.Type)
}
