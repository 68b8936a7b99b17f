package change

import (
	"encoding/binary"
	"slices"
)

// Row is a sequence of fields, in the order of its Shape's columns. A field is
// a big-endian int32 length and that many bytes; two negative lengths stand for
// NULL and for a value that the log left out. The key's fields come first, so a
// key is a prefix of its row, and itself a Row.
type Row []byte

// Field is one field of a Row, with its length.
type Field []byte

const (
	lengthSize      = 4
	nullLength      = -1
	unchangedLength = -2
)

// Append adds a value that is not NULL.
func (r Row) Append(value []byte) Row {
	return append(binary.BigEndian.AppendUint32(r, uint32(len(value))), value...)
}

// AppendNull adds a NULL.
func (r Row) AppendNull() Row { return append(r, 0xff, 0xff, 0xff, 0xff) }

// AppendUnchanged adds a field whose value an update left alone and did not log.
func (r Row) AppendUnchanged() Row { return append(r, 0xff, 0xff, 0xff, 0xfe) }

// Cut splits off the first field.
func (r Row) Cut() (first Field, rest Row) {
	end := lengthSize + max(0, int(Field(r).length()))
	return Field(r[:end]), r[end:]
}

// Prefix returns the first n fields.
func (r Row) Prefix(n int) Row {
	rest := r
	for range n {
		_, rest = rest.Cut()
	}
	return r[:len(r)-len(rest)]
}

// Field returns field i.
func (r Row) Field(i int) Field {
	field, _ := r[len(r.Prefix(i)):].Cut()
	return field
}

// Without returns a new row in which the fields with the given indexes are unchanged.
func (r Row) Without(indexes []int) Row {
	out := make(Row, 0, len(r))
	for i := 0; len(r) > 0; i++ {
		var field Field
		if field, r = r.Cut(); slices.Contains(indexes, i) {
			out = out.AppendUnchanged()
		} else {
			out = append(out, field...)
		}
	}
	return out
}

// Partial reports whether any field is unchanged.
func (r Row) Partial() bool {
	for len(r) > 0 {
		var field Field
		if field, r = r.Cut(); field.Unchanged() {
			return true
		}
	}
	return false
}

// Over returns a new row: r, with its unchanged fields taken from base.
func (r Row) Over(base Row) Row {
	merged := make(Row, 0, max(len(r), len(base)))
	for len(r) > 0 {
		var field, older Field
		field, r = r.Cut()
		older, base = base.Cut()
		if field.Unchanged() {
			field = older
		}
		merged = append(merged, field...)
	}
	return merged
}

func (f Field) length() int32 { return int32(binary.BigEndian.Uint32(f)) }

// Null reports whether the field is NULL.
func (f Field) Null() bool { return f.length() == nullLength }

// Unchanged reports whether the log left the value out.
func (f Field) Unchanged() bool { return f.length() == unchangedLength }

// Value returns the field's bytes, which are nil only if it has no value.
func (f Field) Value() []byte {
	if f.length() < 0 {
		return nil
	}
	return f[lengthSize:]
}
