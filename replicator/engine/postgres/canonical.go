package postgres

import (
	"bytes"
	"context"
	"encoding/binary"
	"slices"

	"github.com/jackc/pgx/v5/pgtype"

	"cdr.example/cdr/replicator/change"
	"cdr.example/cdr/replicator/engine"
	"cdr.example/cdr/replicator/typemap"
)

// keyTypes lists the types, besides enums, whose equal values Canonical can spell alike.
var keyTypes = []string{
	"bool", "int2", "int4", "int8", "oid", "numeric", "text", "varchar", "bpchar", "name", "citext",
	"uuid", "bytea", "date", "time", "timestamp", "timestamptz", "inet", "cidr", "macaddr",
}

func (d *database) Canonical(ctx context.Context, table engine.Subject, shape *change.Shape) (engine.Canonical, error) {
	if shape.Format != change.Portable {
		return d.canonical(ctx, shape)
	}
	r, err := d.relationOf(ctx, table)
	if err != nil {
		return nil, d.explain("learn how keys compare", err)
	}
	keys, err := d.translation(r, shape.KeyOnly())
	if err != nil {
		return nil, err
	}
	canonical, err := d.canonical(ctx, keys.To)
	var own change.Row
	return func(dst []byte, row change.Row) []byte {
		own = keys.Carry(own[:0], shape.Identity(row))
		return canonical(dst, own)
	}, err
}

// canonical takes keys that are in the table's own types.
func (d *database) canonical(ctx context.Context, shape *change.Shape) (engine.Canonical, error) {
	spellers := make([]func([]byte) []byte, shape.KeyLen)
	for i, c := range shape.Columns[:shape.KeyLen] {
		var err error
		if spellers[i], err = d.speller(ctx, c.Type); err != nil {
			return nil, d.explain("learn how keys compare", err)
		}
		if shape.Format == change.Text {
			spellers[i] = fromText(c.Type, spellers[i])
		}
	}
	if !slices.ContainsFunc(spellers, func(spell func([]byte) []byte) bool { return spell != nil }) {
		return func(dst []byte, row change.Row) []byte { return append(dst, shape.Identity(row)...) }, nil
	}
	return func(dst []byte, row change.Row) []byte {
		for _, spell := range spellers {
			var field change.Field
			if field, row = row.Cut(); spell == nil || field.Null() {
				dst = append(dst, field...)
			} else {
				dst = change.Row(dst).Append(spell(field.Value()))
			}
		}
		return dst
	}, nil
}

// speller returns what gives a type's binary values their one spelling, or nil if they have only one.
func (d *database) speller(ctx context.Context, name string) (func([]byte) []byte, error) {
	switch name {
	case "numeric":
		return plainNumeric, nil
	case "bpchar":
		return func(value []byte) []byte { return bytes.TrimRight(value, " ") }, nil
	case "cidr":
		// The third byte only repeats the type, and is ignored when read.
		return func(value []byte) []byte { return slices.Concat(value[:2], []byte{0}, value[3:]) }, nil
	case "citext":
		var beyondASCII bool
		if err := d.pool.QueryRowContext(ctx, `SELECT getdatabaseencoding() NOT IN ('SQL_ASCII') AND lower(chr(201)) <> chr(201)`).Scan(&beyondASCII); err != nil || beyondASCII {
			return bytes.ToLower, err
		}
		return typemap.LowerASCII[[]byte], nil
	}
	return nil, nil
}

// plainNumeric drops a numeric's display scale and its outer zeros. The binary
// form is four int16s (digits, weight, sign, scale), then digits to base 10,000.
func plainNumeric(value []byte) []byte {
	weight, digits := int16(binary.BigEndian.Uint16(value[2:])), value[8:]
	for ; bytes.HasPrefix(digits, []byte{0, 0}); digits = digits[2:] {
		weight--
	}
	for bytes.HasSuffix(digits, []byte{0, 0}) {
		digits = digits[:len(digits)-2]
	}
	if len(digits) == 0 {
		weight = 0
	}
	plain := binary.BigEndian.AppendUint16(binary.BigEndian.AppendUint16(nil, uint16(len(digits)/2)), uint16(weight))
	scale := max(0, 4*(len(digits)/2-int(weight)-1))
	return append(binary.BigEndian.AppendUint16(append(plain, value[4:6]...), uint16(scale)), digits...)
}

// fromText converts a value to binary before spell, which may be nil, sees it. Strings and enums are the same in both.
func fromText(name string, spell func([]byte) []byte) func([]byte) []byte {
	types := pgtype.NewMap()
	t, builtIn := types.TypeForName(name)
	if !builtIn || slices.Contains([]string{"text", "varchar", "bpchar", "name"}, name) {
		return spell
	}
	return func(text []byte) []byte {
		value, err := t.Codec.DecodeValue(types, t.OID, pgtype.TextFormatCode, text)
		if infinity, ok := value.(pgtype.InfinityModifier); ok {
			value = infinite{infinity}
		}
		var converted []byte
		if err == nil {
			converted, err = types.Encode(t.OID, pgtype.BinaryFormatCode, value, []byte{})
		}
		switch {
		case err != nil:
			return text // still the one spelling that a text stream has for it
		case spell != nil:
			return spell(converted)
		}
		return converted
	}
}

// infinite lets pgtype encode the infinities that it decodes.
type infinite struct{ modifier pgtype.InfinityModifier }

func (i infinite) DateValue() (pgtype.Date, error) {
	return pgtype.Date{InfinityModifier: i.modifier, Valid: true}, nil
}

func (i infinite) TimestampValue() (pgtype.Timestamp, error) {
	return pgtype.Timestamp{InfinityModifier: i.modifier, Valid: true}, nil
}

func (i infinite) TimestamptzValue() (pgtype.Timestamptz, error) {
	return pgtype.Timestamptz{InfinityModifier: i.modifier, Valid: true}, nil
}
