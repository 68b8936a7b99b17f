package mysql

import (
	"bytes"
	"encoding/hex"
	"encoding/json"
	"math"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/cockroachdb/apd/v3"

	"cdr.example/cdr/replicator/engine/sqldb"
	"cdr.example/cdr/replicator/typemap"
)

func quote(name string) string { return "`" + strings.ReplaceAll(name, "`", "``") + "`" }

func appendLiteral(dst, text []byte) []byte {
	dst = append(dst, '\'')
	for {
		at := bytes.IndexByte(text, '\'')
		if at < 0 {
			at = len(text)
		}
		if slash := bytes.IndexByte(text[:at], '\\'); slash >= 0 {
			at = slash
		}
		if dst = append(dst, text[:at]...); at == len(text) {
			return append(dst, '\'')
		}
		dst, text = append(dst, text[at], text[at]), text[at+1:]
	}
}

// oddTimes holds the forms in which spell gives the values that no calendar or clock has.
var oddTimes = map[string]*regexp.Regexp{
	"date":      regexp.MustCompile(`^\d{4}-\d\d-\d\d$`),
	"datetime":  regexp.MustCompile(`^\d{4}-\d\d-\d\d \d\d:\d\d:\d\d(\.\d*[1-9])?$`),
	"timestamp": regexp.MustCompile(`^0000-00-00 00:00:00$`),
	"time":      regexp.MustCompile(`^-?[1-8]?\d\d:\d\d:\d\d(\.\d*[1-9])?$`),
}

func (c *codec) Keeps(stray []byte) bool {
	switch class, payload, _ := typemap.Stray(stray); {
	case class == typemap.Integer:
		return c.own.Name == "tinyint" && c.family == typemap.Bools && string(payload) != "0" && string(payload) != "1"
	case class != typemap.String:
		return false
	case c.family == typemap.Texts:
		return c.addressBytes() == 0 && !typemap.Natural(c.Column, payload)
	default:
		_, fraction, _ := bytes.Cut(payload, []byte("."))
		form := oddTimes[c.own.Name]
		return form != nil && form.Match(payload) && len(fraction) <= c.own.Size && bytes.Equal(c.spell(nil, payload), stray)
	}
}

// Bind leaves ranges and lengths to strict mode, and checks what the server would change without a word.
func (c *codec) Bind(s *sqldb.Statement, value []byte) error {
	if _, payload, stray := typemap.Stray(value); stray {
		value = payload
	}
	literal, ok := c.literal(s.SQL, value)
	if !ok {
		return &typemap.Unfit{Column: c.Column}
	}
	s.SQL = literal
	return nil
}

func (c *codec) literal(dst, value []byte) (_ []byte, ok bool) {
	switch c.family {
	case typemap.Bools, typemap.Integers, typemap.Decimals:
		return c.number(dst, value)
	case typemap.Floats:
		return c.float(dst, value)
	case typemap.Dates, typemap.Timestamps:
		return appendLiteral(dst, bytes.TrimSuffix(value, []byte("+00"))), len(value) >= 10 && value[4] == '-' && !bytes.HasSuffix(value, []byte("BC"))
	case typemap.Blobs:
		digits, ok := bytes.CutPrefix(value, []byte(`\x`))
		padded := c.own.Name == "binary" && len(digits) != 2*c.own.Size
		return appendLiteral(append(dst, 'x'), digits), ok && !padded
	}
	switch codes, kept := c.charset.codes(value); {
	case c.labelled():
		return c.label(dst, string(value))
	case kept:
		return appendLiteral(append(dst, "_"+c.charset.gaps.name+" x"...), hex.AppendEncode(nil, codes)), true
	case c.addressBytes() > 0:
		address, err := netip.ParseAddr(string(value))
		ok = err == nil && address.String() == string(value) && address.BitLen() == 8*c.addressBytes()
	case c.Type == typemap.JSONB:
		ok = keepsNumbers(value)
	default:
		ok = c.charset == nil || c.charset.fits(value) && !c.cutsSpaces(value)
	}
	return appendLiteral(dst, value), ok
}

var textBytes = map[string]int{"tinytext": 1<<8 - 1, "text": 1<<16 - 1, "mediumtext": 1<<24 - 1}

// cutsSpaces reports whether a text ends in spaces that are past its column's end, of which even strict mode says nothing.
func (c *codec) cutsSpaces(value []byte) bool {
	if !bytes.HasSuffix(value, []byte(" ")) {
		return false
	}
	size := len(value)
	if c.charset.decode != nil {
		size = utf8.RuneCount(value)
	}
	limit, limited := textBytes[c.own.Name]
	return limited && size > limit
}

func (c *codec) number(dst, value []byte) (_ []byte, ok bool) {
	switch string(value) {
	case "f":
		return append(dst, '0'), true
	case "t":
		return append(dst, '1'), true
	}
	for i, b := range value {
		if b-'0' > 9 && b != '.' && (b != '-' || i > 0) {
			return dst, false
		}
	}
	// A year of one or two digits would be given a century, and a negative number is taken for its bits.
	changed := c.own.Name == "year" && len(value) < 3 && string(value) != "0" || c.own.Name == "bit" && bytes.HasPrefix(value, []byte("-"))
	return append(dst, value...), len(value) > 0 && !changed
}

// float spells the double that the server compares the column with.
func (c *codec) float(dst, value []byte) (_ []byte, ok bool) {
	f, err := strconv.ParseFloat(string(value), c.floatBits())
	ok = err == nil && !math.IsNaN(f) && !math.IsInf(f, 0)
	if ok && c.own.Size > 0 {
		// FLOAT(M,D) rounds to D digits, thus.
		whole, unit := math.Floor(f), math.Pow10(c.own.Scale)
		stored := whole + math.RoundToEven((f-whole)*unit)/unit
		near, _ := strconv.ParseFloat(strconv.FormatFloat(f, 'f', c.own.Scale, 64), c.floatBits())
		ok = stored == f || near == f || c.floatBits() == 32 && float32(stored) == float32(f)
	}
	return strconv.AppendFloat(dst, f, 'e', -1, 64), ok
}

// label spells an ENUM or SET as its number, by which an index orders it. As text, the
// server would also take another case or order, or a number.
func (c *codec) label(dst []byte, value string) (_ []byte, ok bool) {
	var n uint64
	ok = true
	if c.own.Name == "enum" {
		n = uint64(slices.Index(c.labels, value) + 1)
		ok = n > 0 || value == ""
	} else if value != "" {
		for label := range strings.SplitSeq(value, ",") {
			at := slices.Index(c.labels, label)
			if ok = ok && at >= 0 && n>>at == 0; ok {
				n |= 1 << at
			}
		}
	}
	// The server lists labels with a question mark for each character of four bytes.
	if !ok && strings.ContainsFunc(value, func(r rune) bool { return !basic(r) }) {
		return appendLiteral(dst, []byte(value)), true
	}
	return strconv.AppendUint(dst, n, 10), ok
}

// keepsNumbers reports whether a document's numbers are such as MySQL stores: integers of 64 bits, and doubles.
func keepsNumbers(document []byte) bool {
	decoder := json.NewDecoder(bytes.NewReader(document))
	for decoder.UseNumber(); ; {
		token, err := decoder.Token()
		if err != nil {
			return true // the server judges the syntax
		}
		if number, ok := token.(json.Number); ok && !keepsNumber(string(number)) {
			return false
		}
	}
}

func keepsNumber(number string) bool {
	_, notSigned := strconv.ParseInt(number, 10, 64)
	_, notUnsigned := strconv.ParseUint(number, 10, 64)
	f, err := strconv.ParseFloat(number, 64)
	given, _, notDecimal := apd.NewFromString(number)
	stored, _, _ := apd.NewFromString(strconv.FormatFloat(f, 'e', -1, 64))
	return notSigned == nil || notUnsigned == nil || err == nil && notDecimal == nil && given.Cmp(stored) == 0
}

func (c *codec) Same(s *sqldb.Statement, name string, value []byte) error {
	before, after := name+" = ", ""
	switch {
	case c.Type == typemap.JSONB:
		before, after = "CAST("+name+" AS BINARY) = CAST(CAST(", " AS JSON) AS BINARY)"
	case c.own.Name == "geometry", c.own.Name == "vector":
		before = "CAST(" + name + " AS BINARY) = "
	case c.family == typemap.Floats:
		before = c.Select(name) + " = "
	case c.charset != nil && !c.labelled():
		// The first comparison can use an index.
		if s.Add(before); c.Bind(s, value) != nil {
			return &typemap.Unfit{Column: c.Column}
		}
		before, after = " AND CAST(CONVERT("+name+" USING utf8mb4) AS BINARY) = CAST(", " AS BINARY)"
		if _, payload, _ := typemap.Stray(value); c.readsCodes() && !utf8.Valid(payload) {
			before = " AND CAST(" + name + " AS BINARY) = CAST("
		}
	}
	s.Add(before)
	err := c.Bind(s, value)
	s.Add(after)
	return err
}
