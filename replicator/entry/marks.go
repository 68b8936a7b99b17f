package entry

import (
	"encoding/binary"
	"iter"
	"strconv"

	"cdr.example/cdr/replicator/change"
	"cdr.example/cdr/replicator/typemap"
)

// The Modifiers of the columns in which a device may send what is not a value of their type.
const (
	// Numbered is the key that the device's hub numbers, and Referring a foreign key to one. They may hold a Name.
	Numbered  = -3
	Referring = -4
	// masked, less any precision and one, is that of a date which the sender holds as text. It may be Misspelt.
	masked = -5
)

// Masked marks a column of dates or timestamps.
func Masked(c change.Column) change.Column {
	c.Modifier = masked - 1 - c.Modifier
	return c
}

// IsDate reports whether a column holds dates or timestamps.
func IsDate(c change.Column) bool {
	return typemap.FamilyOf(c) == typemap.Dates || typemap.FamilyOf(c) == typemap.Timestamps
}

// Neither of these begins an integer of that length or a date of our era, in any Format.
const (
	nameMark     = 0xff
	nameSize     = 18
	misspeltMark = 0xfe
)

// Name stands for the real id of a row that a device has made, until the device knows that.
type Name struct {
	// Serial is the row's alone. Local is its id at the device, which later rows may have too.
	Serial, Local int64
	// Displaces is set if foreign keys at the device may hold that id, and mean a row that it lacks.
	Displaces bool
}

// Value spells the name in a row.
func (n Name) Value() []byte {
	head := []byte{nameMark, 0}
	if n.Displaces {
		head[1] = 1
	}
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(head, uint64(n.Serial)), uint64(n.Local))
}

// NameIn returns the name that a value is, if it is one.
func NameIn(c change.Column, value []byte) (_ Name, ok bool) {
	if c.Modifier != Numbered && c.Modifier != Referring || len(value) != nameSize || value[0] != nameMark {
		return Name{}, false
	}
	return Name{int64(binary.BigEndian.Uint64(value[2:])), int64(binary.BigEndian.Uint64(value[10:])), value[1] != 0}, true
}

// Misspell stands for text that is no date under its sender's mask.
func Misspell(text string) []byte { return append([]byte{misspeltMark}, text...) }

// Misspelt returns the text that a value stands for, if it is from Misspell.
func Misspelt(c change.Column, value []byte) (text string, ok bool) {
	if c.Modifier > masked || len(value) == 0 || value[0] != misspeltMark {
		return "", false
	}
	return string(value[1:]), true
}

// Marked reports whether a column has one of those Modifiers.
func Marked(c change.Column) bool { return c.Modifier <= Numbered }

// Unmarked returns a column without them.
func Unmarked(c change.Column) change.Column {
	if Marked(c) {
		c.Modifier = max(-1, masked-1-c.Modifier)
	}
	return c
}

// PlainShape returns a shape without them.
func PlainShape(shape *change.Shape) *change.Shape {
	plain := &change.Shape{KeyLen: shape.KeyLen, Format: shape.Format}
	for _, c := range shape.Columns {
		plain.Columns = append(plain.Columns, Unmarked(c))
	}
	return plain
}

// Plain returns a change of a marked shape as people are shown it: with local ids for names, and NULL for what is misspelt.
func Plain(shape *change.Shape, c change.Change) change.Change {
	c, _ = MapChange(c, func(i int, value []byte) ([]byte, error) {
		if name, named := NameIn(shape.Columns[i], value); named {
			value, _ = SpellID(shape.Columns[i], shape.Format, name.Local) // the column has held it
		} else if _, misspelt := Misspelt(shape.Columns[i], value); misspelt {
			value = nil
		}
		return value, nil
	})
	return c
}

// Names yields the names in a change, with their columns.
func Names(shape *change.Shape, c change.Change) iter.Seq2[change.Column, Name] {
	return func(yield func(change.Column, Name) bool) {
		for _, row := range []change.Row{c.Old, c.New} {
			for i := 0; len(row) > 0 && c.Op != change.Truncate; i++ {
				var field change.Field
				field, row = row.Cut()
				if name, named := NameIn(shape.Columns[i], field.Value()); named && !yield(shape.Columns[i], name) {
					return
				}
			}
		}
	}
}

var integerSizes = map[string]int{typemap.Int2: 2, typemap.Int4: 4, typemap.Int8: 8}

// ID reads an integer, unless the value is none.
func ID(c change.Column, format change.Format, value []byte) (id int64, ok bool) {
	text, ok := Text(c, format, value)
	id, err := strconv.ParseInt(text, 10, 64)
	return id, ok && err == nil
}

// SpellID returns the value of an integer, unless it does not fit the column.
func SpellID(c change.Column, format change.Format, id int64) ([]byte, error) {
	if format != change.PostgresBinary {
		return strconv.AppendInt(nil, id, 10), nil
	}
	size := integerSizes[c.Type]
	if spare := 64 - 8*size; size == 0 || id<<spare>>spare != id {
		return nil, Refusal("an id does not fit column %s (%s)", c.Name, c.Type)
	}
	return binary.BigEndian.AppendUint64(nil, uint64(id))[8-size:], nil
}

// Text returns a value as PostgreSQL would print it; a Name as its local id. It cannot read the binary form of every type.
func Text(c change.Column, format change.Format, value []byte) (_ string, ok bool) {
	if name, ok := NameIn(c, value); ok {
		return strconv.FormatInt(name.Local, 10), true
	}
	if text, ok := Misspelt(c, value); ok {
		return text, true
	}
	if class, payload, stray := typemap.Stray(value); format == change.Portable && stray && class == typemap.Blob {
		return string(typemap.AppendBytes(nil, payload)), true
	} else if format == change.Portable && stray {
		return string(payload), true
	}
	if format != change.PostgresBinary {
		return string(value), true
	}
	conversion, err := typemap.NewConversion(Unmarked(c), format, Unmarked(c))
	if err == nil {
		value, err = conversion.Append(nil, value)
	}
	return string(value), err == nil
}

// MapRow returns a row in which edit has replaced each value that is there; with nil, by NULL.
func MapRow(row change.Row, edit func(i int, value []byte) ([]byte, error)) (out change.Row, err error) {
	out = make(change.Row, 0, len(row))
	for i := 0; len(row) > 0; i++ {
		var field change.Field
		if field, row = row.Cut(); field.Value() == nil {
			out = append(out, field...)
			continue
		}
		value, err := edit(i, field.Value())
		switch {
		case err != nil:
			return nil, err
		case value == nil:
			out = out.AppendNull()
		default:
			out = out.Append(value)
		}
	}
	return out, nil
}

// MapChange is MapRow for both of a change's rows.
func MapChange(c change.Change, edit func(i int, value []byte) ([]byte, error)) (_ change.Change, err error) {
	if c.Op == change.Truncate {
		return c, nil
	}
	if c.Old, err = MapRow(c.Old, edit); err == nil {
		c.New, err = MapRow(c.New, edit)
	}
	return c, err
}
