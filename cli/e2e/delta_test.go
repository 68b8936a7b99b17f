package e2e

import (
	"fmt"
	"strconv"
	"testing"

	"cdr.example/cdr/cli/sandbox/sandboxtest"
)

const (
	createStock  = "CREATE TABLE stock (id int PRIMARY KEY, quantity int, worth numeric, counted_by text)"
	fillStock    = "INSERT INTO stock SELECT n, 0, 0, 'nobody' FROM generate_series(1, 3) n"
	createLedger = "CREATE TABLE ledger (id int, amount int)"
	listStock    = "SELECT * FROM stock ORDER BY id"
)

// receive changes a random row of stock, and notes the amount in ledger, which is not replicated.
func receive(s site, amount int) string {
	return fmt.Sprintf(`
		WITH noted AS (INSERT INTO ledger VALUES (1 + floor(random() * 3), %d) RETURNING *)
		UPDATE stock SET quantity = quantity + amount, worth = worth + amount * 0.25, counted_by = '%s'
		FROM noted WHERE stock.id = noted.id`, amount, s.Name)
}

// booked adds up all sites' ledgers for one row of stock.
func (m mesh) booked(id int) (total int) {
	m.t.Helper()
	for _, s := range m.sites {
		sum, err := strconv.Atoi(s.db.query("SELECT sum(amount) FROM ledger WHERE id = $1", id))
		sandboxtest.Must(m.t, err)
		total += sum
	}
	return total
}

func TestDeltaCountsEveryIncrementOnce(t *testing.T) {
	t.Parallel()
	random := seeded(t)
	m := newMesh(t, 3, createStock, createLedger)
	m.east.db.exec(fillStock)
	m.share("stock", "DELTA (quantity, worth)")

	stop := m.bookEverywhere()
	for range 4 {
		m.killServers(random)
	}
	m.awaitLinks()
	stop()
	m.wantStockAsBooked(m)
}

func TestDeltaAgainstADeleteAsksForASync(t *testing.T) {
	t.Parallel()
	m := newMesh(t, 2, createStock)
	m.east.db.exec(fillStock)
	m.share("stock", "DELTA (quantity)")

	// The earlier update loses its other columns, but not its increment.
	m.apart(func() {
		m.east.db.exec("UPDATE stock SET quantity = quantity + 5, worth = 5, counted_by = 'east' WHERE id = 1")
		m.west.db.exec("UPDATE stock SET quantity = quantity + 2, worth = 2, counted_by = 'west' WHERE id = 1")
	})
	m.wantEqual()
	m.east.db.want("SELECT * FROM stock WHERE id = 1", "1|7|2|west")
	m.wantNoSyncAskedFor()

	// No WAIT follows, since it fails at a participant that needs a sync.
	m.suspend()
	m.west.db.exec("DELETE FROM stock WHERE id = 2")
	m.east.db.exec("UPDATE stock SET quantity = quantity + 3 WHERE id = 2")
	m.resume()
	m.east.awaitError(115)
	wantParts(t, m.east.query("SELECT errorstmnt FROM syscdrerror WHERE errornum = 115"), "SYNC", "stock")

	m.run("START REPLICATE stock WITH SYNC FROM east")
	m.wantCaughtUp()
	m.west.db.want(listStock, "1|7|2|west\n2|3|0|nobody\n3|0|0|nobody")
}

// bookEverywhere has each site change stock, until the returned function is called.
func (m mesh) bookEverywhere() (stop func()) {
	var stops []func()
	for i, s := range m.sites {
		stops = append(stops, s.db.keepWriting(receive(s, []int{1, -7, 1000}[i])))
	}
	return func() {
		for _, stop := range stops {
			stop()
		}
	}
}

func (m mesh) wantStockAsBooked(booking mesh) {
	m.t.Helper()
	m.wantEqual("stock")
	for id := 1; id <= 3; id++ {
		m.east.db.want(fmt.Sprint("SELECT quantity, worth * 4 = quantity FROM stock WHERE id = ", id), fmt.Sprint(booking.booked(id), "|true"))
	}
}

func (m mesh) wantNoSyncAskedFor() {
	m.t.Helper()
	m.east.want("SELECT errorstmnt FROM syscdrerror WHERE errornum = 115", "")
}

// padStock puts the rows that are written at the end of a copy.
const padStock = "INSERT INTO stock SELECT -n, 0, 0, repeat('x', 200) FROM generate_series(1, 20000) n"

func TestDeltaIsMendedWhileItIsUpdated(t *testing.T) {
	underConvergingRules(t, func(t *testing.T, rule string) {
		m := newMesh(t, 3, createStock, createLedger)
		m.east.db.exec(fillStock, padStock)
		m.share("stock", "DELTA (quantity, worth) CONFLICT "+rule)
		m.west.db.superuser.exec("SELECT cdr.without_replication(); UPDATE stock SET quantity = 1000000 WHERE id IN (-5, 2)")

		stop := m.bookEverywhere()
		m.east.exec("START REPLICATE stock WITH SYNC FROM east")
		crash(m.west.server)
		m.east.wait()
		stop()
		m.wantStockAsBooked(m)
		m.wantNoSyncAskedFor()
	})
}

func TestDeltaJoinerCountsWhatIsAddedDuringItsCopy(t *testing.T) {
	t.Parallel()
	m := newMesh(t, 3, createStock, createLedger)
	m.east.db.exec(fillStock, padStock)
	m.only(2).share("stock", "DELTA (quantity, worth)")

	stop := m.only(2).bookEverywhere()
	m.run("ALTER REPLICATE stock ADD PRIMARY 'shop@north:public.stock'", "START REPLICATE stock ON north")
	stop()
	m.wantStockAsBooked(m.only(2))
	m.wantNoSyncAskedFor()
}

// West has missed the inserts, so under DELETEWINS the copied rows beat its later updates.
func TestDeltaCountsWhatAWinningCopyLacks(t *testing.T) {
	t.Parallel()
	m := newMesh(t, 2, createStock, createLedger)
	m.share("stock", "DELTA (quantity, worth) CONFLICT DELETEWINS")
	m.run("STOP REPLICATE stock ON west")
	m.everywhere(fillStock, padStock)

	m.east.exec("START REPLICATE stock ON west WITH SYNC FROM east")
	stop := m.bookEverywhere()
	m.east.wait()
	stop()
	m.wantStockAsBooked(m)
}

func TestDeltaIsNotAddedToTheValueThatASyncMends(t *testing.T) {
	t.Parallel()
	m := newMesh(t, 2, createStock, "ALTER TABLE stock ADD CHECK (quantity >= 0)")
	m.east.db.exec(fillStock, padStock, "UPDATE stock SET quantity = 1000000 WHERE id = 3")
	m.share("stock", "DELTA (quantity)")
	m.east.exec("SUSPEND SERVER west")
	m.west.db.superuser.exec("SELECT cdr.without_replication(); UPDATE stock SET quantity = 0 WHERE id = 3")

	m.east.exec("START REPLICATE stock WITH SYNC FROM east")
	stop := m.east.db.keepWriting("UPDATE stock SET quantity = quantity - 1 WHERE id = 3")
	m.run("RESUME SERVER west")
	stop()
	m.wantEqual()
}
