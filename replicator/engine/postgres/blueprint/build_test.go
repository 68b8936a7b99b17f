package blueprint_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/cli/sandbox"
	st "cdr.example/cdr/cli/sandbox/sandboxtest"
	"cdr.example/cdr/replicator/engine/postgres/blueprint"
)

const indexNames = `SELECT string_agg(indexname, ' ' ORDER BY indexname) FROM pg_indexes WHERE schemaname <> 'pg_catalog'`

func TestDefinitionsArriveUnchanged(t *testing.T) {
	for _, name := range []string{"types", "tables", "partitions", "names"} {
		t.Run(name, func(t *testing.T) {
			p := newPair(t, read(t, "testdata/"+name+".sql"))
			p.finish(p.buildAll())
			p.expectSame()
		})
	}
}

func TestSampleDatabases(t *testing.T) {
	for _, name := range []string{"chinook", "northwind"} {
		t.Run(name, func(t *testing.T) {
			path := filepath.Join("../../../../../shared/data", name+".postgres.sql")
			if _, err := os.Stat(path); err != nil {
				t.Skipf("the sample data is absent: %v", err)
			}
			script := read(t, path)
			if _, rest, found := strings.Cut(script, `\c chinook;`); found {
				script = rest
			}
			p := newPair(t, script)
			p.finish(p.buildAll())
			p.expectSame()
		})
	}
}

func TestICUCollations(t *testing.T) {
	if st.Query(t, cluster.Superuser, `SELECT count(*) FROM pg_collation WHERE collname = 'de-x-icu'`) == "0" {
		t.Skip("this PostgreSQL was built without ICU")
	}
	p := newPair(t, `CREATE COLLATION caseless (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
		CREATE TABLE t (a text COLLATE caseless, b text COLLATE "de-x-icu")`)
	p.finish(p.buildAll())
	p.expectSame()
}

func TestFeaturesOf18(t *testing.T) {
	if cluster.Version < 18 {
		t.Skip("needs PostgreSQL 18")
	}
	p := newPair(t, `
		CREATE COLLATION simple (provider = builtin, locale = 'C.UTF-8');
		CREATE COLLATION ruled (provider = icu, locale = 'und', rules = '&b < a');
		CREATE TABLE t (a int4range, b daterange, c text COLLATE simple, d text COLLATE ruled,
			e int GENERATED ALWAYS AS (lower(a)) VIRTUAL, PRIMARY KEY (a, b WITHOUT OVERLAPS), UNIQUE NULLS NOT DISTINCT (c));
		ALTER TABLE t ADD CONSTRAINT unproven NOT NULL d NOT VALID, ADD CONSTRAINT idle CHECK (false) NOT ENFORCED`)
	p.finish(p.buildAll())
	st.Exec(t, p.source.App, `ALTER TABLE t DROP CONSTRAINT unproven, DROP CONSTRAINT idle`)
	p.expectSame()
}

func TestOnlyKeysPrecedeTheCopy(t *testing.T) {
	p := newPair(t, `
		CREATE TABLE a (id int PRIMARY KEY, u int NOT NULL UNIQUE);
		CREATE TABLE b (nullable int UNIQUE, u int NOT NULL UNIQUE);
		CREATE UNIQUE INDEX b_partial ON b (u) WHERE u > 0;
		CREATE TABLE c (id int PRIMARY KEY DEFERRABLE, u int NOT NULL, v int, UNIQUE (u) INCLUDE (v));
		CREATE TABLE d (id int PRIMARY KEY, u int NOT NULL UNIQUE);
		ALTER TABLE d REPLICA IDENTITY USING INDEX d_u_key;
		CREATE TABLE g (id int GENERATED ALWAYS AS (u) STORED PRIMARY KEY, u int NOT NULL UNIQUE);
		CREATE TABLE e (u int NOT NULL UNIQUE) PARTITION BY LIST (u);
		CREATE TABLE f PARTITION OF e (PRIMARY KEY (u)) DEFAULT`)
	later := p.buildAll()
	p.expect(p.target.CDR, indexNames, st.Query(t, p.source.App,
		indexNames+` AND indexname NOT IN ('a_u_key', 'b_nullable_key', 'b_partial')`))
	p.finish(later)
	p.expectSame()
}

func TestPartitionsMoveWithTheirTable(t *testing.T) {
	p := newPair(t, read(t, "testdata/partitions.sql"))
	p.copy(public("events"), catalog.Table{Schema: "Archive", Name: "log"})
	p.copy(public("events"), catalog.Table{Schema: "Archive", Name: "again"})
	p.expect(p.target.CDR, `SELECT string_agg(relid::text, ' ' ORDER BY relid::text) FROM pg_partition_tree('"Archive".again')`,
		`"Archive".again "Archive".again_now "Archive".again_past "Archive".again_past_1 "Archive".north_0_1 "Archive".north_1_1 "Archive".north_2`)
	for _, table := range []string{"log", "again"} {
		p.expect(p.target.CDR, `INSERT INTO "Archive".`+table+` (day, region) VALUES ('2021-01-01', 'north') RETURNING id, line`, "1|1")
	}
	p.expect(p.target.CDR, `SELECT count(*) FROM pg_indexes WHERE schemaname = 'Archive'`, st.Query(t, p.source.App,
		`SELECT 2 * count(*) FROM pg_indexes WHERE schemaname IN ('public', 'old')`))
	p.expect(p.target.CDR, `SELECT count(*), 'public.region'::regtype FROM pg_class WHERE relnamespace = 'public'::regnamespace`, "0|region")
}

func TestOddNamesMove(t *testing.T) {
	p := newPair(t, read(t, "testdata/names.sql"))
	for _, last := range []string{"1", "2"} {
		as := catalog.Table{Schema: `new "one".\`, Name: strings.Repeat("é", 30) + `'"` + last}
		p.copy(p.tables()[0], as)
		p.expect(p.target.CDR, `INSERT INTO `+sandbox.Table(as).String()+` DEFAULT VALUES RETURNING *`, "1|NULL|1|NULL")
	}
	p.expectRefusal(p.tables()[0], public(strings.Repeat("x", 64)), catalog.CodeBadName, "63 bytes")
}

func TestOnlyReferencesAreRespelled(t *testing.T) {
	p := newPair(t, `CREATE TABLE t (id serial PRIMARY KEY,
		note text DEFAULT $$'"public"."t_id_seq"'::"regclass" "t".*$$, CHECK (t IS DISTINCT FROM NULL))`)
	p.copy(public("t"), catalog.Table{Schema: "s", Name: "u"})
	p.expect(p.target.CDR, `INSERT INTO s.u DEFAULT VALUES RETURNING note, currval('s.u_id_seq')`,
		`'"public"."t_id_seq"'::"regclass" "t".*|1`)
}

func TestNamesThatAreTakenAreAvoided(t *testing.T) {
	p := newPair(t, `CREATE TABLE t (id serial PRIMARY KEY, a int UNIQUE); CREATE INDEX by_a ON t (a)`)
	st.Exec(t, p.target.CDR, `CREATE TABLE t (id serial PRIMARY KEY); ALTER TABLE t RENAME TO retired`)
	later, err := p.build(public("t"), public("t"))
	st.Must(t, err)
	st.Exec(t, p.target.CDR, `CREATE TABLE by_a (); CREATE TABLE t_a_key ()`)
	p.finish(later)
	p.expect(p.target.CDR, indexNames, "t_a_idx t_a_key1 t_pkey t_pkey_1")
	p.expect(p.target.CDR, `SELECT pg_get_serial_sequence('t', 'id')`, "public.t_id_seq_1")
}

func TestManyTablesFitOneTransaction(t *testing.T) {
	const tables = 500
	p := newPair(t, `CREATE TYPE mood AS ENUM ('ok');
		CREATE TABLE t (id serial PRIMARY KEY, note text UNIQUE CHECK (note <> ''), mood mood)`)
	b, tx := p.draw(public("t")), p.begin(p.target)
	for i := range tables {
		_, err := blueprint.Build(t.Context(), tx, b, public(fmt.Sprint("t", i)))
		st.Must(t, err)
	}
	// The default lock table has 64 places for each of 100 connections.
	p.expect(tx, `SELECT count(*) < 6400 FROM pg_locks WHERE pid = pg_backend_pid()`, "true")
	st.Must(t, tx.Rollback())
	p.expect(p.target.CDR, `SELECT count(*) FROM pg_type WHERE typnamespace = 'public'::regnamespace`, "0")
}
