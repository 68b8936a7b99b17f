package typemap

import (
	"fmt"
	"strings"

	"cdr.example/cdr/replicator/change"
)

// The types by which other engines describe their columns.
const (
	Bool        = "bool"
	Int2        = "int2"
	Int4        = "int4"
	Int8        = "int8"
	Numeric     = "numeric"
	Float4      = "float4"
	Float8      = "float8"
	Text        = "text"
	Varchar     = "varchar"
	Char        = "bpchar"
	Bytea       = "bytea"
	Date        = "date"
	Time        = "time"
	Timestamp   = "timestamp"
	Timestamptz = "timestamptz"
	JSON        = "json"
	JSONB       = "jsonb"
	UUID        = "uuid"
	// Any is that of a column with no type. All its values are strays.
	Any = "any"
)

// Family is a set of types whose values are spelled alike.
type Family uint8

// The families.
const (
	// Others are PostgreSQL's own types, such as arrays and intervals. Elsewhere they are kept as their text.
	Others Family = iota
	Anything
	Texts
	Bools
	Integers
	Decimals
	Floats
	Dates
	Timestamps
	Times
	Blobs
	UUIDs
	Documents
)

var families = map[string]Family{
	Any: Anything, Text: Texts, Varchar: Texts, Char: Texts, "name": Texts, "citext": Texts,
	Bool: Bools, Int2: Integers, Int4: Integers, Int8: Integers, Numeric: Decimals, Float4: Floats, Float8: Floats,
	Date: Dates, Timestamp: Timestamps, Timestamptz: Timestamps, Time: Times,
	Bytea: Blobs, UUID: UUIDs, JSON: Documents, JSONB: Documents,
}

// FamilyOf returns the family of a column's type. An enum is one of the Texts.
func FamilyOf(c change.Column) Family {
	if c.Modifier == change.Enum {
		return Texts
	}
	return families[c.Type]
}

func (f Family) isNumber() bool { return f >= Bools && f <= Floats }
func (f Family) isDay() bool    { return f == Dates || f == Timestamps }

// Mapped reports whether another engine can take the values of a column.
func Mapped(c change.Column) bool { return c.Type == Any || decoderOf(c) != nil }

// header is what PostgreSQL adds to the modifier of a type of varying length.
const header = 4

// Plain returns a type with no limit on its length or precision.
func Plain(name string) change.Column { return change.Column{Type: name, Modifier: -1} }

// Sized returns a Varchar or Char of n characters, or a Time, Timestamp or Timestamptz with n digits after the second.
func Sized(name string, n int) change.Column {
	if families[name] == Texts {
		n += header
	}
	return change.Column{Type: name, Modifier: int32(n)}
}

// Size returns the n of a Sized type, if it has one.
func Size(c change.Column) (n int, ok bool) {
	switch FamilyOf(c) {
	case Texts:
		return int(c.Modifier) - header, c.Modifier >= header
	case Times, Timestamps:
		return int(c.Modifier), c.Modifier >= 0
	}
	return 0, false
}

// Decimal returns a Numeric with precision digits, of which scale follow the point.
func Decimal(precision, scale int) change.Column {
	return change.Column{Type: Numeric, Modifier: int32(precision<<16|scale&0x7ff) + header}
}

// Digits returns the precision and scale of a Decimal, if it has them. The scale may be negative, or exceed the precision.
func Digits(c change.Column) (precision, scale int, ok bool) {
	packed := int(c.Modifier) - header
	return packed >> 16, (packed&0x7ff ^ 0x400) - 0x400, c.Type == Numeric && packed >= 0
}

// Name spells a type for people, as PostgreSQL's DDL may.
func Name(c change.Column) string {
	if element, ok := strings.CutPrefix(c.Type, "_"); ok {
		return Name(change.Column{Type: element, Modifier: c.Modifier}) + "[]"
	}
	if precision, scale, ok := Digits(c); ok {
		return fmt.Sprintf("%s(%d,%d)", c.Type, precision, scale)
	}
	if n, ok := Size(c); ok {
		return fmt.Sprintf("%s(%d)", c.Type, n)
	}
	return c.Type
}

// bits returns the size of an integer or a float.
func bits(name string) int {
	switch name {
	case Int2:
		return 16
	case Int4, Float4:
		return 32
	}
	return 64
}

// LowerASCII folds letter case as SQLite does, and as PostgreSQL does in the locale C.
func LowerASCII[T string | []byte](text T) T {
	lower := append([]byte{}, text...)
	for i, c := range lower {
		if 'A' <= c && c <= 'Z' {
			lower[i] += 'a' - 'A'
		}
	}
	return T(lower)
}
