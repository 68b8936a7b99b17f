package sandbox_test

import (
	"errors"
	"testing"

	"cdr.example/cdr/cli/sandbox"
	"cdr.example/cdr/cli/sandbox/sandboxtest"
)

func TestCompareFindsDifferences(t *testing.T) {
	t.Parallel()
	cluster := sandboxtest.Cluster(t)
	source, target := sandboxtest.Database(t, cluster, "source"), sandboxtest.Database(t, cluster, "target")
	cases := []struct {
		name, source, target string
		missing, extra       int64
	}{
		{"lost row", "VALUES (1), (2)", "VALUES (1)", 1, 0},
		{"extra row", "VALUES (2)", "VALUES (1), (2), (3)", 0, 2},
		{"twins", "VALUES (1), (1), (1), (2)", "VALUES (1), (2), (2), (2)", 2, 2},
		{"null", "VALUES (NULL::text)", "VALUES ('')", 1, 1},
		{"json null", "VALUES (NULL::json)", "VALUES ('null'::json)", 1, 1},
		{"moved comma", "VALUES ('a,b', 'c')", "VALUES ('a', 'b,c')", 1, 1},
		{"zero", "VALUES ('-0'::float8)", "VALUES (0::float8)", 1, 1},
		{"last bit", "VALUES (0.1::float8 + 0.2)", "VALUES (0.3::float8)", 1, 1},
		{"scale", "VALUES (1.0)", "VALUES (1.00)", 1, 1},
		{"one of many", "SELECT generate_series(1, 50000)", "SELECT generate_series(2, 50001)", 1, 1},
	}
	for _, c := range cases {
		t.Run(c.name, func(t *testing.T) {
			table := sandbox.Public(c.name)
			sandboxtest.Exec(t, source.App, "CREATE TABLE "+table.String()+" AS "+c.source)
			sandboxtest.Exec(t, target.App, "CREATE TABLE "+table.String()+" AS "+c.target)
			err := sandbox.Compare(t.Context(), source, target, table)
			d, ok := errors.AsType[*sandbox.Difference](err)
			if !ok || d.Missing != c.missing || d.Extra != c.extra {
				t.Errorf("got %v, want %d missing and %d extra", err, c.missing, c.extra)
			}
		})
	}
	wantError(t, sandbox.Compare(t.Context(), source, target), "extra:   (50001)")
}

func TestCompareFindsDifferentShapes(t *testing.T) {
	t.Parallel()
	cluster := sandboxtest.Cluster(t)
	source, target := sandboxtest.Database(t, cluster, "source"), sandboxtest.Database(t, cluster, "target")
	wantError(t, sandbox.Compare(t.Context(), source, target), "neither database has a table")

	sandboxtest.Exec(t, source.App, "CREATE TABLE t AS SELECT 1 a, 2 b; CREATE TABLE old AS SELECT 1 a")
	sandboxtest.Exec(t, target.App, "CREATE TABLE t AS SELECT 1 a, 2 c; CREATE TABLE new AS SELECT 1 a")
	err := sandbox.Compare(t.Context(), source, target)
	wantError(t, err, `"old" differs: the target has no such table`)
	wantError(t, err, `"new" differs: the source has no such table`)
	wantError(t, err, `the source has columns ["a" "b"], the target ["a" "c"]`)
	sandboxtest.Must(t, sandbox.CompareTable(t.Context(), source, sandbox.Public("t"), target, sandbox.Public("new"), "a"))
}

func TestCompareIgnoresLayoutAndSettings(t *testing.T) {
	t.Parallel()
	cluster := sandboxtest.Cluster(t)
	source := sandboxtest.Database(t, cluster, "source")
	target := sandboxtest.Database(t, cluster, "target", sandbox.Encoding("WIN1252"))
	sandboxtest.Exec(t, cluster.Superuser, `
		ALTER DATABASE target SET TimeZone = 'Asia/Tokyo'; ALTER DATABASE target SET DateStyle = 'German';
		ALTER DATABASE target SET IntervalStyle = iso_8601; ALTER DATABASE target SET extra_float_digits = -5;
		ALTER DATABASE target SET bytea_output = escape`)
	sandboxtest.Exec(t, source.App, `CREATE SCHEMA cdr; CREATE TABLE cdr.ours ();
		CREATE TABLE "a.""B%s" (t text, "select" timestamptz, line interval, "é x" float8, b bytea)`)
	sandboxtest.Exec(t, target.App, `
		CREATE TABLE "a.""B%s" (b bytea, "é x" float8, line interval, "select" timestamptz, t text) PARTITION BY LIST (t);
		CREATE TABLE rest PARTITION OF "a.""B%s" DEFAULT`)
	const insert = `INSERT INTO "a.""B%s" (t, "select", line, "é x", b)
		SELECT unnest('{é,€,z}'::text[]), '2020-01-02 03:04Z', '1 day', pi(), '\x00ff' ORDER BY 1`
	sandboxtest.Exec(t, source.App, insert)
	sandboxtest.Exec(t, target.App, insert+" DESC")
	sandboxtest.Equal(t, source, target)

	// The encodings order é and € differently, which must not confuse the merge.
	sandboxtest.Exec(t, target.App, "DELETE FROM rest WHERE t = 'z'")
	wantError(t, sandbox.Compare(t.Context(), source, target), "lacks 1 rows and has 0 extra")
}
