package e2e

import (
	"testing"

	"cdr.example/cdr/catalog"
)

const allSales = "SELECT string_agg(id || note, ' ' ORDER BY id) FROM sale"

func saleWhere(mode, server, where string) string { return selecting(mode, server, "sale", "*", where) }

func TestR9TruncateOverTwoHopsTakesOnlyItsSourcesRows(t *testing.T) {
	t.Parallel()
	schema := []string{createSale, "CREATE TABLE line (id int PRIMARY KEY, region int, sale int REFERENCES sale)"}
	east := foundSite(t, "east", schema...)
	east.admit(forwarder(t, "hub", "NONROOT PARENT east"))
	west, north := east.admitSite("west", "LEAF PARENT hub", schema...), east.admitSite("north", "", schema...)
	for _, table := range []string{"sale", "line"} {
		for source, where := range map[string]string{"west": "region = 1", "north": "region = 2"} {
			east.exec("CREATE REPLICATE "+source+table+" "+selecting("PRIMARY", source, table, "*", where)+", TARGET 'shop@east:public."+table+"'", "START REPLICATE "+source+table)
		}
	}
	west.db.exec("INSERT INTO sale VALUES (1, 1, 'old'); INSERT INTO line VALUES (1, 1, 1)")
	north.db.exec("INSERT INTO sale VALUES (2, 2, 'north'); INSERT INTO line VALUES (2, 2, 2)")
	east.wait()

	west.db.exec(`INSERT INTO sale VALUES (3, 1, 'before'); INSERT INTO line VALUES (3, 1, 3); TRUNCATE sale CASCADE;
		INSERT INTO sale VALUES (1, 1, 'after'); INSERT INTO line VALUES (4, 1, 1)`)
	east.wait()
	east.db.want(allSales, "1after 2north")
	east.db.want("SELECT * FROM line ORDER BY 1", "2|2|2\n4|1|1")
	east.want("SELECT errorstmnt FROM syscdrerror WHERE errornum IN (114, 115)", "")
}

func TestAChangedSelectDeletesTheRowsThatLeave(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.both(createSale)
	p.source.exec("INSERT INTO sale SELECT n, n % 3, 'a' FROM generate_series(1, 6) n")
	p.target.exec("ALTER TABLE sale ADD CONSTRAINT good CHECK (note <> 'bad')")
	reselect := func(where string) string { return "ALTER REPLICATE sale SET " + saleWhere("TARGET", "west", where) }
	p.east.exec(createReplicate("sale")+" ON ERROR SPOOL", "START REPLICATE sale", "WAIT FOR REPLICATION",
		"STOP REPLICATE sale", reselect("id <> 1"), "START REPLICATE sale WITH SYNC FROM east", "WAIT FOR REPLICATION")
	p.target.want(allSales, "2a 3a 4a 5a 6a")

	// The new condition fails on some rows, and leaves out a spooled one.
	p.source.exec("INSERT INTO sale VALUES (8, 2, 'bad')")
	p.east.exec("WAIT FOR REPLICATION", reselect("2 / region = 2"), "WAIT FOR REPLICATION TIMEOUT 20")
	p.target.want(allSales, "1a 4a")
	p.west.want("SELECT COUNT(*), SUM(COALESCE(detail, '') LIKE '%bad%') FROM syscdrerror WHERE errorstmnt LIKE '%syscdrats%'", "1|0")
	p.target.exec("ALTER TABLE sale DROP CONSTRAINT good")
	p.west.refuses("RETRY TRANSACTION "+p.west.query("SELECT id FROM syscdrats"), int(catalog.CodeOvertaken))

	p.east.exec("STOP REPLICATE sale")
	p.both("ALTER TABLE sale DROP region")
	p.east.exec(reselect("id < 5"), "START REPLICATE sale WITH SYNC FROM east", "WAIT FOR REPLICATION TIMEOUT 20")
	p.target.want(allSales, "1a 2a 3a 4a")
}

func TestAFirstWhereSparesTheRowsOfOthers(t *testing.T) {
	t.Parallel()
	m := newMesh(t, 3, createSale)
	m.run("CREATE REPLICATE w "+saleWhere("PRIMARY", "west", "")+", "+saleWhere("TARGET", "east", ""), "START REPLICATE w",
		"CREATE REPLICATE n "+saleWhere("PRIMARY", "north", "region = 2")+", "+saleWhere("TARGET", "east", ""), "START REPLICATE n")
	m.west.db.exec("INSERT INTO sale VALUES (1, 1, 'west')")
	m.north.db.exec("INSERT INTO sale VALUES (2, 2, 'north')")
	m.east.wait()
	m.run("ALTER REPLICATE w SET " + saleWhere("PRIMARY", "west", "region = 1"))
	m.run("CREATE REPLICATE back "+saleWhere("PRIMARY", "east", "")+", "+saleWhere("TARGET", "west", ""), "START REPLICATE back")
	m.run("ALTER REPLICATE back SET " + saleWhere("PRIMARY", "east", "region = 2"))
	m.east.db.want(allSales, "1west 2north")
	m.west.db.want(allSales, "1west 2north")
	m.east.await("SELECT COUNT(*) FROM syscdrerror WHERE errorstmnt LIKE '%nothing was deleted for the changed select%'", "2")
}

func TestPrimariesLoseNoRowsByAChangedSelect(t *testing.T) {
	t.Parallel()
	m := newMesh(t, 3, createSale)
	m.run("CREATE REPLICATE sale "+saleWhere("PRIMARY", "east", "region = 1")+", "+saleWhere("PRIMARY", "west", "region = 2")+", "+
		selecting("TARGET", "north", "sale", "*", ""), "START REPLICATE sale")
	m.east.db.exec("INSERT INTO sale VALUES (1, 1, 'e'), (3, 0, 'e')")
	m.west.db.exec("INSERT INTO sale VALUES (2, 2, 'w'), (4, 0, 'w')")
	m.east.wait()
	m.east.refuses("ALTER REPLICATE sale SET "+saleWhere("PRIMARY", "east", "")+", "+saleWhere("PRIMARY", "west", ""), int(catalog.CodeUnsupported), "at a time")
	m.run("ALTER REPLICATE sale SET " + saleWhere("PRIMARY", "east", ""))
	m.run("ALTER REPLICATE sale SET " + saleWhere("PRIMARY", "west", ""))
	m.wantEqual()
	m.east.db.want(allSales, "1e 2w 3e 4w")

	// The write that wins changes only a column that the target lacks.
	m.run("ALTER REPLICATE sale SET " + selecting("TARGET", "north", "sale", "id, note", ""))
	m.apart(func() {
		m.east.db.exec("UPDATE sale SET note = 'loses' WHERE id = 1")
		m.west.db.exec("UPDATE sale SET region = 9 WHERE id = 1")
	})
	m.north.db.want(allSales, "1e 2w 3e 4w")
}
