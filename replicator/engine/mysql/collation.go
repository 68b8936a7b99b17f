package mysql

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"cdr.example/cdr/replicator/engine/sqldb"
)

// collation is one that the log names by its id.
type collation struct {
	id            uint16
	name, charset string
	// longest is the most bytes of a character.
	longest int
}

const binaryCollation = 63

// collationOf returns the zero value for an id that the server does not have.
func (d *database) collationOf(ctx context.Context, id uint16) (collation, error) {
	all, err := d.collations.get("", func() (map[uint16]collation, error) {
		listed := "collation_name, character_set_name, maxlen FROM information_schema.collations"
		if s := d.server.Load(); s.mariaDB && s.version >= 101000 {
			listed = "full_collation_name, character_set_name, maxlen FROM information_schema.collation_character_set_applicability"
		}
		list, err := sqldb.Collect(ctx, d.pool, func(c *collation) []any { return []any{&c.id, &c.name, &c.charset, &c.longest} },
			"SELECT id, "+listed+" JOIN information_schema.character_sets USING (character_set_name)")
		all := map[uint16]collation{}
		for _, c := range list {
			all[c.id] = c
		}
		return all, err
	})
	return all[id], err
}

// exact reports whether a collation holds only the same texts equal.
func exact(collation string) bool {
	return collation == "" || collation == "binary" || strings.HasSuffix(collation, "_nopad_bin") || strings.HasSuffix(collation, "_0900_bin")
}

// folding spells the texts that a collation holds equal alike, character by character. It is learnt
// from the server's weights, and does not know the letters that some languages write as two.
type folding struct {
	// as gives the text for each character that does not stand for itself.
	as map[rune]string
	// pad, unless empty, is what does not count at the end.
	pad string
	// beyond, unless empty, stands for every character from foldedRunes on.
	beyond string
}

// foldedRunes bounds the characters that are asked about. Those above have no case or accent.
const foldedRunes = 0x20000

// weighed is a character as a collation sees it.
type weighed struct {
	r       rune
	weight  []byte
	ignored bool
}

func (d *database) folding(ctx context.Context, collation string) (*folding, error) {
	return d.foldings.get(collation, func() (*folding, error) {
		charset, _, _ := strings.Cut(collation, "_")
		in := func(text string) string {
			return fmt.Sprintf("CONVERT(%s USING %s) COLLATE %s", text, quote(charset), quote(collation))
		}
		var pads bool
		var all []weighed
		err := d.pool.QueryRowContext(ctx, "SELECT "+in("'a'")+" = "+in("'a '")).Scan(&pads)
		for first := 0; first < foldedRunes && err == nil && !strings.HasSuffix(collation, "_bin"); first += 0x10000 {
			var plane []weighed
			char, utf32 := in("CHAR(n USING utf32)"), "CONVERT(%s USING utf32) = CAST(CHAR(n USING utf32) AS BINARY)"
			plane, err = sqldb.Collect(ctx, d.pool, func(w *weighed) []any { return []any{&w.r, &w.weight, &w.ignored} }, fmt.Sprintf(
				"SELECT n, WEIGHT_STRING(%[1]s), CONCAT('a', %[1]s, 'a') = %s FROM %s numbers WHERE n NOT BETWEEN 55296 AND 57343 AND "+utf32,
				char, in("'aa'"), numbers(first, 4), char))
			all = append(all, plane...)
		}
		return newFolding(all, pads), err
	})
}

// newFolding has the first character of each weight stand for the others.
func newFolding(all []weighed, pads bool) *folding {
	slices.SortFunc(all, func(a, b weighed) int { return int(a.r - b.r) })
	f, first, unit := &folding{as: map[rune]string{}}, map[string]rune{}, 0
	for _, w := range all {
		if _, taken := first[string(w.weight)]; !taken && !w.ignored {
			first[string(w.weight)] = w.r
		}
		if w.r == 'a' {
			unit = len(w.weight)
		}
	}
	for _, w := range all {
		text, expands := expansion(w.weight, unit, first)
		if w.ignored {
			text = ""
		} else if !expands {
			text = string(first[string(w.weight)])
		}
		if text != string(w.r) {
			f.as[w.r] = text
		}
	}
	// Two syllables of Linear B are equal only where all such characters are.
	if f.beyond = f.as[0x10001]; pads {
		f.pad = string(f.fold(nil, []byte(" ")))
	}
	return f
}

// expansion spells a character that weighs as much as several, such as ß.
func expansion(weight []byte, unit int, first map[string]rune) (text string, ok bool) {
	if unit == 0 || len(weight) <= unit {
		return "", false
	}
	for part := range slices.Chunk(weight, unit) {
		r, ok := first[string(part)]
		if !ok {
			return "", false
		}
		text += string(r)
	}
	return text, true
}

func (f *folding) fold(dst, text []byte) []byte {
	start := len(dst)
	for len(text) > 0 {
		r, size := utf8.DecodeRune(text)
		switch as, other := f.as[r]; {
		case other && (r != utf8.RuneError || size > 1):
			dst = append(dst, as...)
		case r > 0xffff && f.beyond != "":
			dst = append(dst, f.beyond...)
		default:
			dst = append(dst, text[:size]...)
		}
		text = text[size:]
	}
	return dst[:start+len(bytes.TrimRight(dst[start:], f.pad))]
}
