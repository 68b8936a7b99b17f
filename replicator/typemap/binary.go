package typemap

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"math"
	"strconv"
	"strings"

	"cdr.example/cdr/replicator/change"
)

// decoder appends the text that PostgreSQL prints for a binary value, and reports whether that was well formed.
type decoder func(dst, value []byte) (_ []byte, ok bool)

var decoders = map[string]decoder{
	Text: decodeText, Varchar: decodeText, Char: decodeText, "name": decodeText, "citext": decodeText, "xml": decodeText, JSON: decodeText,
	JSONB: func(dst, value []byte) ([]byte, bool) {
		text, ok := bytes.CutPrefix(value, []byte{1}) // a version
		return append(dst, text...), ok
	},
	Bytea: func(dst, value []byte) ([]byte, bool) { return AppendBytes(dst, value), true },
	Bool:  fixed(1, func(dst []byte, n int64) []byte { return append(dst, "ft"[n&1]) }),
	Int2:  fixed(2, appendInt), Int4: fixed(4, appendInt), Int8: fixed(8, appendInt),
	Float4: fixed(4, func(dst []byte, n int64) []byte {
		return AppendFloat(dst, float64(math.Float32frombits(uint32(n))), 32)
	}),
	Float8: fixed(8, func(dst []byte, n int64) []byte { return AppendFloat(dst, math.Float64frombits(uint64(n)), 64) }),
	Date:   fixed(4, func(dst []byte, n int64) []byte { return appendDate(dst, WidenDate(n)) }),
	Time:   fixed(8, appendClock),

	Timestamp:   fixed(8, func(dst []byte, n int64) []byte { return appendTimestamp(dst, n, Timestamp) }),
	Timestamptz: fixed(8, func(dst []byte, n int64) []byte { return appendTimestamp(dst, n, Timestamptz) }),

	Numeric: decodeNumeric, UUID: decodeUUID,
	"interval": decodeInterval, "timetz": decodeTimetz, "inet": decodeAddress, "cidr": decodeAddress, "macaddr": decodeMAC, "macaddr8": decodeMAC,
	"bit": decodeBits, "varbit": decodeBits,
}

// decoderOf returns nil for a type that has none.
func decoderOf(c change.Column) decoder {
	if c.Modifier == change.Enum {
		return decodeText
	}
	if name, array := strings.CutPrefix(c.Type, "_"); array && decoders[name] != nil {
		return func(dst, value []byte) ([]byte, bool) { return decodeArray(dst, value, decoders[name]) }
	}
	return decoders[c.Type]
}

func decodeText(dst, value []byte) ([]byte, bool) { return append(dst, value...), true }

func appendInt(dst []byte, n int64) []byte { return strconv.AppendInt(dst, n, 10) }

// fixed decodes a type that is sent as one integer of a size.
func fixed(size int, spell func(dst []byte, n int64) []byte) decoder {
	return func(dst, value []byte) ([]byte, bool) {
		n, ok := ReadInt(value)
		return spell(dst, n), ok && len(value) == size
	}
}

// ReadInt reads a binary integer of 1, 2, 4 or 8 bytes.
func ReadInt(value []byte) (_ int64, ok bool) {
	switch len(value) {
	case 1:
		return int64(value[0]), true
	case 2:
		return int64(int16(binary.BigEndian.Uint16(value))), true
	case 4:
		return int64(int32(binary.BigEndian.Uint32(value))), true
	case 8:
		return int64(binary.BigEndian.Uint64(value)), true
	}
	return 0, false
}

// WidenDate turns the ends of a binary date's range into Past and Future.
func WidenDate(day int64) int64 {
	switch day {
	case math.MaxInt32:
		return Future
	case math.MinInt32:
		return Past
	}
	return day
}

var numericSpecials = map[uint16]string{0xC000: "NaN", 0xD000: "Infinity", 0xF000: "-Infinity"}

// decodeNumeric reads four int16s (groups, weight, sign, scale), then groups of four digits.
func decodeNumeric(dst, value []byte) ([]byte, bool) {
	word := func(i int) uint16 { return binary.BigEndian.Uint16(value[2*i:]) }
	if len(value) < 8 || len(value) != 8+2*int(word(0)) {
		return dst, false
	}
	groups, weight, sign, scale := int(word(0)), int(int16(word(1))), word(2), int(word(3))
	if sign >= 0xC000 {
		return append(dst, numericSpecials[sign]...), true
	} else if sign != 0 {
		dst = append(dst, '-')
	}
	group := func(i int) int64 {
		if i < 0 || i >= groups {
			return 0
		}
		return int64(word(4 + i))
	}
	dst = appendInt(dst, group(min(weight, 0)))
	for i := 1; i <= weight; i++ {
		dst = appendPadded(dst, group(i), 4)
	}
	if scale == 0 {
		return dst, true
	}
	dst = append(dst, '.')
	end := len(dst) + scale
	for i := weight + 1; len(dst) < end; i++ {
		dst = appendPadded(dst, group(i), 4)
	}
	return dst[:end], true
}

func decodeUUID(dst, value []byte) ([]byte, bool) {
	if len(value) != uuidBytes {
		return dst, false
	}
	for _, n := range [...]int{4, 2, 2, 2, 6} {
		dst, value = append(hex.AppendEncode(dst, value[:n]), '-'), value[n:]
	}
	return dst[:len(dst)-1], true
}
