package typemap

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"unicode/utf8"

	"cdr.example/cdr/replicator/change"
)

// dataType is a column with its family.
type dataType struct {
	change.Column
	family Family
}

func typeOf(c change.Column) dataType { return dataType{c, FamilyOf(c)} }

// Conversion gives the values of one column in the type of another. It is not safe for concurrent use.
type Conversion struct {
	from, to dataType
	// decode is nil unless the values are binary.
	decode  decoder
	decoded []byte
	// same is set if only strays need any work.
	same bool
	// Key, once set, refuses a value that would not come back as it is, since two keys could then become one.
	Key bool
}

// Unfit says that a value cannot be had in a column's type. It never holds the value.
type Unfit struct{ Column change.Column }

func (u *Unfit) Error() string {
	return fmt.Sprintf("a value does not fit column %s (%s) unchanged", u.Column.Name, Name(u.Column))
}

// NewConversion fails if no value of the one type can be had in the other.
func NewConversion(from change.Column, format change.Format, to change.Column) (*Conversion, error) {
	c := &Conversion{from: typeOf(from), to: typeOf(to)}
	switch {
	case !Mapped(from):
		return nil, fmt.Errorf("values of type %s pass only from PostgreSQL to PostgreSQL", Name(from))
	case !passes(c.from, c.to):
		return nil, fmt.Errorf("%s cannot hold values of type %s", Name(to), Name(from))
	case format == change.PostgresBinary:
		c.decode = decoderOf(from)
	}
	// SQLite does not keep text within its declared length.
	_, sized := Size(to)
	c.same = from.Type == to.Type && from.Modifier == to.Modifier && to.Type != Char && (!sized || c.to.family != Texts)
	return c, nil
}

func passes(from, to dataType) bool {
	switch a, b := from.family, to.family; {
	case b == Others:
		// With a modifier PostgreSQL would round as it reads.
		return from.Type == to.Type && from.Modifier == to.Modifier || (a == Texts || a == Anything) && (to.Modifier < 0 || to.Type == "bit" || to.Type == "varbit")
	case a == b, a == Anything, b == Anything, a == Texts, b == Texts:
		return true
	default:
		return a.isNumber() && b.isNumber() || a.isDay() && b.isDay() || min(a, b) == Blobs && max(a, b) == UUIDs
	}
}

// Append appends the text of a value, which is not NULL, in the other type. It is a stray only if that is Any.
// The error is an *Unfit.
func (c *Conversion) Append(dst, value []byte) ([]byte, error) {
	from, text, ok := c.read(value)
	out := dst
	switch {
	case !ok:
	case c.same && from == c.from:
		return append(dst, text...), nil
	case c.Key:
		out, ok = c.appendKey(dst, value, text, from)
	default:
		out, ok = convert(dst, text, from, c.to)
	}
	if !ok {
		return dst, &Unfit{c.to.Column}
	}
	return out, nil
}

// Carry is Append for a change.Portable row: a value that does not fit, or is not Natural there, becomes a stray.
func (c *Conversion) Carry(dst, value []byte) []byte {
	out, err := c.Append(dst, value)
	if err == nil && (c.to.family != Texts || Natural(c.to.Column, out[len(dst):])) {
		return out
	}
	if from, text, ok := c.read(value); ok {
		if out, ok = toStray(dst, text, from); ok {
			return out
		}
	}
	return AppendStray(dst, Blob, value)
}

// read returns a value's text, and the type that it really has.
func (c *Conversion) read(value []byte) (_ dataType, text []byte, ok bool) {
	if c.decode != nil {
		c.decoded, ok = c.decode(c.decoded[:0], value)
		return c.from, c.decoded, ok
	}
	if class, payload, stray := Stray(value); stray {
		from, text := resolve(class, payload)
		return from, text, true
	}
	return c.from, value, true
}

func convert(dst, text []byte, from, to dataType) (_ []byte, ok bool) {
	if !passes(from, to) {
		return dst, false
	}
	switch to.family {
	case Anything:
		return toStray(dst, text, from)
	case Texts:
		return toText(dst, text, from, to)
	case Bools, Integers, Decimals, Floats:
		return toNumber(dst, unpadded(text, from), from, to)
	case Dates, Timestamps:
		return toDay(dst, unpadded(text, from), to)
	case Times:
		return toTime(dst, unpadded(text, from), to)
	case Blobs:
		return toBytes(dst, text, from)
	case UUIDs:
		return toUUID(dst, unpadded(text, from), from)
	case Documents:
		return append(dst, text...), from.family == Documents || json.Valid(text)
	}
	return append(dst, text...), true
}

// unpadded drops the spaces that end a Char, which mean nothing.
func unpadded(text []byte, of dataType) []byte {
	if of.Type == Char {
		return bytes.TrimRight(text, " ")
	}
	return text
}

// nameBytes is the length at which PostgreSQL cuts a value of its type name.
const nameBytes = 63

func toText(dst, text []byte, from, to dataType) (_ []byte, ok bool) {
	switch text, ok = unpadded(text, from), true; from.family {
	case Blobs:
		text, ok = ParseBytes(nil, text)
	case Floats:
		text, ok = toNumber(nil, text, from, from)
	}
	if n, sized := Size(to.Column); sized && len(text) > n && utf8.RuneCount(text) > n {
		return dst, false
	}
	cut := to.Type == Char && bytes.HasSuffix(text, []byte(" ")) || to.Type == "name" && len(text) > nameBytes
	return append(dst, text...), ok && !cut && utf8.Valid(text)
}

func toBytes(dst, text []byte, from dataType) (_ []byte, ok bool) {
	switch from.family {
	case Blobs:
		return append(dst, text...), true
	case UUIDs:
		text, ok = ParseUUID(nil, text)
		return AppendBytes(dst, text), ok
	}
	return AppendBytes(dst, unpadded(text, from)), true
}

func toUUID(dst, text []byte, from dataType) (_ []byte, ok bool) {
	var room [uuidBytes]byte
	parse := ParseUUID
	if from.family == Blobs {
		parse = ParseBytes
	}
	if text, ok = parse(room[:0], text); !ok {
		return dst, false
	}
	return decodeUUID(dst, text)
}

const uuidBytes = 16

// ParseUUID appends the bytes of a UUID, in which a hyphen may follow any four digits.
func ParseUUID(dst, text []byte) (_ []byte, ok bool) {
	start := len(dst)
	for len(text) >= 4 {
		var err error
		if dst, err = hex.AppendDecode(dst, text[:4]); err != nil {
			return dst, false
		}
		if text = text[4:]; len(text) > 1 && text[0] == '-' {
			text = text[1:]
		}
	}
	return dst, len(text) == 0 && len(dst)-start == uuidBytes
}
