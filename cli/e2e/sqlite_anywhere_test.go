package e2e

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"golang.org/x/sync/errgroup"

	"cdr.example/cdr/cli/sandbox/sandboxtest"
)

// awaitSpooled returns the ids of a target's unresolved transactions, once it has so many.
func (m mixed) awaitSpooled(target server, count int) []string {
	m.t.Helper()
	from := " FROM syscdrats WHERE state = 'SPOOLED' AND target = '" + target.Name + "'"
	target.await("SELECT COUNT(*)"+from, fmt.Sprint(count))
	return strings.Fields(target.query("SELECT id" + from + " ORDER BY id"))
}

func TestRowidsGivenAtTwoSitesAreSpooled(t *testing.T) {
	t.Parallel()
	m := newMixed(t, onSQLite, onPostgres)
	shop, office := m.dbs[0], m.dbs[1]
	shop.exec("CREATE TABLE item (id INTEGER PRIMARY KEY, name TEXT)", "INSERT INTO item VALUES (1, 'old'), (2, 'old')")
	office.exec("CREATE TABLE item (id bigint PRIMARY KEY, name text)")
	m.exec("CREATE REPLICATE r "+m.members("PRIMARY", ":public.item"), "START REPLICATE r")
	m.wait()

	// The shop's writes come as one transaction, but each has its own time. A key that both sites chose is one row.
	m.stop()
	shop.exec("UPDATE item SET name = 'early' WHERE id = 1", "INSERT INTO item VALUES (3, 'early')")
	office.exec("UPDATE item SET name = 'office'", "INSERT INTO item VALUES (3, 'office')", "SELECT pg_sleep(0.002)")
	shop.exec("UPDATE item SET name = 'late' WHERE id = 2")
	m.start()
	m.wantEqual("REPLICATE r", "item")
	shop.want("SELECT name FROM item ORDER BY id", "office\nlate\noffice")
	m.wantNoSpools()

	m.stop()
	shop.exec("INSERT INTO item (name) VALUES ('tea')", "UPDATE item SET name = 'green tea' WHERE id = 4")
	office.exec("INSERT INTO item VALUES (4, 'soap')")
	m.start()
	m.awaitSpooled(m.servers[0], 1)
	m.awaitSpooled(m.servers[1], 1)
	crash(m.servers[1])
	shop.exec("UPDATE item SET name = 'black tea' WHERE id = 4")
	refused := m.awaitSpooled(m.servers[1], 2)
	m.refuses("RETRY TRANSACTION "+refused[0], 114, "different new rows")
	shop.want("SELECT name FROM item WHERE id = 4", "black tea")
	office.want("SELECT name FROM item WHERE id = 4", "soap")

	// One row gets another key, and the other is written again.
	shop.exec("UPDATE item SET id = 5 WHERE id = 4")
	office.await("SELECT name FROM item WHERE id > 3 ORDER BY id", "soap\nblack tea")
	for _, id := range append(refused, m.awaitSpooled(m.servers[0], 1)...) {
		m.exec("DISCARD TRANSACTION " + id)
	}
	office.exec("UPDATE item SET name = name WHERE id = 4")
	shop.await("SELECT name FROM item WHERE id > 3 ORDER BY id", "soap\nblack tea")
	shop.wantSame(office, "item")
}

func TestSQLiteFilesConvergeWhileBusyAndThenRest(t *testing.T) {
	t.Parallel()
	m := newMixed(t, onSQLite, onSQLite, onSQLite)
	for _, db := range m.dbs {
		db.exec("CREATE TABLE item (id INTEGER PRIMARY KEY, name TEXT)", "CREATE TABLE stock (id INTEGER PRIMARY KEY, quantity INTEGER NOT NULL)",
			"CREATE TABLE fired (id)", "CREATE TRIGGER fire AFTER UPDATE ON stock BEGIN INSERT INTO fired VALUES (NEW.id); END")
	}
	m.dbs[0].exec("INSERT INTO stock VALUES (1, 0)")
	m.exec("CREATE REPLICATE item "+m.members("PRIMARY", ":main.item"), "START REPLICATE item",
		"CREATE REPLICATE stock "+m.members("PRIMARY", ":main.stock")+" DELTA (quantity)", "START REPLICATE stock")
	m.wait()

	const rounds = 200
	var writers errgroup.Group
	for i, db := range m.dbs {
		writers.Go(func() (err error) {
			random := rand.New(rand.NewPCG(uint64(i), 0))
			for n := 0; n < rounds && err == nil; n++ {
				err = db.transact(t.Context(), "UPDATE stock SET quantity = quantity + 1",
					fmt.Sprintf("REPLACE INTO item VALUES (%d, '%d.%d')", random.IntN(20), i, n), fmt.Sprint("DELETE FROM item WHERE id = ", random.IntN(40)))
				time.Sleep(time.Duration(random.IntN(8)) * time.Millisecond) // spreads the writes over the appliers' work
			}
			return err
		})
	}
	crash(m.servers[1])
	sandboxtest.Must(t, writers.Wait())

	// A long transaction of the application's only delays apply.
	tx, err := m.dbs[1].app.BeginTx(t.Context(), nil)
	sandboxtest.Must(t, err)
	m.dbs[0].exec("REPLACE INTO item VALUES (99, 'late')")
	m.dbs[2].await("SELECT name FROM item WHERE id = 99", "late")
	sandboxtest.Must(t, tx.Commit())
	m.wantEqual("REPLICATE item", "item", "stock")
	m.wantNoSpools()
	for _, db := range m.dbs {
		db.want("SELECT quantity, (SELECT count(*) FROM fired) FROM stock", fmt.Sprint(3*rounds, "|", rounds))
	}

	// Heartbeats come and go, and the file is not written.
	resting := m.dbs[1]
	resting.app.SetMaxOpenConns(1)
	resting.await("SELECT count(*) FROM cdr_log", "1")
	version, now := resting.query("PRAGMA data_version"), time.Now().UTC().Add(time.Second).Format("2006-01-02 15:04:05.000")
	m.await("SELECT COUNT(*) FROM syscdrlag WHERE applied_commit_time < '"+now+"'", "0")
	resting.want("PRAGMA data_version", version)
}
