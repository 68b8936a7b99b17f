package filter

import (
	"bytes"
	"cmp"
	"math"

	"github.com/cockroachdb/apd/v3"

	"cdr.example/cdr/replicator/change"
	"cdr.example/cdr/replicator/typemap"
)

// kind is a type. Among numbers, and among times, each converts to the later ones.
type kind uint8

const (
	kindUnknown kind = iota // a string or NULL, which takes the type that its place asks for
	kindOther               // good only for IS NULL
	kindBool
	kindEnum
	kindUUID
	kindInt2
	kindInt4
	kindInt8
	kindNumeric
	kindFloat4
	kindFloat8
	kindVarchar
	kindChar
	kindText
	kindDate
	kindTimestamp
	kindTimestamptz
)

// kindNames holds PostgreSQL's names for the built-in types.
var kindNames = [...]string{
	kindBool: "bool", kindUUID: "uuid", kindInt2: "int2", kindInt4: "int4", kindInt8: "int8", kindNumeric: "numeric",
	kindFloat4: "float4", kindFloat8: "float8", kindVarchar: "varchar", kindChar: "bpchar", kindText: "text",
	kindDate: "date", kindTimestamp: "timestamp", kindTimestamptz: "timestamptz",
}

// dataType is a kind with the name of its type, which tells enums apart.
type dataType struct {
	kind
	name string
}

func (k kind) dataType() dataType { return dataType{k, kindNames[k]} }

func typeOf(column change.Column) dataType {
	if column.Modifier == change.Enum {
		return dataType{kindEnum, column.Type}
	}
	for k, name := range kindNames {
		if name != "" && name == column.Type {
			return kind(k).dataType()
		}
	}
	return dataType{kindOther, column.Type}
}

// Collated reports whether the column is one that Spell wants spelled with COLLATE "C".
func Collated(column change.Column) bool { return typeOf(column).isText() }

func (k kind) isInt() bool    { return k >= kindInt2 && k <= kindInt8 }
func (k kind) isFloat() bool  { return k == kindFloat4 || k == kindFloat8 }
func (k kind) isNumber() bool { return k >= kindInt2 && k <= kindFloat8 }
func (k kind) isText() bool   { return k >= kindVarchar && k <= kindText }
func (k kind) isTime() bool   { return k >= kindDate }

// bits returns the size of an integer or a float.
func (k kind) bits() int {
	switch k {
	case kindInt2:
		return 16
	case kindInt4, kindFloat4:
		return 32
	}
	return 64
}

// holds reports whether an integer type has room for a value.
func (k kind) holds(i int64) bool {
	spare := 64 - k.bits()
	return i<<spare>>spare == i
}

// commonType returns the type that PostgreSQL gives a choice between two values.
func commonType(a, b dataType) (_ dataType, ok bool) {
	switch {
	case a.kind == kindOther || b.kind == kindOther:
		return a, false
	case a.kind == kindUnknown:
		return b, true
	case a.isNumber() && b.isNumber(), a.isTime() && b.isTime():
		return max(a.kind, b.kind).dataType(), true
	}
	return a, a == b || b.kind == kindUnknown || a.isText() && b.isText()
}

// operandType returns the type in which PostgreSQL applies an operator to two values.
func operandType(a, b dataType) (_ dataType, ok bool) {
	t, ok := commonType(a, b)
	switch {
	case t.kind == kindFloat4 && a.kind != b.kind && a.isNumber() && b.isNumber():
		t = kindFloat8.dataType()
	case t.isText() && max(a.kind, b.kind) == kindChar:
		t = kindChar.dataType()
	case t.isText() || t.kind == kindUnknown:
		t = kindText.dataType()
	}
	return t, ok
}

// value is a value of any kind, and a nil *value is NULL. It belongs to the
// expression that returned it, and lasts until that is evaluated again.
type value struct {
	// i holds an integer; a bool as 0 or 1; a date in days, or a timestamp in
	// microseconds, since 2000, with the ends of its range for the infinities.
	i int64
	f float64
	d apd.Decimal
	// s holds text, an enum's label or the 16 bytes of a UUID.
	s []byte
}

var yes, no = &value{i: 1}, &value{}

func truth(b bool) *value {
	if b {
		return yes
	}
	return no
}

// order returns the function that compares values of a kind.
func (k kind) order() func(a, b *value) int {
	switch {
	case k == kindNumeric:
		return func(a, b *value) int { return compareNumerics(&a.d, &b.d) }
	case k.isFloat():
		// Go puts NaN below all numbers, and PostgreSQL above.
		return func(a, b *value) int { return cmp.Compare(-b.f, -a.f) }
	case k == kindChar:
		return func(a, b *value) int { return bytes.Compare(unpadded(a.s), unpadded(b.s)) }
	case k.isText() || k == kindEnum || k == kindUUID:
		return func(a, b *value) int { return bytes.Compare(a.s, b.s) }
	}
	return func(a, b *value) int { return cmp.Compare(a.i, b.i) }
}

func unpadded(s []byte) []byte { return bytes.TrimRight(s, " ") }

// conversion returns the function that turns values of one kind into those of a
// kind that commonType or operandType chose, or nil if they are that already.
func conversion(from, to kind) func(out, in *value) error {
	switch {
	case from.isInt() && to == kindNumeric:
		return func(out, in *value) error { out.d.SetInt64(in.i); return nil }
	case from.isInt() && to == kindFloat4:
		return func(out, in *value) error { out.f = float64(float32(in.i)); return nil }
	case from.isInt() && to == kindFloat8:
		return func(out, in *value) error { out.f = float64(in.i); return nil }
	case from == kindNumeric && to.isFloat():
		return func(out, in *value) (err error) { out.f, err = numericToFloat(&in.d, to); return err }
	case from == kindChar && to != kindChar:
		return func(out, in *value) error { out.s = unpadded(in.s); return nil }
	case from == kindDate && to != kindDate:
		return func(out, in *value) error { out.i = typemap.Midnight(in.i); return nil }
	}
	return nil
}

// rounded returns a float with the precision of a kind.
func (k kind) rounded(f float64) float64 {
	if k == kindFloat4 {
		return float64(float32(f))
	}
	return f
}

func infinite(f float64) bool { return math.IsInf(f, 0) }
