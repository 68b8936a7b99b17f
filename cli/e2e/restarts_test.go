package e2e

import (
	"testing"
	"time"

	"cdr.example/cdr/cli/sandbox/sandboxtest"
)

// promptly is how long a shutdown may take on a busy machine. One that hangs takes longer.
const promptly = 15 * time.Second

func TestCleanShutdown(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.both(createItem, createEntry)
	gate := newGate(p.target, "entry")
	p.replicate()
	stop := p.source.keepWriting(churn)

	// West is stopped in the middle of a write that will not end by itself.
	gate.shutAt(1_000_000)
	p.source.exec(insert("entry", 999_990, 1_000_010))
	gate.awaitArrival()
	within(t, promptly, "stopping west", p.west.stop)
	within(t, promptly, "stopping east", p.east.stop)
	gate.open()
	for _, db := range []database{p.source, p.target} {
		db.superuser.await(db.expand("SELECT query FROM pg_stat_activity WHERE usename = '{cdr}'"), "")
	}

	p.west.start()
	p.east.start()
	p.awaitStates("ACTIVE", "ACTIVE")
	stop()
	p.wantEqual()
}

func TestDatabaseRestart(t *testing.T) {
	t.Parallel()
	p := connect(t, ownDatabase(t), ownDatabase(t))
	p.both(createItem, createEntry)
	p.replicate()

	for db, beside := range map[database]server{p.source: p.east, p.target: p.west} {
		p.source.exec(churn)
		within(t, promptly, "the fast shutdown", db.stop)
		wantParts(t, p.awaitLane("UNREACHABLE"), "shop")
		crash(beside) // a server starts without its database
		p.awaitLane("UNREACHABLE")
		db.start()
		p.source.exec(churn)
		p.wantEqual()
		p.awaitLane("OK")
	}
}

func TestFullQueuePausesCapture(t *testing.T) {
	t.Parallel()
	p := connect(t, ownDatabase(t), newDatabase(t, targets), smallQueues...)
	p.both(createItem)
	p.replicate()

	p.fillQueue()
	written := p.source.query("SELECT pg_current_wal_lsn()")
	p.east.refuses("WAIT FOR REPLICATION TIMEOUT 1", 112)
	p.east.want("SELECT replname FROM syscdrq WHERE bytesqued BETWEEN 500000 AND 8000000", "g_item")
	p.source.want("SELECT confirmed_flush_lsn < '"+written+"'"+ourSlot, "true")

	// A fast shutdown waits for any reader of the log that is connected but behind.
	within(t, promptly, "the fast shutdown", p.source.stop)
	p.source.start()
	crash(p.east)
	p.resume()
	p.wantEqual()
}

// mendGap checks that a gap is reported and nothing applied across it, and then syncs.
func (p pair) mendGap() {
	p.t.Helper()
	const fix = "SYNC GROUP g FROM east"
	p.source.exec(insert("item", 9001, 9010))
	wantParts(p.t, p.awaitLane("NEEDS SYNC"), fix)
	p.east.await("SELECT DISTINCT partstate FROM syscdrpart WHERE servername = 'west'", "NEEDS SYNC")
	p.east.awaitError(115)
	within(p.t, promptly, "WAIT", func() { p.east.refuses("WAIT FOR REPLICATION TIMEOUT 60", 115, fix) })
	p.target.want("SELECT count(*) FROM item WHERE id > 9000", "0")

	p.east.exec(fix)
	p.wantEqual()
	p.source.exec(churn)
	p.wantEqual()
	p.awaitLane("OK")
}

func TestLostSlotNeedsSync(t *testing.T) {
	t.Parallel()
	for name, madeAgain := range map[string]bool{"dropped": false, "dropped and made again": true} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newPair(t)
			p.both(createItem, createEntry)
			p.source.exec(insert("item", 1, 10))
			p.replicate()

			p.east.stop()
			slot := p.source.releasedSlot()
			p.source.superuser.exec("SELECT pg_drop_replication_slot('" + slot + "')")
			p.source.exec(churn, "DELETE FROM item WHERE id = 5")
			if madeAgain {
				p.source.superuser.exec("SELECT pg_create_logical_replication_slot('" + slot + "', 'pgoutput')")
			}
			p.east.start()
			p.mendGap()
		})
	}
}

// rewind takes a database back to before some changes that were replicated.
func (p pair) rewind(db database) {
	p.t.Helper()
	p.both(createItem, createEntry)
	p.source.exec(insert("item", 1, 10))
	p.replicate()
	db.stop()
	backup, err := db.Cluster.Backup()
	sandboxtest.Must(p.t, err)
	db.start()

	p.source.exec(churn)
	p.wantEqual()
	p.awaitHeartbeat()
	db.stop()
	sandboxtest.Must(p.t, db.Cluster.Restore(backup))
}

func TestRestoredTargetNeedsSync(t *testing.T) {
	t.Parallel()
	p := connect(t, newDatabase(t, sources), ownDatabase(t))
	p.rewind(p.target)
	p.target.start()
	p.mendGap()
}

func TestRestoredSourceNeedsSync(t *testing.T) {
	t.Parallel()
	p := connect(t, ownDatabase(t), newDatabase(t, targets))
	p.rewind(p.source)

	// Before east sees it again, its log has grown past the position that east holds.
	p.east.stop()
	p.source.start()
	p.source.exec(insert("entry", 1, 150_000))
	p.east.start()
	p.mendGap()
}
