package e2e

import "testing"

// A predicate meets types in the copy, in the log, and in the SQL that stands for a TRUNCATE.
func TestAPredicateOnEnumsDomainsAndText(t *testing.T) {
	t.Parallel()
	m := newMesh(t, 2)
	const (
		where  = `mood IN ('glad', 'no label') AND price BETWEEN 1.5 AND 99 AND name < 'a' AND day >= '2030-01-01'`
		inside = `SELECT * FROM visit WHERE mood = 'glad' AND price BETWEEN 1.5 AND 99 AND name < 'a' AND day >= '2030-01-01' ORDER BY id`
		rows   = `, (ARRAY['sad', 'glad'])[1 + n % 2]::mood, n / 2.0, chr(64 + n % 50), date '2029-12-20' + n FROM generate_series(1, 300) n`
	)
	for _, db := range []database{m.east.db, m.west.db} {
		db.exec("CREATE TYPE mood AS ENUM ('sad', 'glad')", "CREATE DOMAIN price AS numeric(8, 2)",
			"CREATE TABLE visit (id int PRIMARY KEY, mood mood, price price, name varchar(5), day date)")
	}
	m.east.db.exec("INSERT INTO visit SELECT n" + rows)
	m.run("CREATE REPLICATE visit "+selecting("PRIMARY", "east", "visit", "*", where)+", TARGET 'shop@west:public.visit'", "START REPLICATE visit")
	m.east.wait()
	m.west.db.wantRows("SELECT * FROM visit ORDER BY id", m.east.db, inside)

	m.east.db.exec("TRUNCATE visit", "INSERT INTO visit SELECT -n"+rows, "UPDATE visit SET mood = 'sad' WHERE id % 3 = 0")
	m.east.wait()
	m.west.db.wantRows("SELECT * FROM visit ORDER BY id", m.east.db, inside)
}
