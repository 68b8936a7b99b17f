package filter

import (
	"cmp"
	"math"
	"strconv"
	"strings"

	"cdr.example/cdr/replicator/change"
	"cdr.example/cdr/replicator/typemap"
)

// decoder reads a field into a value, and reports whether it was well formed.
type decoder func(out *value, field []byte) bool

func (k kind) decoder(format change.Format) decoder {
	switch {
	case format == change.Portable && k != kindOther:
		return k.strayDecoder()
	case k == kindOther || k == kindEnum || k.isText():
		return func(out *value, field []byte) bool { out.s = field; return true }
	case format == change.PostgresBinary:
		return k.binaryDecoder()
	}
	return k.textDecoder()
}

// strayDecoder reads text, and strays that are values of the kind all the same.
func (k kind) strayDecoder() decoder {
	own, decode := typemap.Plain(cmp.Or(kindNames[k], typemap.Text)), k.decoder(change.Text)
	conversion, _ := typemap.NewConversion(typemap.Plain(typemap.Any), change.Portable, own) // any type can hold some of its values
	return func(out *value, field []byte) bool {
		if _, _, stray := typemap.Stray(field); !stray {
			return decode(out, field)
		}
		text, err := conversion.Append(nil, field)
		return err == nil && decode(out, text)
	}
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
			out.i = typemap.WidenDate(out.i)
			return ok
		}
	}
	return decodeInt
}

func decodeInt(out *value, field []byte) (ok bool) {
	out.i, ok = typemap.ReadInt(field)
	return ok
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
		return func(out *value, field []byte) (ok bool) {
			out.i, ok = typemap.ParseTime(field, kindNames[k])
			return ok
		}
	case k == kindNumeric:
		return func(out *value, field []byte) bool { return parseNumeric(&out.d, field) }
	case k == kindUUID:
		return func(out *value, field []byte) (ok bool) { out.s, ok = typemap.ParseUUID(out.s[:0], field); return ok }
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
