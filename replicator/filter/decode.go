package filter

import (
	"encoding/binary"
	"encoding/hex"
	"math"
	"strconv"
	"strings"

	"cdr.example/cdr/replicator/change"
)

// decoder reads a field into a value, and reports whether it was well formed.
type decoder func(out *value, field []byte) bool

func (k kind) decoder(format change.Format) decoder {
	switch {
	case k == kindOther || k == kindEnum || k.isText():
		return func(out *value, field []byte) bool { out.s = field; return true }
	case format == change.PostgresBinary:
		return k.binaryDecoder()
	}
	return k.textDecoder()
}

func (k kind) binaryDecoder() decoder {
	switch k {
	case kindNumeric:
		return func(out *value, field []byte) bool { return decodeNumeric(&out.d, field) }
	case kindUUID:
		return func(out *value, field []byte) bool { out.s = field; return true }
	case kindFloat4:
		return func(out *value, field []byte) bool {
			ok := decodeInt(out, field)
			out.f = float64(math.Float32frombits(uint32(out.i)))
			return ok
		}
	case kindFloat8:
		return func(out *value, field []byte) bool {
			ok := decodeInt(out, field)
			out.f = math.Float64frombits(uint64(out.i))
			return ok
		}
	case kindDate:
		return func(out *value, field []byte) bool {
			ok := decodeInt(out, field)
			switch out.i {
			case math.MaxInt32:
				out.i = future
			case math.MinInt32:
				out.i = past
			}
			return ok
		}
	}
	return decodeInt
}

func decodeInt(out *value, field []byte) bool {
	switch len(field) {
	case 1:
		out.i = int64(field[0])
	case 2:
		out.i = int64(int16(binary.BigEndian.Uint16(field)))
	case 4:
		out.i = int64(int32(binary.BigEndian.Uint32(field)))
	case 8:
		out.i = int64(binary.BigEndian.Uint64(field))
	default:
		return false
	}
	return true
}

// textDecoder reads literals too, so it accepts nothing that PostgreSQL would
// refuse or read differently.
func (k kind) textDecoder() decoder {
	switch {
	case k.isInt():
		return func(out *value, field []byte) bool {
			var err error
			out.i, err = strconv.ParseInt(string(field), 10, k.bits())
			return err == nil
		}
	case k.isFloat():
		return func(out *value, field []byte) (ok bool) { out.f, ok = parseFloat(field, k); return ok }
	case k.isTime():
		return func(out *value, field []byte) (ok bool) { out.i, ok = parseTime(field, k); return ok }
	case k == kindNumeric:
		return func(out *value, field []byte) bool { return parseNumeric(&out.d, field) }
	case k == kindUUID:
		return parseUUID
	}
	return parseBool
}

func parseFloat(text []byte, k kind) (_ float64, ok bool) {
	f, err := strconv.ParseFloat(string(text), k.bits())
	significant := true
	for _, c := range text {
		significant = significant && c != 'e' && c != 'E'
		if underflow := f == 0 && significant && c >= '1' && c <= '9'; underflow || c == 'x' || c == 'X' {
			return 0, false
		}
	}
	return f, err == nil
}

func parseUUID(out *value, text []byte) bool {
	out.s = out.s[:0]
	for len(text) >= 4 {
		var err error
		if out.s, err = hex.AppendDecode(out.s, text[:4]); err != nil {
			return false
		}
		if text = text[4:]; len(text) > 1 && text[0] == '-' {
			text = text[1:]
		}
	}
	return len(text) == 0 && len(out.s) == 16
}

func parseBool(out *value, text []byte) bool {
	switch strings.ToLower(string(text)) {
	case "t", "true", "y", "yes", "on", "1":
		out.i = 1
	case "f", "false", "n", "no", "off", "0":
		out.i = 0
	default:
		return false
	}
	return true
}
