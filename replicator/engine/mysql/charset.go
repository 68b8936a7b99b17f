package mysql

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/replicator/engine/sqldb"
)

// charset is a character set. The log has text in its column's, and must spell it as the server does in
// answer to a SELECT. So all but the forms of Unicode are learnt from the server.
type charset struct {
	// decode appends text in UTF-8. It is nil if that is what it is in.
	decode func(dst, text []byte) []byte
	// holds is nil if it has every character.
	holds func(r rune) bool
	// gaps is nil unless it can store codes that have no character in Unicode, and which the server gives as question marks.
	gaps *codeTable
}

func basic(r rune) bool { return r <= 0xffff }

var unicodeForms = map[string]*charset{
	"utf8mb4": {}, "utf8mb3": {holds: basic}, "utf8": {holds: basic},
	"ucs2": {decode: fromUTF16(binary.BigEndian), holds: basic}, "utf16": {decode: fromUTF16(binary.BigEndian)}, "utf16le": {decode: fromUTF16(binary.LittleEndian)},
	"utf32": {decode: fromUTF32},
}

func fromUTF16(order binary.ByteOrder) func(dst, text []byte) []byte {
	return func(dst, text []byte) []byte {
		units := make([]uint16, len(text)/2)
		for i := range units {
			units[i] = order.Uint16(text[2*i:])
		}
		return append(dst, string(utf16.Decode(units))...)
	}
}

func fromUTF32(dst, text []byte) []byte {
	for ; len(text) >= 4; text = text[4:] {
		dst = utf8.AppendRune(dst, rune(binary.BigEndian.Uint32(text)))
	}
	return dst
}

// numbers selects, as n, all numbers of so many hexadecimal digits from a first one on.
func numbers(first, digits int) string {
	const digit = "(SELECT 0 AS d UNION ALL SELECT 1 UNION ALL SELECT 2 UNION ALL SELECT 3)"
	terms, tables := []string{fmt.Sprint(first)}, []string(nil)
	for i := range 2 * digits {
		terms, tables = append(terms, fmt.Sprintf("d%d.d * %d", i, 1<<(2*i))), append(tables, fmt.Sprintf("%s d%d", digit, i))
	}
	return fmt.Sprintf("(SELECT STRAIGHT_JOIN %s AS n FROM %s)", strings.Join(terms, " + "), strings.Join(tables, ", "))
}

func (d *database) charset(ctx context.Context, name string) (*charset, error) {
	if c := unicodeForms[name]; c != nil {
		return c, nil
	}
	return d.charsets.get(name, func() (*charset, error) {
		var longest int
		if err := d.pool.QueryRowContext(ctx, "SELECT maxlen FROM information_schema.character_sets WHERE character_set_name = ?", name).Scan(&longest); err != nil {
			return nil, err
		}
		// Characters of three bytes are EUC's, and all begin alike.
		ranges := []string{numbers(0, 2), numbers(0, 4), numbers(0x8f0000, 4)}
		if longest > len(ranges) {
			return nil, catalog.Errorf(catalog.CodeUnsupported, "the character set %s is not supported: convert the column to utf8mb4", name)
		}
		codes := &codeTable{name: name, multiple: map[uint32]rune{}, held: map[rune]bool{}}
		for _, codePoints := range ranges[:longest] {
			if err := codes.learn(ctx, d.pool, name, codePoints); err != nil {
				return nil, err
			}
		}
		set := &charset{decode: codes.decode, holds: func(r rune) bool { return codes.held[r] }}
		if slices.Contains(codes.single['?'+1:], '?') {
			set.gaps = codes
		}
		return set, nil
	})
}

// codeTable gives the character of each sequence of bytes.
type codeTable struct {
	name     string
	single   [256]rune
	multiple map[uint32]rune
	held     map[rune]bool
}

func (t *codeTable) learn(ctx context.Context, q sqldb.Querier, charset, codePoints string) error {
	type code struct {
		n    uint32
		text []byte
	}
	codes, err := sqldb.Collect(ctx, q, func(c *code) []any { return []any{&c.n, &c.text} },
		fmt.Sprintf("SELECT n, CONVERT(CONVERT(CHAR(n) USING %s) USING utf8mb4) FROM %s numbers", quote(charset), codePoints))
	for _, c := range codes {
		r, size := utf8.DecodeRune(c.text)
		switch known := r != utf8.RuneError && size == len(c.text) && (r != '?' || c.n == '?'); {
		case known && c.n < 256:
			t.single[c.n], t.held[r] = r, true
		case known && c.n >= 0x8000 && (c.n > 0xffff || t.single[c.n>>8] == '?'):
			t.multiple[c.n], t.held[r] = r, true
		case c.n < 256:
			t.single[c.n] = '?'
		}
	}
	return err
}

func (t *codeTable) decode(dst, text []byte) []byte {
	for len(text) > 0 {
		r, size := t.single[text[0]], 1
		for code, n := uint32(text[0]), 1; r == '?' && text[0] >= 0x80 && n < min(3, len(text)); n++ {
			code = code<<8 | uint32(text[n])
			if found, ok := t.multiple[code]; ok {
				r, size = found, n+1
			}
		}
		dst, text = utf8.AppendRune(dst, r), text[size:]
	}
	return dst
}

// asCodes begins a value that is given in its own character set. It is no UTF-8, and so makes the value a stray.
func (t *codeTable) asCodes() string { return "\xff" + t.name + ":" }

// value is decode for a stored value. One that Unicode cannot spell keeps its codes.
func (t *codeTable) value(dst, text []byte) []byte {
	// No code of several bytes has a question mark among them.
	if decoded := t.decode(dst, text); bytes.Count(decoded[len(dst):], []byte("?")) == bytes.Count(text, []byte("?")) {
		return decoded
	}
	return append(append(dst, t.asCodes()...), text...)
}

// codes returns those that a value has kept, if they are this character set's.
func (c *charset) codes(value []byte) (codes []byte, kept bool) {
	if c == nil || c.gaps == nil {
		return nil, false
	}
	return bytes.CutPrefix(value, []byte(c.gaps.asCodes()))
}

// fits reports whether the character set has all of a text.
func (c *charset) fits(text []byte) bool {
	for c.holds != nil && len(text) > 0 {
		r, size := utf8.DecodeRune(text)
		if text = text[size:]; !c.holds(r) {
			return false
		}
	}
	return true
}
