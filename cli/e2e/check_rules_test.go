package e2e

import (
	"testing"
)

func TestSyncUnderRulesThatDoNotOverwrite(t *testing.T) {
	t.Parallel()
	m := newMesh(t, 2, createItem, "CREATE TABLE stock (id int PRIMARY KEY, qty int)", "CREATE TABLE sale (id int PRIMARY KEY, region text)")
	m.east.db.exec(insert("item", 1, 10), "INSERT INTO stock SELECT n, 0 FROM generate_series(1, 500) n", "INSERT INTO sale VALUES (1, 'east'), (2, 'west')")
	m.share("item", "CONFLICT IGNORE PARALLEL")
	m.share("stock", "DELTA (qty)")
	m.run(`CREATE REPLICATE sale PRIMARY 'shop@east:public.sale', PRIMARY 'shop@west:public.sale' RECEIVE WHERE "region = 'west'"`, "START REPLICATE sale")

	m.apart(func() {
		m.east.db.exec("INSERT INTO item VALUES (11, 'east')")
		m.west.db.exec("INSERT INTO item VALUES (11, 'west')")
	})
	m.east.want("SYNC REPLICATE item FROM west", "item|east|11|0|0|1")

	// A primary does not speak for the rows that it does not take.
	m.east.want("SYNC REPLICATE sale FROM west", "sale|east|1|0|0|0")
	m.east.db.want("SELECT count(*) FROM sale", "2")

	// No addition is lost or counted twice.
	const add = "UPDATE stock SET qty = qty + 1 WHERE id = (SELECT 1 + (random() * 499)::int)"
	stopEast, stopWest := m.east.db.keepWriting(add), m.west.db.keepWriting(add)
	m.west.db.superuser.exec("SELECT cdr.without_replication(); UPDATE stock SET qty = qty - 1000000 WHERE id % 5 = 0")
	m.east.wantFound("SYNC REPLICATE stock FROM east", "stock|west|0|0|100")
	stopEast()
	stopWest()
	m.wantEqual("item", "stock")
}

func TestMergeTellsOfKeysOutsideTheSourcesFilter(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.source.exec("CREATE TABLE staff (id int PRIMARY KEY, name text, active boolean DEFAULT true)",
		"INSERT INTO staff VALUES (1, 'sent', true), (2, 'hidden', false), (3, 'hidden', false)")
	p.target.exec("CREATE TABLE staff (id int PRIMARY KEY, name text)")
	p.east.exec(`CREATE REPLICATE staff PRIMARY 'shop@east:public.staff' AS 'select id, name from staff where active', TARGET 'shop@west:public.staff'`, "START REPLICATE staff")
	p.east.wait()
	const list, sync = "SELECT id, name FROM staff ORDER BY id", "SYNC REPLICATE staff FROM east"

	p.target.exec("UPDATE staff SET name = 'wrong'; INSERT INTO staff SELECT n, 'theirs' FROM generate_series(2, 4) n")
	p.east.refuses(sync+" EXTRA MERGE", 114, "2 of the extra rows", "outside the WHERE")
	p.east.want("SELECT rowkey FROM syscdrdiff WHERE repaired = 'N' ORDER BY rowkey", `{"id":2}`+"\n"+`{"id":3}`)
	p.source.want(list, "1|sent\n2|hidden\n3|hidden\n4|theirs")
	p.east.wait()
	p.target.want(list, "1|sent\n2|theirs\n3|theirs\n4|theirs")

	p.east.want(sync, "staff|west|2|0|2|0")
	p.target.want(list, "1|sent\n4|theirs")
}

func TestCancelledMendNeedsSyncAgain(t *testing.T) {
	t.Parallel()
	p := differingPair(t)
	_, commit := p.target.begin("SELECT FROM item WHERE id = 2 FOR UPDATE")
	p.east.exec("START GROUP g WITH SYNC FROM east")
	p.east.await("SELECT kind, state, started IS NOT NULL FROM syscdrjob", "SYNC|WAITING|1")
	p.east.exec("CANCEL JOB " + p.east.query("SELECT id FROM syscdrjob"))
	commit()
	wantParts(t, p.awaitLane("NEEDS SYNC"), "cancelled", "run SYNC GROUP g FROM east")

	// A target that applies nothing can still be checked, and a column that it lacks fails only the job.
	p.source.exec("INSERT INTO item VALUES (4, 'not applied')")
	p.east.exec("CHECK GROUP g")
	p.east.want(`SELECT kind FROM syscdrdiff WHERE rowkey = '{"id":4}'`, "MISSING")
	p.target.exec("ALTER TABLE item RENAME name TO other")
	p.east.refuses("CHECK GROUP g", 3, "has no column name")
	p.target.exec("ALTER TABLE item RENAME other TO name")
	p.east.exec("CHECK GROUP g REPAIR")
	p.awaitLane("OK")
	p.wantEqual()
}

func TestCheckRightAfterMigrations(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.both(createItem, createEntry)
	p.source.exec(insert("item", 1, 100), insert("entry", 1, 100))
	p.replicate()
	for _, migration := range []string{"ADD n float8 DEFAULT random()", "RENAME n TO m", "ALTER m TYPE float8 USING m + 1", "DROP name"} {
		p.source.exec(forTables("ALTER TABLE {table} "+migration, "item", "entry"))
		p.east.want("CHECK GROUP g", "g_entry|west|100|0|0|0\ng_item|west|100|0|0|0")
	}
}
