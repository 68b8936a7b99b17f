package sqlite

import (
	"bytes"
	"fmt"
	"math"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf8"

	"cdr.example/cdr/replicator/change"
	"cdr.example/cdr/replicator/engine/sqldb"
	"cdr.example/cdr/replicator/typemap"
)

// codec is the sqldb.Codec of a column. A stored value is an int64, a float64, a string or a []byte.
type codec struct {
	change.Column
	Affinity typemap.Affinity
}

// utc ends a timestamptz as PostgreSQL prints it. It is stored with minutes, without which SQLite's functions do not read it.
const utc, minutes = "+00", ":00"

// Select hides the declared type, by which the driver would turn text into times.
func (codec) Select(name string) string { return "+" + name }

func (c codec) Decode(dst []byte, value any) ([]byte, error) {
	switch v := value.(type) {
	case int64:
		return c.appendInteger(dst, v), nil
	case float64:
		return c.appendReal(dst, v), nil
	case string:
		return c.appendText(dst, v), nil
	case []byte:
		if c.Type == typemap.Bytea {
			return typemap.AppendBytes(dst, v), nil
		}
		return typemap.AppendStray(dst, typemap.Blob, v), nil
	}
	return dst, fmt.Errorf("column %s gave a value of type %T", c.Name, value)
}

func (c codec) appendInteger(dst []byte, v int64) []byte {
	switch {
	case c.Type == typemap.Int8:
		return strconv.AppendInt(dst, v, 10)
	case c.Affinity == typemap.RealAffinity:
		// Such a column stores whole numbers as integers, and a trigger may see them so.
		return c.appendReal(dst, float64(v))
	case c.Type == typemap.Bool && (v == 0 || v == 1):
		return append(dst, "ft"[v])
	case c.Type == typemap.Numeric:
		if out, ok := c.scaled(strconv.AppendInt(dst, v, 10), len(dst)); ok {
			return out
		}
	}
	return strconv.AppendInt(typemap.AppendStray(dst, typemap.Integer, nil), v, 10)
}

func (c codec) appendReal(dst []byte, v float64) []byte {
	switch {
	case c.Type == typemap.Float8:
		return typemap.AppendFloat(dst, v, 64)
	case c.Type == typemap.Numeric && !math.IsInf(v, 0):
		if out, ok := c.scaled(strconv.AppendFloat(dst, v, 'f', -1, 64), len(dst)); ok {
			return out
		}
	}
	return typemap.AppendFloat(typemap.AppendStray(dst, typemap.Real, nil), v, 64)
}

// scaled pads the number at the end of dst to the column's scale, and reports whether it fits.
func (c codec) scaled(dst []byte, start int) (_ []byte, ok bool) {
	if _, scale, limited := typemap.Digits(c.Column); limited && scale > 0 {
		_, fraction, pointed := bytes.Cut(dst[start:], []byte("."))
		if !pointed {
			dst = append(dst, '.')
		}
		dst = append(dst, strings.Repeat("0", max(0, scale-len(fraction)))...)
	}
	return dst, typemap.Natural(c.Column, dst[start:])
}

func (c codec) appendText(dst []byte, v string) []byte {
	text, possible := v, true
	switch family := typemap.FamilyOf(c.Column); {
	case family == typemap.Texts:
		n, sized := typemap.Size(c.Column)
		possible = !sized || len(v) <= n || utf8.RuneCountInString(v) <= n
	case c.Type == typemap.Timestamptz:
		text, possible = strings.TrimSuffix(v, minutes), !strings.HasSuffix(v, utc)
	case family == typemap.Floats, family == typemap.Decimals:
		possible = v == "NaN" || family == typemap.Decimals && strings.HasSuffix(v, "Infinity")
	case family == typemap.Bools, family == typemap.Integers, family == typemap.Blobs:
		possible = false
	}
	if out := append(dst, text...); possible && typemap.Natural(c.Column, out[len(dst):]) {
		return out
	}
	return append(typemap.AppendStray(dst, typemap.String, nil), v...)
}

// stored returns the value that a spelling stands for, and reports whether the column would hold just that.
func (c codec) stored(value []byte) (_ any, ok bool) {
	v, ok := c.parse(value)
	switch v := v.(type) {
	case int64:
		ok = ok && (c.Affinity == typemap.NoAffinity || c.Affinity == typemap.NumericAffinity)
	case float64:
		negativeZero := v == 0 && math.Signbit(v)
		ok = ok && !math.IsNaN(v) && (c.Affinity == typemap.NoAffinity ||
			c.Affinity == typemap.RealAffinity && !negativeZero || c.Affinity == typemap.NumericAffinity && !isInteger(v))
	case string:
		ok = ok && (c.Affinity == typemap.NoAffinity || c.Affinity == typemap.TextAffinity || !number.MatchString(v))
	}
	return v, ok
}

// number matches the text that a numeric affinity converts.
var number = regexp.MustCompile(`^[\s\v]*[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?[\s\v]*$`)

// isInteger reports whether a numeric affinity makes an integer of a float.
func isInteger(v float64) bool { return v == math.Trunc(v) && math.Abs(v) < 1<<63 }

func (c codec) parse(value []byte) (_ any, ok bool) {
	if class, payload, stray := typemap.Stray(value); stray {
		return parseClass(class, payload)
	}
	switch family := typemap.FamilyOf(c.Column); {
	case family == typemap.Integers:
		return parseClass(typemap.Integer, value)
	case family == typemap.Bools:
		return int64(strings.Index("ft", string(value))), string(value) == "f" || string(value) == "t"
	case family == typemap.Blobs:
		return typemap.ParseBytes([]byte{}, value)
	case family == typemap.Floats && string(value) != "NaN":
		return parseClass(typemap.Real, value)
	case family == typemap.Decimals && number.Match(value):
		return parseDecimal(value)
	case c.Type == typemap.Timestamptz && bytes.HasSuffix(value, []byte(utc)):
		return string(value) + minutes, true
	}
	return string(value), true
}

func parseClass(class typemap.Class, payload []byte) (_ any, ok bool) {
	switch class {
	case typemap.Integer:
		v, err := strconv.ParseInt(string(payload), 10, 64)
		return v, err == nil
	case typemap.Real:
		v, err := strconv.ParseFloat(string(payload), 64)
		return v, err == nil
	case typemap.Blob:
		return append([]byte{}, payload...), true
	}
	return string(payload), true
}

// parseDecimal takes a number that an integer or a float would give back.
func parseDecimal(text []byte) (_ any, ok bool) {
	if bytes.ContainsRune(text, '.') {
		text = bytes.TrimSuffix(bytes.TrimRight(text, "0"), []byte("."))
	}
	if v, ok := parseClass(typemap.Integer, text); ok {
		return v, true
	}
	v, err := strconv.ParseFloat(string(text), 64)
	return v, err == nil && strconv.FormatFloat(v, 'f', -1, 64) == string(text)
}

func (c codec) Keeps(stray []byte) bool {
	_, ok := c.stored(stray)
	return ok
}

func (c codec) Bind(s *sqldb.Statement, value []byte) error {
	v, ok := c.stored(value)
	if !ok {
		return &typemap.Unfit{Column: c.Column}
	}
	s.Arg(v)
	return nil
}

func (c codec) Same(s *sqldb.Statement, name string, value []byte) error {
	s.Add("typeof(", name, ") = typeof(")
	if err := c.Bind(s, value); err != nil {
		return err
	}
	s.Add(") AND ", name, " COLLATE BINARY = ")
	return c.Bind(s, value)
}

func (c codec) Fold(dst, value []byte) []byte {
	v, ok := c.stored(value)
	if !ok {
		return append(dst, value...)
	}
	switch stored := v.(type) {
	case float64:
		if isInteger(stored) {
			v = int64(stored)
		}
	case string:
		v = foldText(stored, c.Collation)
	}
	dst, _ = c.Decode(dst, v) // it knows every stored value
	return dst
}

func foldText(text, collation string) string {
	switch collation {
	case "RTRIM":
		return strings.TrimRight(text, " ")
	case "NOCASE":
		return typemap.LowerASCII(text)
	}
	return text
}
