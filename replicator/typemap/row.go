package typemap

import (
	"encoding/binary"
	"fmt"

	"cdr.example/cdr/replicator/change"
)

// Translation gives rows of one shape in another, which has the same columns in other types.
// A row may stop short, as a key does. It is not safe for concurrent use.
type Translation struct {
	To      *change.Shape
	columns []*Conversion
}

// NewTranslation fails, and names the column, if two types have no Conversion.
func NewTranslation(from, to *change.Shape) (t *Translation, err error) {
	t = &Translation{To: to, columns: make([]*Conversion, len(from.Columns))}
	for i, c := range from.Columns {
		if t.columns[i], err = NewConversion(c, from.Format, to.Columns[i]); err != nil {
			return nil, fmt.Errorf("column %s: %w", c.Name, err)
		}
		t.columns[i].Key = i < from.KeyLen
	}
	return t, nil
}

// Append appends a row in which what does not fit is NULL. The error is an *Unfit for the first such value.
func (t *Translation) Append(dst, row change.Row) (_ change.Row, unfit error) {
	dst = mapFields(dst, row, func(i int, dst, value []byte) ([]byte, bool) {
		dst, err := t.columns[i].Append(dst, value)
		if unfit == nil {
			unfit = err
		}
		return dst, err == nil
	})
	return dst, unfit
}

// Carry appends a row in which what does not fit is a stray. Strays stay as they are if the shape is change.Portable.
func (t *Translation) Carry(dst, row change.Row) change.Row {
	return mapFields(dst, row, func(i int, dst, value []byte) ([]byte, bool) {
		if _, _, stray := Stray(value); stray && t.To.Format == change.Portable && t.columns[i].decode == nil {
			return append(dst, value...), true
		}
		return t.columns[i].Carry(dst, value), true
	})
}

// mapFields appends a row with what spell appends for each value, or NULL where that is not ok.
func mapFields(dst, row change.Row, spell func(i int, dst, value []byte) (_ []byte, ok bool)) change.Row {
	for i := 0; len(row) > 0; i++ {
		var field change.Field
		if field, row = row.Cut(); field.Value() == nil {
			dst = append(dst, field...)
			continue
		}
		start, null := len(dst), dst.AppendNull()
		spelled, ok := spell(i, null, field.Value())
		if dst = null; ok {
			dst = spelled
			binary.BigEndian.PutUint32(dst[start:], uint32(len(dst)-len(null)))
		}
	}
	return dst
}
