package mysql

import (
	"bytes"
	"encoding/hex"
	"fmt"
	"net/netip"
	"strconv"
	"strings"
	"time"

	"cdr.example/cdr/replicator/change"
	"cdr.example/cdr/replicator/typemap"
)

// codec implements sqldb.Codec. The log's values and those of a SELECT both pass through its spell.
type codec struct {
	change.Column
	own    typemap.MySQLType
	family typemap.Family
	labels []string
	// charset is nil unless it holds text, and folding unless that is in a key and not compared exactly.
	charset *charset
	folding *folding
}

// newCodec describes a column. JSON is that of MySQL, which is stored parsed, unless it has a collation.
func newCodec(name string, own typemap.MySQLType, collation string) (_ *codec, known bool) {
	c := &codec{own: own}
	if c.Column, known = typemap.FromMySQL(own); own.Name == "json" && collation == "" {
		c.Type = typemap.JSONB
	}
	if c.Name, c.family = name, typemap.FamilyOf(c.Column); !exact(collation) && !c.labelled() {
		c.Collation = collation
	}
	return c, known
}

func (c *codec) labelled() bool { return c.own.Name == "enum" || c.own.Name == "set" }

// addressBytes is the size of an INET4 or INET6, and zero for other types.
func (c *codec) addressBytes() int {
	switch c.own.Name {
	case "inet4":
		return 4
	case "inet6":
		return 16
	}
	return 0
}

func (c *codec) Select(name string) string {
	switch {
	case c.own.Name == "bit", c.own.Name == "year":
		return "CAST(" + name + " AS UNSIGNED)"
	case c.family == typemap.Floats:
		return name + " * 1e0" // by itself it may be printed with too few digits
	case c.own.Name == "decimal" && c.own.Unsigned:
		return name + " + 0" // without the zeros of ZEROFILL
	case c.addressBytes() > 0:
		return fmt.Sprintf("CAST(%s AS BINARY(%d))", name, c.addressBytes())
	case c.readsCodes():
		return "CONVERT(" + name + " USING binary)"
	}
	return name
}

// readsCodes reports whether its text must be read unconverted, since the server's conversion could lose some.
func (c *codec) readsCodes() bool { return c.charset != nil && c.charset.gaps != nil && !c.labelled() }

func (c *codec) Decode(dst []byte, value any) ([]byte, error) {
	var room [24]byte
	switch v := value.(type) {
	case []byte:
		if c.readsCodes() {
			v = c.charset.gaps.value(make([]byte, 0, len(v)), v)
		}
		return c.spell(dst, v), nil
	case int64:
		return c.spell(dst, strconv.AppendInt(room[:0], v, 10)), nil
	case uint64:
		return c.spell(dst, strconv.AppendUint(room[:0], v, 10)), nil
	case float64:
		return typemap.AppendFloat(dst, v, c.floatBits()), nil
	}
	return dst, fmt.Errorf("column %s was read as %T", c.Name, value)
}

func (c *codec) floatBits() int {
	if c.Type == typemap.Float4 {
		return 32
	}
	return 64
}

// spell appends a value that is given as the server prints it.
func (c *codec) spell(dst, text []byte) []byte {
	switch c.family {
	case typemap.Bools:
		if len(text) == 1 && text[0] <= '1' {
			return append(dst, "ft"[text[0]-'0'])
		}
		return typemap.AppendStray(dst, typemap.Integer, text)
	case typemap.Blobs:
		return typemap.AppendBytes(dst, text)
	case typemap.Dates, typemap.Timestamps, typemap.Times:
		return c.spellTime(dst, text)
	case typemap.Texts:
		if address, ok := netip.AddrFromSlice(text[:min(len(text), c.addressBytes())]); ok {
			return address.AppendTo(dst)
		}
		if !typemap.Natural(c.Column, text) {
			return typemap.AppendStray(dst, typemap.String, text)
		}
	}
	return append(dst, text...)
}

func (c *codec) spellTime(dst, text []byte) []byte {
	if bytes.IndexByte(text, '.') >= 0 {
		text = bytes.TrimSuffix(bytes.TrimRight(text, "0"), []byte("."))
	}
	natural := text[0] != '-' && text[2] == ':' && string(text) <= "24:00:00"
	if c.family != typemap.Times {
		natural = inCalendar(text)
	}
	if !natural {
		return typemap.AppendStray(dst, typemap.String, text)
	}
	if dst = append(dst, text...); c.Type == typemap.Timestamptz {
		return append(dst, "+00"...)
	}
	return dst
}

// inCalendar reports whether a date has no part that is zero, and is not one such as February 30.
func inCalendar(text []byte) bool {
	if string(text[:4]) == "0000" || string(text[5:7]) == "00" || string(text[8:10]) == "00" {
		return false
	}
	if string(text[8:10]) <= "28" {
		return true
	}
	_, err := time.Parse(time.DateOnly, string(text[:10]))
	return err == nil
}

// spellLogged is spell for a binlog.Column's Text.
func (c *codec) spellLogged(dst, text []byte, scratch *[]byte) []byte {
	size := c.addressBytes()
	switch {
	case c.readsCodes():
		*scratch = c.charset.gaps.value((*scratch)[:0], text)
		return c.spell(dst, *scratch)
	case c.charset != nil && c.charset.decode != nil:
		*scratch = c.charset.decode((*scratch)[:0], text)
		return c.spell(dst, *scratch)
	case c.own.Name == "uuid":
		size = 16
	case c.own.Name == "binary":
		size = c.own.Size
	case size == 0:
		return c.spell(dst, text)
	}
	*scratch = append(append((*scratch)[:0], text...), make([]byte, max(size-len(text), 0))...)
	if c.own.Name == "uuid" {
		digits := hex.EncodeToString(*scratch)
		return append(dst, strings.Join([]string{digits[:8], digits[8:12], digits[12:16], digits[16:20], digits[20:]}, "-")...)
	}
	return c.spell(dst, *scratch)
}

func (c *codec) Fold(dst, value []byte) []byte {
	if _, _, stray := typemap.Stray(value); c.folding != nil && !stray {
		return c.folding.fold(dst, value)
	}
	if c.family == typemap.Floats && string(value) == "-0" {
		return append(dst, '0')
	}
	return append(dst, value...)
}
