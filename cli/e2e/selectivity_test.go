package e2e

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/cli/sandbox/sandboxtest"
)

const createSale = "CREATE TABLE sale (id int PRIMARY KEY, region int, note text)"

// selecting spells a participant with its select.
func selecting(mode, server, table, columns, where string) string {
	if where != "" {
		where = " where " + where
	}
	return fmt.Sprintf("%s 'shop@%s:public.%s' AS %s", mode, server, table, catalog.QuoteString("select "+columns+" from "+table+where))
}

// wantRows compares what two databases return.
func (d database) wantRows(query string, source database, sourceQuery string) {
	d.t.Helper()
	want := source.query(sourceQuery)
	if want == "" {
		d.t.Fatalf("%s returns nothing to compare with", sourceQuery)
	}
	d.want(query, want)
}

// hasStored reports whether a text is in any of a server's files.
func (s server) hasStored(text string) (found bool) {
	s.t.Helper()
	sandboxtest.Must(s.t, filepath.WalkDir(s.DataDir(), func(path string, entry fs.DirEntry, err error) error {
		if data, _ := os.ReadFile(path); err == nil && !entry.IsDir() { // a file may go meanwhile
			found = found || bytes.Contains(data, []byte(text))
		}
		return nil
	}))
	return found
}

// Hard case R8, with dissemination.
func TestRowsAndColumnsAreSelected(t *testing.T) {
	t.Parallel()
	m := newMesh(t, 3)
	const hiddenColumn, hiddenRow, shown = "Qz7-salary-Kp2x", "Vb4-abroad-Jm9w", "Hn3-public-Ty6c"
	m.east.db.exec("CREATE TABLE sale (shop int, id int, region int, note text, secret text NOT NULL, PRIMARY KEY (shop, id))", "CREATE INDEX ON sale (region)",
		"INSERT INTO sale SELECT 1, n, n % 3, 'row ' || n, '"+hiddenColumn+"' FROM generate_series(1, 3000) n",
		"UPDATE sale SET note = "+noise(20_000)+" WHERE id = 1", "UPDATE sale SET note = '"+hiddenRow+"' WHERE id = 2")
	m.run("CREATE REPLICATE sale "+selecting("PRIMARY", "east", "sale", "shop, id, region, note", "region > 0")+", "+
		selecting("TARGET", "west", "orders", "a_shop, b_id, note, region", "note = 1")+", "+
		selecting("TARGET", "north", "sale", "*", "region = 2")+" CREATE TABLES", "START REPLICATE sale")
	wantEqual := func(west string) {
		t.Helper()
		m.east.wait()
		m.west.db.wantRows("SELECT * FROM orders ORDER BY 1, 2", m.east.db, "SELECT shop, id, region, note FROM sale WHERE "+west+" ORDER BY 1, 2")
		m.north.db.wantRows("SELECT * FROM sale ORDER BY 1, 2", m.east.db, "SELECT shop, id, region, note FROM sale WHERE region = 2 ORDER BY 1, 2")
	}
	wantEqual("region = 1")

	for _, statement := range []string{
		"DELETE FROM sale WHERE id IN (4, 5, 6)", "UPDATE sale SET region = 0 WHERE id = 1", "UPDATE sale SET region = 1 WHERE id = 1",
		"UPDATE sale SET region = 3 - region, id = -id WHERE id BETWEEN 10 AND 20", "UPDATE sale SET region = NULL WHERE id = 7",
		"INSERT INTO sale VALUES (2, 1, 1, '" + shown + "', '" + hiddenColumn + "'), (2, 2, 2, '" + hiddenRow + "', '')",
	} {
		m.east.db.exec(statement)
		wantEqual("region = 1")
	}
	if !m.west.hasStored(shown) || m.west.hasStored(hiddenRow) || m.west.hasStored(hiddenColumn) || m.north.hasStored(hiddenColumn) || m.north.hasStored(shown) {
		t.Error("a server has been sent what it may not receive, or its files cannot be searched")
	}

	stop := m.east.db.keepWriting("UPDATE sale SET region = (random() * 3)::int WHERE id = (SELECT 100 + (random() * 300)::int)")
	m.east.exec("ALTER REPLICATE sale SET " + selecting("TARGET", "west", "orders", "a_shop, b_id, note, region", "b_id % 2 = 0"))
	stop()
	wantEqual("region > 0 AND id % 2 = 0")
	m.east.want("SELECT selectstmnt FROM syscdrpart WHERE servername = 'north'", `select * from public.sale where ("region" = 2)`)

	// Only the source can tell which rows leave under a condition on a column that it keeps.
	const untouched = "SELECT xmin FROM sale WHERE id = 2000"
	before := m.north.db.query(untouched)
	m.east.db.exec("UPDATE sale SET secret = 'gone' WHERE id > 2900")
	m.run("ALTER REPLICATE sale SET " + selecting("PRIMARY", "east", "sale", "shop, id, region, note", "region > 0 and secret <> 'gone'"))
	m.north.db.want("SELECT max(id) FROM sale", "2900")
	m.north.db.want(untouched, before)

	m.east.db.exec("TRUNCATE sale; INSERT INTO sale VALUES (1, 2, 2, 'again', '')")
	wantEqual("true")
	m.wantNoSyncAskedFor()
}

func TestAFilterOnTheKeyNeedsNoWholeRows(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.both("CREATE TABLE sale (b int, a int, note text, PRIMARY KEY (a, b))", "CREATE TABLE tally (n int, note text)")
	p.source.exec("INSERT INTO sale VALUES (1, 100, "+noise(20_000)+"), (2, 3, 'inside')", "INSERT INTO tally VALUES (1, 'a'), (1, 'a'), (2, 'b'), (0, 'c')")
	p.east.exec("CREATE REPLICATE sale "+selecting("PRIMARY", "east", "sale", "a, b, note", "a < 10")+", "+selecting("TARGET", "west", "sale", "b, a, note", ""),
		"CREATE REPLICATE tally "+selecting("PRIMARY", "east", "tally", "*", "2 / n = 2")+", TARGET 'shop@west:public.tally'",
		"START REPLICATE sale", "START REPLICATE tally", "WAIT FOR REPLICATION")
	p.east.await("SELECT COUNT(*) FROM syscdrerror WHERE errorstmnt LIKE '%a WHERE fails on a row%'", "1")
	p.source.want("SELECT relreplident FROM pg_class WHERE relname = 'sale'", "d")
	// The row enters without its large value, which is fetched.
	p.source.exec("UPDATE sale SET a = 5 WHERE a = 100", "UPDATE sale SET a = 50 WHERE a = 3", "UPDATE tally SET n = 3 - n WHERE n > 0")
	p.east.wait()
	p.target.wantRows("SELECT b, a, note FROM sale", p.source, "SELECT a, b, note FROM sale WHERE a < 10")
	p.target.want("SELECT * FROM tally", "1|b")
	p.east.exec("ALTER REPLICATE tally SET "+selecting("PRIMARY", "east", "tally", "*", "n > 0"), "WAIT FOR REPLICATION")
	p.target.want("SELECT * FROM tally ORDER BY 1", "1|b\n2|a\n2|a")

	p.source.exec("ALTER TABLE tally RENAME n TO m", "INSERT INTO tally VALUES (1, 'c')")
	p.east.await("SELECT partstate FROM syscdrpart WHERE replname = 'tally' AND servername = 'west'", "NEEDS SYNC")
}

func TestConsolidation(t *testing.T) {
	t.Parallel()
	m := newMesh(t, 3, createSale)
	m.west.db.exec("INSERT INTO sale VALUES (1, 1, 'west'), (2, 1, 'west'), (9, 9, 'stays here')")
	m.north.db.exec("INSERT INTO sale VALUES (3, 2, 'north'), (4, 2, 'north')")
	const all, target = "SELECT string_agg(id || note, ' ' ORDER BY id) FROM sale", ", TARGET 'shop@east:public.sale'"
	m.run("CREATE REPLICATE w "+selecting("PRIMARY", "west", "sale", "*", "region = 1")+target, "START REPLICATE w")
	m.run("CREATE REPLICATE n "+selecting("PRIMARY", "north", "sale", "*", "region = 2")+target, "START REPLICATE n")
	m.east.db.want(all, "1west 2west 3north 4north")

	// A row moves to another source, and its delete comes last.
	m.east.exec("SUSPEND REPLICATE w")
	m.west.db.exec("DELETE FROM sale WHERE id = 2")
	m.north.db.exec("INSERT INTO sale VALUES (2, 2, 'north')")
	m.east.db.await(all, "1west 2north 3north 4north")
	m.west.db.exec("TRUNCATE sale; INSERT INTO sale VALUES (5, 1, 'west')")
	m.run("RESUME REPLICATE w")
	m.east.db.want(all, "2north 3north 4north 5west")

	m.east.db.exec("INSERT INTO sale VALUES (6, 1, 'extra')")
	m.run("START REPLICATE w WITH SYNC FROM west")
	m.east.db.want(all, "2north 3north 4north 5west")

	// Without a WHERE, nothing says whose a row is.
	m.run("ALTER REPLICATE w SET " + selecting("PRIMARY", "west", "sale", "*", ""))
	m.west.db.exec("TRUNCATE sale")
	m.east.await("SELECT COUNT(*) FROM syscdrerror WHERE errorstmnt LIKE '%nothing was deleted%cannot be told from those of replicate n%'", "1")
	m.east.db.want(all, "2north 3north 4north 5west")
	m.east.refuses("CREATE REPLICATE v PRIMARY 'shop@north:public.other'"+target+" CONFLICT TIMESTAMP", 101, "would receive from replicates w and v")
}

func TestWorkloadPartitioning(t *testing.T) {
	t.Parallel()
	m := newMesh(t, 3, createSale)
	const all = "SELECT string_agg(id || note, ' ' ORDER BY id) FROM sale"
	m.run("CREATE REPLICATE sale "+selecting("PRIMARY", "east", "sale", "*", "region = 1")+", "+selecting("PRIMARY", "west", "sale", "*", "region = 2"), "START REPLICATE sale")
	m.east.db.exec("INSERT INTO sale VALUES (1, 1, 'east'), (7, 0, 'local')")
	m.west.db.exec("INSERT INTO sale VALUES (2, 2, 'west'), (3, 2, 'west')")
	m.east.wait()
	m.east.db.want(all, "1east 2west 3west 7local")
	m.west.db.want(all, "1east 2west 3west")

	// No one primary sends all rows, so a new site is filled from each.
	m.run("ALTER REPLICATE sale ADD TARGET 'shop@north:public.sale'", "START REPLICATE sale ON north")
	m.north.db.want(all, "1east 2west 3west")
	m.west.db.exec("INSERT INTO sale VALUES (8, 0, 'local')")
	m.run("START REPLICATE sale ON west WITH SYNC FROM east")
	m.west.db.want(all, "1east 2west 3west 8local")

	m.run("ALTER REPLICATE sale SET " + selecting("PRIMARY", "east", "sale", "*", "region < 2"))
	m.north.db.want(all, "1east 2west 3west 7local")
	m.run("ALTER REPLICATE sale SET " + selecting("TARGET", "north", "sale", "*", "id < 3"))
	m.north.db.want(all, "1east 2west")
}

func TestAPrimaryThatReceivesSomeRowsConverges(t *testing.T) {
	t.Parallel()
	m := newMesh(t, 2)
	m.east.db.exec("CREATE TABLE sale (id serial PRIMARY KEY, region int, note text, own text)", "INSERT INTO sale (region, note) SELECT n % 2, 'first' FROM generate_series(1, 6) n")
	m.west.db.exec("CREATE TABLE sale (no serial PRIMARY KEY, area int, remark text, mine int DEFAULT 7)")
	m.run("CREATE REPLICATE sale "+selecting("PRIMARY", "east", "sale", "id, region, note", "")+", "+
		selecting("PRIMARY", "west", "sale", "no, area, remark", "")+" RECEIVE WHERE 'area = 1'", "START REPLICATE sale")
	m.apart(func() {
		// West brings a row into its region, and east's later write, which stays outside, beats that.
		m.west.db.exec("INSERT INTO sale VALUES (2, 1, 'loses')", "UPDATE sale SET remark = 'wins' WHERE no = 3", "INSERT INTO sale (area, remark) VALUES (1, 'new')")
		m.east.db.exec("UPDATE sale SET note = 'Wq8-elsewhere-Zr5t' WHERE id = 2", "UPDATE sale SET own = 'not sent' WHERE id = 3", "UPDATE sale SET region = 1 - region WHERE id IN (5, 6)")
	})
	m.west.db.wantRows("SELECT no, area, remark, mine FROM sale ORDER BY 1", m.east.db, "SELECT id, region, note, 7 FROM sale WHERE region = 1 ORDER BY 1")
	m.east.db.want("SELECT count(*), max(note || own) FROM sale", "7|winsnot sent")
	if m.west.hasStored("Wq8-elsewhere-Zr5t") {
		t.Error("west has been sent a row that it may not receive")
	}
	wantParts(t, m.east.query("SHOW CREATE REPLICATE sale"), `AS 'select "no", "area", "remark" from public.sale' RECEIVE WHERE '("area" = 1)'`)
	m.run("START REPLICATE sale WITH SYNC FROM west")
	m.east.db.want("SELECT count(*) FROM sale", "7")
	m.east.wantNoSpools()
}

func TestSelectsThatCannotWorkAreRefused(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.both(createSale)
	define := func(columns, where, targetColumns, targetWhere string) string {
		return "CREATE REPLICATE r " + selecting("PRIMARY", "east", "sale", columns, where) + ", " + selecting("TARGET", "west", "sale", targetColumns, targetWhere)
	}
	p.east.refuses(define("region, note", "", "*", ""), 22, "key column id")
	p.east.refuses(define("id, nothing", "", "*", ""), 3, "nothing")
	p.east.refuses(define("*", "nothing = 1", "*", ""), 3, "nothing")
	p.east.refuses(define("id, note", "", "*", "region = 1"), 3, "region")
	p.east.refuses(define("id, note", "", "id", ""), 113, "number of columns")
	p.east.refuses(define("id, note", "", "id, region", ""), 113, "cannot hold")
	p.east.refuses(define("*", "random() < 0.5", "*", ""), 40)
	p.east.refuses(define("*", "region = 1", "*", "")+" DELTA (region)", 54, "WHERE")
	p.east.refuses(define("*", "", "*", "")+" RECEIVE WHERE 'id = 1'", 68)
	p.east.refuses("CREATE REPLICATE r PRIMARY 'shop@east:public.sale', "+selecting("PRIMARY", "west", "sale", "*", "nothing = 1"), 3, "nothing")
}

func TestACopyHasTheRowsWhoseUnsentColumnsAreBeingWritten(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.both(createSale)
	p.source.exec("ALTER TABLE sale REPLICA IDENTITY FULL", "INSERT INTO sale SELECT n, 0, 'row' FROM generate_series(1, 20000) n")
	p.east.exec("CREATE REPLICATE sale " + selecting("PRIMARY", "east", "sale", "id, note", "") + ", TARGET 'shop@west:public.sale'")
	stop := p.source.keepWriting("UPDATE sale SET region = region + 1 WHERE id % 1000 = 0")
	p.east.exec("START REPLICATE sale", "WAIT FOR REPLICATION")
	stop()
	p.target.want("SELECT count(*), count(region) FROM sale", "20000|0")
}
