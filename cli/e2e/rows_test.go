package e2e

import "testing"

func TestR1UnchangedLargeValues(t *testing.T) {
	large := noise(10_000)
	fill := func(table, first, last string) string {
		return "INSERT INTO " + table + " SELECT n, 0, n || " + large + ", n || " + large + " FROM generate_series(" + first + ", " + last + ") n;"
	}
	changes := []string{
		"UPDATE doc SET version = 1",
		fill("doc", "11", "13") + "UPDATE doc SET version = 2 WHERE id > 10",
		"UPDATE doc SET id = id + 100 WHERE id IN (1, 11)",
		fill("doc", "14", "14") + "UPDATE doc SET id = 114 WHERE id = 14; UPDATE doc SET id = 214, version = 3 WHERE id = 114",
		"UPDATE doc SET body = " + large + " WHERE id = 2; UPDATE doc SET notes = " + large + " WHERE id = 2; UPDATE doc SET version = 4 WHERE id = 2",
		"UPDATE doc SET id = 0 WHERE id = 3; UPDATE doc SET id = 3 WHERE id = 4; UPDATE doc SET id = 4 WHERE id = 0",
		"DELETE FROM doc WHERE id = 5; UPDATE doc SET id = 5 WHERE id = 6",
		"UPDATE doc SET body = NULL WHERE id = 7; UPDATE doc SET version = 5 WHERE id = 7",
	}
	of := func(schema string) scenario {
		return scenario{schema: schema, rows: fill("doc", "1", "10"), changes: changes}
	}
	const columns = "version int, body text, notes text)"
	scenarios(t, map[string]scenario{
		"keyed":         of("CREATE TABLE doc (id int PRIMARY KEY, " + columns),
		"identity full": of("CREATE TABLE doc (id int PRIMARY KEY, " + columns + "; ALTER TABLE doc REPLICA IDENTITY FULL"),
		"keyless":       of("CREATE TABLE doc (id int, " + columns),
		"partitioned": of("CREATE TABLE doc (id int PRIMARY KEY, " + columns + ` PARTITION BY RANGE (id);
			CREATE TABLE doc_low PARTITION OF doc FOR VALUES FROM (0) TO (100); CREATE TABLE doc_rest PARTITION OF doc DEFAULT`),
	})
}

func TestR1LargeValueOfAMissingRowIsFetched(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.both("CREATE TABLE doc (id int PRIMARY KEY, version int, body text NOT NULL)")
	p.source.exec("INSERT INTO doc SELECT n, 0, n || " + noise(10_000) + " FROM generate_series(1, 5) n")
	p.replicate()

	p.target.exec("DELETE FROM doc WHERE id <= 3")
	p.source.exec(
		"UPDATE doc SET version = 1 WHERE id = 1",
		"UPDATE doc SET id = 102 WHERE id = 2",
		"UPDATE doc SET version = 1 WHERE id = 3", "DELETE FROM doc WHERE id = 3")
	p.wantEqual()
}

func TestR2KeysChangePlaces(t *testing.T) {
	scenarios(t, map[string]scenario{
		"immediate key": {schema: createItem, rows: insert("item", 1, 100), changes: []string{
			"UPDATE item SET id = 0 WHERE id = 1; UPDATE item SET id = 1 WHERE id = 2; UPDATE item SET id = 2 WHERE id = 0",
			"UPDATE item SET id = -id; UPDATE item SET id = 1 - id",
			"DELETE FROM item WHERE id = 10; UPDATE item SET id = 10 WHERE id = 11; INSERT INTO item VALUES (11, 'again')",
			"UPDATE item SET id = 500 WHERE id = 20; UPDATE item SET id = 20 WHERE id = 500",
		}},
		"deferrable key": {schema: "CREATE TABLE item (id int PRIMARY KEY DEFERRABLE, name text)", rows: insert("item", 1, 100), changes: []string{
			"UPDATE item SET id = id + 1",
			"UPDATE item SET id = 5 - id WHERE id IN (2, 3)",
			"UPDATE item SET name = 'same'; UPDATE item SET id = id + 1",
			"SET CONSTRAINTS ALL DEFERRED; INSERT INTO item VALUES (50, 'twin'); DELETE FROM item WHERE id = 50 AND name = 'same'",
		}},
	})
}

func TestR3UniqueValueMovesBetweenRows(t *testing.T) {
	moves := []string{
		"UPDATE item SET name = 'free' WHERE id = 2; UPDATE item SET name = 'row 2' WHERE id = 1",
		"UPDATE item SET name = 'spare' WHERE id = 3; UPDATE item SET name = 'row 3' WHERE id = 4; UPDATE item SET name = 'row 4' WHERE id = 3",
		"DELETE FROM item WHERE id = 6; INSERT INTO item VALUES (0, 'row 6')",
		"UPDATE item SET name = 'moved on' WHERE id = 8", "INSERT INTO item VALUES (-1, 'row 8')",
		"UPDATE item SET name = name || '!' WHERE id > 10; UPDATE item SET name = 'row ' || 111 - id WHERE id > 10",
	}
	of := func(constraint string) scenario {
		return scenario{schema: createItem + ";" + constraint, rows: insert("item", 1, 100), changes: moves}
	}
	scenarios(t, map[string]scenario{
		"constraint":       of("ALTER TABLE item ADD UNIQUE (name)"),
		"deferred":         of("ALTER TABLE item ADD UNIQUE (name) DEFERRABLE INITIALLY DEFERRED"),
		"expression index": of("CREATE UNIQUE INDEX ON item (upper(name)) WHERE id < 1000"),
		"exclusion":        of("ALTER TABLE item ADD EXCLUDE (name WITH =)"),
	})
}

func TestR4KeysOfSeveralColumns(t *testing.T) {
	scenario{
		schema: `
			CREATE TABLE line (note text, b text, day date, a text, PRIMARY KEY (a, b, day));
			CREATE TABLE link (a int, b int, PRIMARY KEY (b, a));
			CREATE TABLE coded (id int PRIMARY KEY, code text NOT NULL UNIQUE, note text);
			ALTER TABLE coded REPLICA IDENTITY USING INDEX coded_code_key`,
		rows: `
			INSERT INTO line VALUES ('', 'bc', '2020-01-01', 'a'), ('', 'c', '2020-01-01', 'ab'), ('', '', '2020-01-01', 'abc');
			INSERT INTO link SELECT a, b FROM generate_series(1, 5) a, generate_series(1, 5) b WHERE a < b;
			INSERT INTO coded VALUES (1, 'one'), (2, 'two')`,
		changes: []string{
			"UPDATE line SET note = a; INSERT INTO line VALUES ('new', 'abc', '2020-01-01', '')",
			"UPDATE line SET day = day + 1 WHERE a = 'a'; DELETE FROM line WHERE a = 'ab'",
			"UPDATE link SET a = b, b = a; DELETE FROM link WHERE b = 2",
			"UPDATE coded SET id = 3 WHERE id = 1; UPDATE coded SET code = 'deux' WHERE id = 2",
			"DELETE FROM coded WHERE id = 3",
		},
	}.run(t)
}

func TestR4EqualKeysSpelledDifferently(t *testing.T) {
	s := scenario{schema: "CREATE EXTENSION citext;", changes: make([]string, 5)}
	for _, key := range []struct{ table, kind, one, other string }{
		{"by_numeric", "numeric", "1.0", "1.00"},
		{"by_float", "float8", "0", "-0"},
		{"by_citext", "citext", "Key", "kEY"},
		{"by_char", "bpchar", "key", "key  "},
		{"by_interval", "interval", "1 day", "24 hours"},
		{"by_jsonb", "jsonb", "[1.0]", "[1.00]"},
	} {
		put := func(spelling, note string) string {
			return "INSERT INTO " + key.table + " VALUES ('" + spelling + "', '" + note + "');"
		}
		respell := func(spelling string) string { return "UPDATE " + key.table + " SET id = '" + spelling + "';" }
		remove := "DELETE FROM " + key.table + ";"
		s.schema += "CREATE TABLE " + key.table + " (id " + key.kind + " PRIMARY KEY, note text);"
		s.rows += put(key.one, "copied")
		s.changes[0] += respell(key.other)
		s.changes[1] += remove + put(key.one, "replaced")
		s.changes[2] += respell(key.other) + remove
		s.changes[3] += put(key.other, "inserted") + respell(key.one)
		s.changes[4] += respell(key.other) + remove + put(key.one, "again") + respell(key.other)
	}
	s.run(t)
}

func TestR5KeylessTwins(t *testing.T) {
	one := func(condition string) string {
		return " WHERE ctid = (SELECT ctid FROM log WHERE " + condition + " LIMIT 1);"
	}
	const twins = `INSERT INTO log SELECT v.* FROM generate_series(1, 3), (VALUES
		(1.0, '{"a": 1}'::json, point(1, 2), 'x'), (1.00, '{"a": 1}', point(1, 2), 'x'), (1.0, '{"a":1}', point(1, 2), 'x'),
		(2, 'null', NULL, ''), (2, NULL, NULL, NULL), (NULL, NULL, NULL, NULL)) v;`
	scenario{
		schema: `
			CREATE TABLE log (n numeric, doc json, place point, note text);
			CREATE TABLE loose (code int UNIQUE, note text);
			CREATE TABLE hidden (id int PRIMARY KEY, note text); ALTER TABLE hidden REPLICA IDENTITY NOTHING`,
		rows: twins + "INSERT INTO loose VALUES (NULL, 'a'), (NULL, 'a'), (1, 'b'); INSERT INTO hidden VALUES (1, 'a'), (2, 'b')",
		changes: []string{
			"DELETE FROM log" + one("n IS NULL"),
			"DELETE FROM log" + one("n::text = '1.00'") + "DELETE FROM log" + one(`doc::text = '{"a":1}'`),
			"UPDATE log SET note = 'changed'" + one("note = ''"),
			twins + "DELETE FROM log" + one("n = 2 AND doc IS NULL") + "UPDATE log SET n = n",
			"UPDATE log SET n = n + 1; DELETE FROM log WHERE n = 3",
			"DELETE FROM loose WHERE ctid = (SELECT min(ctid) FROM loose WHERE code IS NULL); UPDATE loose SET note = 'c'",
			"UPDATE hidden SET id = 3 WHERE id = 1; DELETE FROM hidden WHERE id = 2",
		},
	}.run(t)
}

func TestR6IdentityAndGeneratedColumns(t *testing.T) {
	const twice = "twice int GENERATED ALWAYS AS (n * 2) STORED"
	each := func(statement string) string { return forTables(statement, "keyed", "numbered", "keyless") }
	scenario{
		schema: `
			CREATE TABLE keyed (id int GENERATED ALWAYS AS IDENTITY PRIMARY KEY, n int, ` + twice + `);
			CREATE TABLE numbered (n int PRIMARY KEY, ` + twice + `, id int GENERATED ALWAYS AS IDENTITY);
			CREATE TABLE keyless (` + twice + `, id int GENERATED ALWAYS AS IDENTITY, n int)`,
		// The targets' own sequences would give other numbers.
		rows: each("ALTER TABLE {table} ALTER id RESTART 500; INSERT INTO {table} (n) SELECT generate_series(1, 10)"),
		changes: []string{
			each("INSERT INTO {table} (n) VALUES (11), (12)"),
			each("UPDATE {table} SET n = n + 100 WHERE n % 2 = 0"),
			each("UPDATE {table} SET id = DEFAULT WHERE n < 6"),
			each("INSERT INTO {table} (id, n) OVERRIDING SYSTEM VALUE VALUES (1, 0); DELETE FROM {table} WHERE n = 3"),
		},
	}.run(t)
}
