package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"cdr.example/cdr/cli/sandbox"
	"cdr.example/cdr/cli/sandbox/sandboxtest"
)

func TestV1V3DifferentSettings(t *testing.T) {
	common := slices.Concat(floats, times, []samples{{"bytea", `\x00ff5c27`}, {"text", `back\slash`, "NULL"}, {"xml", "no root"}})
	t.Parallel()
	// A type with no binary form makes values travel as text, which settings affect.
	for name, types := range map[string][]samples{"binary": common, "text": append(slices.Clone(common), samples{"aclitem", "=r/pg_monitor"})} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			source, stepwise, together := newDatabase(t, sources), newDatabase(t, targets), newDatabase(t, targets)
			source.setDefaults("ROLE {cdr}", "DateStyle = 'SQL, DMY'", "IntervalStyle = sql_standard", "TimeZone = 'Europe/Dublin'",
				"extra_float_digits = 0", "bytea_output = escape", "client_encoding = LATIN1", "search_path = ''")
			stepwise.setDefaults("ROLE {cdr}", "DateStyle = 'Postgres, MDY'", "IntervalStyle = iso_8601", "TimeZone = 'Asia/Kolkata'",
				"extra_float_digits = -10", "array_nulls = off", "xmloption = document", "standard_conforming_strings = off")
			together.setDefaults("DATABASE {db}", "DateStyle = 'German, YMD'", "IntervalStyle = postgres_verbose", "TimeZone = 'Pacific/Chatham'",
				"default_transaction_isolation = serializable", "quote_all_identifiers = on")
			typeScenario("", types...).runOn(t, source, stepwise, together)
		})
	}
}

func (d database) setDefaults(object string, settings ...string) {
	d.t.Helper()
	for _, setting := range settings {
		d.alter("ALTER " + object + " SET " + setting)
	}
}

func TestV3DifferentEncodings(t *testing.T) {
	s := typeScenario(`CREATE TYPE "état" AS ENUM ('créé', 'payé'); CREATE TYPE place AS (name text, "état" "état");`,
		samples{"text", "àéîõü ß ÿ"}, samples{"varchar(3)", "ééé"}, samples{"jsonb", `{"é": "ü"}`}, samples{"json", `"é"`},
		samples{"xml", "<é>ü</é>"}, samples{"tsvector", "été:1"}, samples{"bytea", `\xe9c3a9`},
		samples{`"état"`, "créé", "payé"}, samples{"place", "(Besançon,payé)"})
	s.schema += `CREATE TABLE "café" ("clé" text PRIMARY KEY);`
	s.rows += `INSERT INTO "café" VALUES ('é'), ('è'), ('z');`
	s.changes = append(s.changes, `UPDATE "café" SET "clé" = 'ñ' WHERE "clé" = 'é'`)
	t.Parallel()
	for _, encodings := range [][2]string{{"LATIN1", "UTF8"}, {"UTF8", "LATIN1"}} {
		t.Run(encodings[0]+" to "+encodings[1], func(t *testing.T) {
			t.Parallel()
			s.runOn(t, newDatabase(t, sources, sandbox.Encoding(encodings[0])),
				newDatabase(t, targets, sandbox.Encoding(encodings[1])), newDatabase(t, targets, sandbox.Encoding("WIN1252")))
		})
	}
}

// The two targets of a scenario share a cluster, so their OIDs cannot both be the source's.

func TestV4UserTypes(t *testing.T) {
	typeScenario(`
		CREATE TYPE mood AS ENUM ('sad', '', 'it''s "fine"', 'NULL');
		CREATE DOMAIN positive AS int CHECK (VALUE > 0);
		CREATE DOMAIN small_positive AS positive CHECK (VALUE < 100);
		CREATE DOMAIN moods AS mood[];
		CREATE TYPE address AS (street text, number positive, feeling mood);
		CREATE TYPE person AS (name varchar(10), homes address[], born date);
		CREATE TYPE floatrange AS RANGE (subtype = float8);
		CREATE TYPE moodrange AS RANGE (subtype = mood);`,
		samples{"mood", "sad", "", `it's "fine"`, "NULL"},
		samples{"positive", "1"},
		samples{"small_positive", "99"},
		samples{"moods", "{}", "{sad,NULL}"},
		samples{"address", "(,,)", `("",1,"")`, `("High St, 1",7,sad)`},
		samples{"person", `(Ann,"{""(a,1,sad)"",NULL}",infinity)`},
		samples{"floatrange", "empty", "[0.1,Infinity)"},
		samples{"floatmultirange", "{[0.1,0.2),[1,)}"},
		samples{"moodrange", "[sad,)"},
	).run(t)
}

func TestV4ExtensionTypes(t *testing.T) {
	extensions := func(names ...string) string { return forTables("CREATE EXTENSION {table}", names...) }
	withBinary := typeScenario(extensions("hstore", "citext", "ltree", "cube"),
		samples{"hstore", "", `a=>NULL, "b c"=>"NULL", ""=>"\""`},
		samples{"citext", "", "MiXed"},
		samples{"ltree", "", "Top.Science.Stars"},
		samples{"lquery", "Top.*{1,2}.Stars@"},
		samples{"cube", "(1,2),(3,4.5)"})
	// The operators of these keys are not in pg_catalog.
	withBinary.schema += "CREATE TABLE tree (path ltree, name citext, n int, PRIMARY KEY (path, name));"
	withBinary.rows += "INSERT INTO tree VALUES ('a', 'X', 1), ('a.b', 'y', 2), ('a.b', 'Z', 3);"
	withBinary.changes = append(withBinary.changes, "UPDATE tree SET n = -n; UPDATE tree SET path = 'c' WHERE name = 'z'; DELETE FROM tree WHERE name = 'x'")

	scenarios(t, map[string]scenario{
		"with a binary form": withBinary,
		"without one": typeScenario(extensions("isn", "seg")+"CREATE TYPE book AS (code isbn13, title text); CREATE DOMAIN span AS seg;",
			samples{"isbn13", "978-0-306-40615-7"}, samples{"ean13", "4006381333931"}, samples{"seg", "1.50 .. 2.5", "<5"},
			samples{"book", "(978-0-306-40615-7,Signals)"}, samples{"span", "1 .. 2"}, samples{"int4", "1"}),
	})
}

func TestV4TypesThatNameObjects(t *testing.T) {
	s := typeScenario("CREATE TYPE mood AS ENUM ('sad'); CREATE FUNCTION answer() RETURNS int RETURN 42;", localTypes...)
	s.targetSchema = s.schema // CREATE TABLES does not look into values for what they name
	s.run(t)
}

func TestV5OddNamesInAGroup(t *testing.T) {
	long := strings.Repeat("é", 31)
	tables := []string{
		`"Mixed Case"`, `"mixed case"`, `"select"`, `"a.b"`, `"it's ""quoted"""`, `"back\slash %s $1 ?"`, `"a*"`,
		`"` + long + `1"`, `"` + long + `2"`, `"Odd. ""Schema"""."Mixed Case"`,
	}
	each := func(statement string) string { return forTables(statement, tables...) }
	scenario{
		schema: `CREATE SCHEMA "Odd. ""Schema""";` + `CREATE TABLE "No Key" ("order" int, t text, v text);` +
			each(`CREATE TABLE {table} ("The ""Key""" int PRIMARY KEY, "from" text, "a.b %d" text, t int, v int, n int, "`+long+`x" int)`),
		rows: each("INSERT INTO {table} VALUES (1, 'a'), (2, 'b')") + `INSERT INTO "No Key" VALUES (1), (2)`,
		changes: []string{
			each(`INSERT INTO {table} VALUES (3, 'c'); UPDATE {table} SET "a.b %d" = "from"`) + `UPDATE "No Key" SET t = 't'`,
			each(`UPDATE {table} SET "The ""Key""" = 4 WHERE "from" = 'a'; DELETE FROM {table} WHERE "from" = 'b'`),
			each("TRUNCATE {table}; INSERT INTO {table} VALUES (5)"),
		},
	}.run(t)
}

func TestV5OddNamesInStatements(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	from, to := sandbox.Table{Schema: "My.Schema", Name: `It's "A" b\c`}, sandbox.Table{Schema: "user", Name: "Order: @west"}
	p.source.exec(`CREATE SCHEMA "My.Schema"`, "CREATE TABLE "+from.String()+" (id int PRIMARY KEY, name text)", insert(from.String(), 1, 10))

	p.east.query("CREATE REPLICATE Odd PRIMARY ?, TARGET ? CREATE TABLES", "shop@east:"+from.String(), "shop@west:"+to.String())
	_, definition, _ := strings.Cut(p.east.query("SHOW CREATE REPLICATE odd"), "|")
	p.east.exec("DROP REPLICATE ODD", definition, "START REPLICATE odd")
	p.east.want("SELECT owner, tabname FROM syscdrpart ORDER BY servername", from.Schema+"|"+from.Name+"\n"+to.Schema+"|"+to.Name)
	p.east.wait()

	p.source.exec(insert(from.String(), 11, 20))
	p.east.wait()
	sandboxtest.Must(t, sandbox.CompareTable(t.Context(), p.source.Database, from, p.target.Database, to))
	p.east.wantNoSpools()
}

func TestLargeValues(t *testing.T) {
	// Each of the first two is larger than a chunk, and than gRPC's usual limit on a message.
	row := func(id int) string {
		return fmt.Sprintf("(%d, convert_to(%s, 'UTF8'), repeat('é', 2500000), (SELECT jsonb_agg(n) FROM generate_series(1, 50000) n))", id, noise(5_000_000))
	}
	scenario{
		schema: "CREATE TABLE file (id int PRIMARY KEY, body bytea, words text, doc jsonb); CREATE TABLE keyless (body text)",
		rows:   "INSERT INTO file VALUES " + row(1) + ", (2, '', '', '0'); INSERT INTO keyless SELECT " + noise(500_000) + " FROM generate_series(1, 2)",
		changes: []string{
			"INSERT INTO file VALUES " + row(3) + "; DELETE FROM keyless WHERE ctid = (SELECT min(ctid) FROM keyless)",
			"UPDATE file SET doc = '1' WHERE id = 1; UPDATE file SET words = '' WHERE id = 3; UPDATE keyless SET body = body || 'x'",
		},
	}.run(t)
}

func TestLargeKeysAndWideRows(t *testing.T) {
	var columns []string
	for i := range 1500 {
		columns = append(columns, fmt.Sprintf("c%d smallint DEFAULT %[1]d", i))
	}
	scenario{
		// A key this long is stored out of line, and so left out of an update that keeps it.
		schema: "CREATE TABLE long_key (id text PRIMARY KEY, n int); CREATE TABLE wide (id int PRIMARY KEY, " + strings.Join(columns, ", ") + ")",
		rows:   "INSERT INTO long_key SELECT n || " + noise(2400) + ", n FROM generate_series(1, 3) n; INSERT INTO wide SELECT generate_series(1, 50)",
		changes: []string{
			"UPDATE long_key SET n = n + 10; INSERT INTO wide SELECT generate_series(51, 100)",
			"UPDATE long_key SET id = 'x' || id WHERE n = 11; DELETE FROM long_key WHERE n = 12; UPDATE wide SET c1499 = NULL, c0 = id",
		},
	}.run(t)
}
