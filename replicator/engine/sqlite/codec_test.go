package sqlite

import (
	"bytes"
	"database/sql"
	"fmt"
	"math"
	"testing"

	"cdr.example/cdr/cli/sandbox/sandboxtest"
	"cdr.example/cdr/replicator/engine/sqldb"
	"cdr.example/cdr/replicator/typemap"
)

var (
	declaredTypes = []string{"", "INTEGER", "REAL", "TEXT", "VARCHAR(3)", "BLOB", "BOOLEAN", "NUMERIC", "DECIMAL(6, 2)", "DATE", "DATETIME", "TIMESTAMPTZ", "TIME", "UUID", "JSON", "JSON TEXT", "MONEY"}
	storedValues  = []any{
		int64(0), int64(1), int64(2), int64(math.MinInt64), int64(math.MaxInt64), 1.0, 1.5, 1.005, 0.1 + 0.2, -1e300, 1e-7, float64(1 << 63), math.Inf(1), math.Copysign(0, -1),
		"", "t", "1", " 1 ", "1.50", "1e3", "0x10", "-", "NaN", "Infinity", "long text", "\x00i1", "\xff", `\x00`, "é€", "{}", "2024-01-01", "2024-01-01 10:00:00", "2024-01-01 10:00:00.500",
		"2024-01-01T10:00Z", "2024-01-01 10:00:00+00", "2024-01-01 10:00:00+00:00", "2024-01-01 10:00:00:00", "10:00:00", "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11", []byte{}, []byte("1"),
	}
)

// store returns what a column holds once it is given a value.
func store(t *testing.T, db *sql.DB, column int, value any) (held any) {
	t.Helper()
	sandboxtest.Must(t, db.QueryRow(fmt.Sprintf("UPDATE t SET c%d = ?; SELECT +c%[1]d FROM t", column), value).Scan(&held))
	return held
}

func same(a, b any) bool { return fmt.Sprintf("%T %#[1]v", a) == fmt.Sprintf("%T %#[1]v", b) }

// SQLite itself is the model: what it holds comes back exactly, and a stray is kept just if it would not change it.
func TestValuesComeBackExactly(t *testing.T) {
	t.Parallel()
	db := sandboxtest.SQLite(t)
	sandboxtest.Exec(t, db, "CREATE TABLE t (id); INSERT INTO t VALUES (1)")
	typeless := codec{Column: typemap.Plain(typemap.Any)}
	for i, declared := range declaredTypes {
		sandboxtest.Exec(t, db, fmt.Sprintf("ALTER TABLE t ADD c%d %s", i, declared))
		var c codec
		c.Column, c.Affinity = typemap.FromSQLite(declared, false)
		for _, value := range storedValues {
			held := store(t, db.DB, i, value)
			spelled, err := c.Decode(nil, held)
			sandboxtest.Must(t, err)
			var bound sqldb.Statement
			if err := c.Bind(&bound, spelled); err != nil || !same(bound.Args[0], held) {
				t.Errorf("%s holds %#v, which is spelled %q, and bound as %#v (%v)", declared, held, spelled, bound.Args, err)
			}
			if _, _, stray := typemap.Stray(spelled); !stray && !typemap.Natural(c.Column, spelled) {
				t.Errorf("%s spells %#v as %q, which is not of its type", declared, held, spelled)
			}
			stray, _ := typeless.Decode(nil, value)
			if keeps := c.Keeps(stray); keeps != same(held, value) {
				t.Errorf("%s holds %#v for %#v, but Keeps says %t", declared, held, value, keeps)
			} else if keeps && !bytes.Equal(c.Fold(nil, stray), c.Fold(nil, spelled)) {
				t.Errorf("%s has two keys for %#v", declared, value)
			}
		}
	}
}

func TestDecimalsAreNeverRounded(t *testing.T) {
	t.Parallel()
	c := codec{Column: typemap.Plain(typemap.Numeric), Affinity: typemap.NumericAffinity}
	for text, fits := range map[string]bool{"1.50": true, "100": true, "9223372036854775807.00": true, "123456789012.345": true, "NaN": true, "9223372036854775809": false, "0.1234567890123456789": false} {
		if err := c.Bind(new(sqldb.Statement), []byte(text)); (err == nil) != fits {
			t.Errorf("%s gives %v", text, err)
		}
	}
}
