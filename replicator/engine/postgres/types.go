package postgres

import (
	"context"
	"database/sql"
	"errors"
	"slices"
	"strings"

	"cdr.example/cdr/replicator/change"
	"cdr.example/cdr/replicator/engine/sqldb"
)

// firstUserOID is the lowest OID that differs between databases.
const firstUserOID = 16384

// pgType is a type with its domains peeled off.
type pgType struct {
	oid uint32
	// base is its name in pg_type. A user's types are known by name alone,
	// since their OIDs differ between databases.
	base     string
	modifier int32
	// array is the type of arrays of it, and zero if it is itself an array.
	array uint32
	// textOnly is set if its binary form is missing, cannot be read back (an empty
	// int2vector), or means nothing in another database (regclass).
	textOnly bool
}

var errNoType = errors.New("a type has been dropped")

// resolveType looks a column's type up. Built-in ones are remembered.
func (d *database) resolveType(ctx context.Context, q sqldb.Querier, oid uint32, modifier int32) (pgType, error) {
	d.mu.Lock()
	t, known := d.builtIn[oid]
	d.mu.Unlock()
	if !known {
		var err error
		if t, err = readType(ctx, q, oid); err != nil {
			return t, err
		}
	}
	if !known && oid < firstUserOID {
		d.mu.Lock()
		d.builtIn[oid] = t
		d.mu.Unlock()
	}
	if modifier >= 0 {
		t.modifier = modifier
	}
	return t, nil
}

func readType(ctx context.Context, q sqldb.Querier, oid uint32) (t pgType, err error) {
	err = q.QueryRowContext(ctx, `
		WITH RECURSIVE peeled(oid, modifier) AS (
			SELECT $1::oid, -1
			UNION ALL
			SELECT t.typbasetype, greatest(p.modifier, t.typtypmod) FROM peeled p JOIN pg_type t USING (oid) WHERE t.typtype = 'd'
		), parts(oid) AS (
			SELECT $1::oid
			UNION
			SELECT part FROM parts JOIN pg_type t USING (oid), LATERAL (
				VALUES (t.typbasetype), (t.typelem)
				UNION ALL SELECT atttypid FROM pg_attribute WHERE attrelid = t.typrelid AND attnum > 0
				UNION ALL SELECT rngsubtype FROM pg_range WHERE t.oid IN (rngtypid, rngmultitypid)
			) inside(part)
		)
		SELECT t.oid, t.typname, CASE t.typtype WHEN 'e' THEN $2 ELSE p.modifier END, t.typarray,
		       EXISTS (SELECT FROM parts JOIN pg_type u USING (oid)
		               WHERE u.typsend = 0 OR u.typreceive = 0 OR u.typname ~ '^(reg|int2vector|oidvector)' AND u.typnamespace = 'pg_catalog'::regnamespace)
		FROM peeled p JOIN pg_type t USING (oid) WHERE t.typtype <> 'd'`, oid, change.Enum,
	).Scan(&t.oid, &t.base, &t.modifier, &t.array, &t.textOnly)
	if errors.Is(err, sql.ErrNoRows) {
		err = errNoType
	}
	return t, err
}

// widenings lists the built-in types whose values fit other types unchanged.
var widenings = map[string]struct {
	oid, array uint32
	into       []string
}{
	"int2":    {21, 1005, []string{"int4", "int8", "numeric"}},
	"int4":    {23, 1007, []string{"int8", "numeric"}},
	"int8":    {20, 1016, []string{"numeric"}},
	"float4":  {700, 1021, []string{"float8"}},
	"varchar": {1043, 1015, []string{"text"}},
	"text":    {25, 1009, []string{"varchar"}},
}

// carrier returns the type in which a source column's values are handed to a
// target column, with its array type, and whether all come through unchanged.
func carrier(source change.Column, target pgType) (oid, array uint32, fits bool) {
	if source.Type != target.base {
		widening := widenings[source.Type]
		return widening.oid, widening.array, target.modifier < 0 && slices.Contains(widening.into, target.base)
	}
	fits = target.modifier < 0 || target.modifier == source.Modifier || holds(strings.TrimPrefix(source.Type, "_"), source.Modifier, target.modifier)
	return target.oid, target.array, fits
}

// fullPrecision is the precision of a time that states none.
const fullPrecision = 6

// holds reports whether a type with one modifier keeps the values that it has with another.
func holds(name string, source, target int32) bool {
	switch name {
	case "varchar", "varbit":
		return source >= 0 && target >= source
	case "time", "timetz", "timestamp", "timestamptz":
		return target == fullPrecision || source >= 0 && target >= source
	case "numeric":
		// After a header of 4, the low half is the scale, and the high half the precision.
		return source >= 0 && uint16(source-4) == uint16(target-4) && target >= source
	}
	return false
}
