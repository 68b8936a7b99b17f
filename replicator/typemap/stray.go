package typemap

import (
	"bytes"
	"encoding/hex"
	"unicode/utf8"

	"cdr.example/cdr/replicator/change"
)

// Class is the type that a stray carries. Its numbers are part of the frame format.
type Class byte

// The classes. The payload of an Integer is its digits, and that of a Real is from AppendFloat. The others are their bytes.
const (
	Integer Class = 'i'
	Real    Class = 'r'
	String  Class = 't'
	Blob    Class = 'b'
)

// strayMark begins a stray. No value that PostgreSQL prints holds it.
const strayMark = 0

// AppendStray spells a value that is not Natural.
func AppendStray(dst []byte, class Class, payload []byte) []byte {
	return append(append(dst, strayMark, byte(class)), payload...)
}

// Stray takes a value of a change.Portable row apart, if it is a stray.
func Stray(value []byte) (class Class, payload []byte, ok bool) {
	if len(value) < 2 || value[0] != strayMark {
		return 0, nil, false
	}
	return Class(value[1]), value[2:], true
}

// Natural reports whether text is a value of a column's type, spelled as that is. Text may be longer than its column allows.
func Natural(c change.Column, text []byte) bool {
	switch FamilyOf(c) {
	case Anything:
		return false
	case Texts, Others:
		return (len(text) == 0 || text[0] != strayMark) && utf8.Valid(text)
	case Blobs:
		_, ok := ParseBytes(nil, text)
		return ok
	}
	var room [48]byte
	spelled, ok := convert(room[:0], text, typeOf(Plain(Text)), typeOf(c))
	return ok && bytes.Equal(spelled, text)
}

// AppendBytes spells a Bytea.
func AppendBytes(dst, value []byte) []byte { return hex.AppendEncode(append(dst, `\x`...), value) }

// ParseBytes appends the bytes that a Bytea spells.
func ParseBytes(dst, text []byte) (_ []byte, ok bool) {
	digits, ok := bytes.CutPrefix(text, []byte(`\x`))
	dst, err := hex.AppendDecode(dst, digits)
	return dst, ok && err == nil
}

// resolve returns a stray as a value of its class's type.
func resolve(class Class, payload []byte) (dataType, []byte) {
	switch class {
	case Integer:
		return dataType{Plain(Int8), Integers}, payload
	case Real:
		return dataType{Plain(Float8), Floats}, payload
	case Blob:
		return dataType{Plain(Bytea), Blobs}, AppendBytes(nil, payload)
	}
	return dataType{Plain(Text), Texts}, payload
}

// toStray spells a value in the class that is nearest to its type, and holds it exactly.
func toStray(dst, text []byte, from dataType) (_ []byte, ok bool) {
	switch from.family {
	case Bools, Integers:
		return convert(AppendStray(dst, Integer, nil), text, from, dataType{Plain(Int8), Integers})
	case Floats:
		return convert(AppendStray(dst, Real, nil), text, from, dataType{Plain(Float8), Floats})
	case Blobs:
		return ParseBytes(AppendStray(dst, Blob, nil), text)
	}
	return AppendStray(dst, String, unpadded(text, from)), true
}
