package blueprint_test

import (
	"fmt"
	"testing"

	"cdr.example/cdr/catalog"
	st "cdr.example/cdr/cli/sandbox/sandboxtest"
	"cdr.example/cdr/replicator/engine/postgres/blueprint"
)

const (
	functions = `
		CREATE FUNCTION f(int) RETURNS int IMMUTABLE LANGUAGE sql AS 'SELECT $1';
		CREATE FUNCTION gap(int, int) RETURNS float8 IMMUTABLE LANGUAGE sql AS 'SELECT $1 - $2';`
	optionalUses = `
		CREATE DOMAIN d AS int DEFAULT f(1) CHECK (f(VALUE) > 0) CHECK (VALUE < 9);
		CREATE TYPE r AS RANGE (subtype = int, subtype_diff = gap);
		CREATE TABLE t (a int DEFAULT f(2) CHECK (f(a) > 0), b d CHECK (b > 1), c r);
		CREATE INDEX ON t (f(a));
		CREATE INDEX ON t (b);`
	vitalUses = `
		CREATE TABLE computed (a int, b int GENERATED ALWAYS AS (f(a)) STORED);
		CREATE TABLE parted (a int) PARTITION BY LIST (f(a));`
)

func TestWhatNeedsAnAbsentFunctionIsLeftOut(t *testing.T) {
	p := newPair(t, functions+optionalUses)
	p.finish(p.buildAll())
	st.Exec(t, p.source.App, `DROP TABLE t; DROP DOMAIN d; DROP TYPE r;
		CREATE DOMAIN d AS int CONSTRAINT d_check1 CHECK (VALUE < 9);
		CREATE TYPE r AS RANGE (subtype = int);
		CREATE TABLE t (a int, b d CHECK (b > 1), c r);
		CREATE INDEX ON t (b)`)
	p.expectSame()
}

func TestFunctionsAtTheTargetAreUsed(t *testing.T) {
	p := newPair(t, functions+optionalUses+vitalUses)
	st.Exec(t, p.target.CDR, functions)
	p.finish(p.buildAll())
	p.expectSame()
}

func TestUnprovenConstraintsAreLeftOut(t *testing.T) {
	p := newPair(t, `CREATE DOMAIN d AS int; CREATE TABLE t (a d);
		ALTER DOMAIN d ADD CHECK (VALUE > 0) NOT VALID; ALTER TABLE t ADD CHECK (a > 0) NOT VALID`)
	p.finish(p.buildAll())
	p.expect(p.target.CDR, `INSERT INTO t VALUES (-1) RETURNING a`, "-1")
}

func TestRefusalsNameTheObjectAndTheFix(t *testing.T) {
	p := newPair(t, functions+vitalUses+`
		CREATE TABLE plain (a int);
		CREATE TABLE holder (whole plain[]);
		CREATE EXTENSION citext;
		CREATE TABLE mail (a citext);
		CREATE TABLE remote (a int) PARTITION BY LIST (a)`)
	st.Exec(t, p.source.Superuser, `CREATE EXTENSION earthdistance CASCADE; CREATE TABLE places (a earth);
		CREATE FOREIGN DATA WRAPPER w; CREATE SERVER s FOREIGN DATA WRAPPER w;
		CREATE FOREIGN TABLE far PARTITION OF remote DEFAULT SERVER s`)
	st.Exec(t, p.target.Superuser, `CREATE SCHEMA locked; CREATE EXTENSION citext SCHEMA locked`)
	for _, c := range []struct {
		table string
		code  catalog.Code
		words string
	}{
		{"computed", catalog.CodeUnsupported, `column "b" of table "public"."computed" needs function public.f(integer)`},
		{"parted", catalog.CodeUnsupported, `partition key of table "public"."parted" needs function public.f(integer)`},
		{"holder", catalog.CodeUnsupported, "needs type public.plain"},
		{"mail", catalog.CodeUnsupported, "ALTER EXTENSION"},
		{"remote", catalog.CodeUnsupported, `"far": it is a foreign table`},
		{"places", catalog.CodeNoPermission, `CREATE EXTENSION "earthdistance" SCHEMA "public"`},
	} {
		p.expectRefusal(public(c.table), public(c.table), c.code, c.words)
	}
	p.expectRefusal(public("plain"), catalog.Table{Schema: "locked", Name: "plain"},
		catalog.CodeNoPermission, `GRANT USAGE, CREATE ON SCHEMA "locked"`)

	if _, err := blueprint.Draw(t.Context(), p.begin(p.source), 1); catalog.CodeOf(err) != catalog.CodeNoTable {
		t.Errorf("drawing no table: got %v", err)
	}
}

func TestWeKeepWhatWeMayNotGiveAway(t *testing.T) {
	p := newPair(t, `CREATE SCHEMA s; CREATE TABLE s.t (id serial)`)
	app, us := p.source.App.Role, p.target.CDR.Role
	table := catalog.Table{Schema: "s", Name: "t"}
	expectOwner := func(schema, want string) {
		t.Helper()
		p.copy(table, catalog.Table{Schema: schema, Name: "t"})
		p.expect(p.target.CDR, fmt.Sprintf(`SELECT pg_get_userbyid(nspowner), pg_get_userbyid(relowner) FROM pg_namespace n
			JOIN pg_class ON relnamespace = n.oid WHERE nspname = '%s' GROUP BY 1, 2`, schema), want+"|"+want)
	}
	expectOwner("s", app)
	expectOwner("other", app)

	st.Exec(t, p.target.CDR, `CREATE SCHEMA ours`)
	expectOwner("ours", us)

	st.Exec(t, p.target.Superuser, fmt.Sprintf(`REVOKE %q FROM %q`, app, us))
	expectOwner("no_member", us)
}
