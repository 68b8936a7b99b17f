package e2e

import (
	"fmt"
	"strings"
	"testing"
)

func TestLooseSQLiteKeysStayApart(t *testing.T) {
	t.Parallel()
	m := newMixed(t, onSQLite, onPostgres, onMySQL)
	lite, pg := m.dbs[0], m.dbs[1]
	// The first section of a check ends at the row after these.
	lite.exec("CREATE TABLE n (k INT PRIMARY KEY)", "WITH RECURSIVE s(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM s LIMIT 4095) INSERT INTO n SELECT i FROM s",
		"CREATE TABLE d (k DATETIME PRIMARY KEY, v TEXT)", "INSERT INTO d VALUES ('2027-01-02 10:00:00', 'first')",
		"CREATE TABLE u (k PRIMARY KEY, v TEXT)", "INSERT INTO u VALUES (2, 'first')")
	m.exec("CREATE GROUP g FOR TABLES 'main.n', 'main.d' ON PRIMARY 'shop@sqlite', TARGET 'shop@postgres:public', TARGET 'shop@mysql:public' CREATE TABLES ON ERROR SPOOL", "START GROUP g",
		"CREATE REPLICATE u PRIMARY 'shop@sqlite:main.u', PRIMARY 'shop@postgres:public.u' CREATE TABLES", "START REPLICATE u")
	m.wait()
	pg.exec("UPDATE u SET v = 'changed'")
	lite.await("SELECT quote(k), v FROM u", "2|changed")

	spooled := 0
	for insert, refusals := range map[string]int{"d VALUES ('2027-01-02T10:00:00', 'second')": 2, "u VALUES ('2', 'second')": 1, "n VALUES (x'3132'), (x'3133')": 2} {
		lite.exec("INSERT INTO " + insert)
		spooled += refusals
		m.await("SELECT COUNT(*) FROM syscdrats", fmt.Sprint(spooled))
	}
	pg.want("SELECT v FROM u", "changed")
	for _, target := range m.dbs[1:] {
		target.want("SELECT v FROM d", "first")
	}
	if found := m.query("CHECK REPLICATE g_n"); strings.Count(found, "|4097|2|0|0") != 2 {
		t.Errorf("CHECK gives %s", found)
	}
}

func TestSQLiteTargetThatIsMadeAgainIsCopiedAgain(t *testing.T) {
	t.Parallel()
	m := newMixed(t, onSQLite, onSQLite)
	source, target := m.dbs[0], m.dbs[1]
	const create = "CREATE TABLE item (id INTEGER PRIMARY KEY)"
	source.exec(create, "INSERT INTO item VALUES (0)")
	m.exec("CREATE REPLICATE r "+m.members("TARGET", ":main.item")+" CREATE TABLES", "START REPLICATE r")
	m.wait()
	for id := 1; id <= 2; id++ {
		target.shell("BEGIN IMMEDIATE; DROP TABLE item; " + create + "; COMMIT")
		source.exec(fmt.Sprintf("INSERT INTO item VALUES (%d)", id))
		target.await("SELECT count(*) FROM item", fmt.Sprint(id+1))
		m.wait()
	}
	source.wantSameFile(target, "item")
}

func TestRepairDeletesSQLiteRowsThatTheSourceCouldNotHold(t *testing.T) {
	t.Parallel()
	m := newMixed(t, onPostgres, onSQLite)
	m.dbs[0].exec("CREATE TABLE keyed (a int, b timestamp, PRIMARY KEY (a, b))", "CREATE TABLE bag (a int, b timestamp)")
	for _, table := range []string{"keyed", "bag"} {
		m.dbs[0].exec("INSERT INTO " + table + " VALUES (1, '2027-01-02 10:00')")
		m.exec("CREATE REPLICATE "+table+" "+m.members("TARGET", ":public."+table)+" CREATE TABLES", "START REPLICATE "+table)
		m.wait()
		m.dbs[1].exec("INSERT INTO " + table + " VALUES ('one', '2027-01-02 10:00:00'), (1.5, x'00'), (2, '2027-01-02T10:00Z')")
		wantParts(t, m.query("CHECK REPLICATE "+table+" REPAIR"), "|0|3|0")
		m.wantEqual("REPLICATE "+table, table)
	}
}
