package e2e

import (
	"fmt"
	"testing"
	"time"
)

const createOther = "CREATE TABLE other (id int PRIMARY KEY, name text)"

// twoReplicates has item and other as replicates of their own.
func twoReplicates(t *testing.T, itemOptions string, flags ...string) pair {
	p := newPair(t, flags...)
	p.both(createItem, createOther)
	p.source.exec(insert("item", 1, 3))
	p.east.exec(createReplicate("item")+" "+itemOptions, createReplicate("other"), "START REPLICATE item", "START REPLICATE other")
	p.east.wait()
	return p
}

// passOther shows that the stream has gone past all that has committed so far.
func (p pair) passOther() {
	p.t.Helper()
	p.source.exec("INSERT INTO other SELECT count(*), 'passing' FROM other")
	p.east.exec("WAIT FOR REPLICATION OF REPLICATE other")
}

func TestSuspendedReplicateWaitsWhileOthersFlow(t *testing.T) {
	t.Parallel()
	p := twoReplicates(t, "")
	p.east.exec("SUSPEND REPLICATE item")
	p.east.refuses("SUSPEND REPLICATE item", 30, "already suspended")
	p.east.refuses("RESUME REPLICATE other", 30, "not suspended")

	// The large transaction is cut into pieces, in the hold and in the stream.
	p.source.exec(rename(1, "kept"), "INSERT INTO item SELECT n, repeat('x', 1000) FROM generate_series(10, 12009) n; INSERT INTO other SELECT -n, repeat('y', 1000) FROM generate_series(1, 6000) n")
	crash(p.east)
	p.source.exec(remove(2))
	p.passOther()
	p.target.want("SELECT (SELECT count(*) FROM item), (SELECT count(*) FROM other)", "3|6001")
	p.east.want("SELECT replname, replstate FROM syscdrrepl", "item|SUSPENDED\nother|ACTIVE")
	p.east.want("SELECT state, queued_txns, queued_bytes > 12000000, fix FROM syscdrlag WHERE lane = 'item'", "SUSPENDED|3|1|run RESUME REPLICATE item")
	p.east.want("SELECT COUNT(*) >= 3 FROM syscdrsend_txn", "1")
	p.east.refuses("WAIT FOR REPLICATION TIMEOUT 0", 112, "RESUME REPLICATE item")
	p.east.refuses("DROP REPLICATE item", 30, "on its way")

	stop := p.source.keepWriting("UPDATE item SET name = md5(random()::text) WHERE id = 10")
	p.east.exec("RESUME REPLICATE item")
	crash(p.east)
	p.east.wait()
	stop()
	p.wantEqual()
	p.east.await("SELECT lane, state FROM syscdrlag", "main|OK")

	// A stop delivers what was kept, and a forced drop gives it up.
	p.east.exec("SUSPEND REPLICATE item")
	p.source.exec(rename(1, "before the stop"))
	p.east.exec("STOP REPLICATE item")
	p.wantEqual()
	p.east.refuses("SUSPEND REPLICATE item", 30, "not active")
	p.east.exec("SUSPEND REPLICATE other")
	p.source.exec("DELETE FROM other")
	p.east.exec("DROP REPLICATE other FORCE")
	p.east.await("SELECT COUNT(*) FROM syscdrsend_txn", "0")
	p.target.want("SELECT count(*) FROM other", "6001")
}

func TestFullHoldPausesCaptureUntilItIsResumed(t *testing.T) {
	t.Parallel()
	p := twoReplicates(t, "", smallQueues...)
	p.east.exec("SUSPEND REPLICATE item")
	p.source.exec(oneByOne(1001, 1200, "INSERT INTO item VALUES (n, "+noise(20_000)+")"))
	p.east.awaitError(118)
	p.east.exec("RESUME REPLICATE item")
	p.wantEqual()
}

func TestFullHoldOfASchedule(t *testing.T) {
	t.Parallel()
	p := twoReplicates(t, "EVERY '60'", smallQueues...)
	fill := func(first int) string {
		return fmt.Sprintf("INSERT INTO item SELECT %d + n %% 100, string_agg(md5(random()::text), '') FROM generate_series(1, 80000) n GROUP BY 1", first)
	}
	p.source.exec(fill(100))
	p.east.awaitError(118)
	p.east.exec("STOP REPLICATE item")
	p.wantEqual()

	// Its release fills the stream in turn, which interrupts capture.
	p.east.exec("ALTER REPLICATE item EVERY '2s'", "START REPLICATE item WITHOUT SYNC", "WAIT FOR REPLICATION")
	p.source.exec(fill(200))
	p.wantEqual()
}

func TestSuspensionCoversWhatCaptureHasYetToRead(t *testing.T) {
	t.Parallel()
	p := twoReplicates(t, "")
	p.east.exec("STOP REPLICATION")
	p.west.exec("SUSPEND REPLICATE item")
	p.source.exec(add(4, "kept"))
	p.east.exec("START REPLICATION")
	p.passOther()
	p.target.want("SELECT count(*) FROM item", "3")
	p.east.exec("RESUME REPLICATE item")
	p.wantEqual()
}

func TestSlotLostBehindAStartThatWaits(t *testing.T) {
	t.Parallel()
	p := twoReplicates(t, "")
	p.east.exec("STOP REPLICATE item ON west", "SUSPEND REPLICATE item", "START REPLICATE item ON west WITHOUT SYNC")
	p.east.stop()
	p.source.superuser.exec("SELECT pg_drop_replication_slot('" + p.source.releasedSlot() + "')")
	p.source.exec(add(4, "lost"))
	p.east.start()
	p.east.awaitError(115)
	p.east.exec("RESUME REPLICATE item")
	p.east.refuses("WAIT FOR REPLICATION OF REPLICATE item", 115)
	p.east.exec("START REPLICATE item WITH SYNC FROM east", "START REPLICATE other WITH SYNC FROM east")
	p.wantEqual()
}

func TestScheduledReplicate(t *testing.T) {
	t.Parallel()
	p := twoReplicates(t, "EVERY '5:45'")
	p.target.want("SELECT count(*) FROM item", "3")
	p.east.want("SELECT freqtype, freqhour, freqmin, freqday FROM syscdrrepl WHERE replname = 'item'", "I|5|45|NULL")

	p.source.exec(add(4, "later"))
	p.passOther()
	const nextSend = "SELECT value FROM syscdrstat WHERE topic = 'rep' AND name = 'next_send'"
	due := p.east.query(nextSend)
	crash(p.east)
	p.passOther()
	p.east.want(nextSend, due)
	p.east.want("SELECT state, queued_txns, reason FROM syscdrlag WHERE lane = 'item'", "SCHEDULED|1|REPLICATE item is next sent at "+due+" UTC")
	p.target.want("SELECT count(*) FROM item", "3")

	// A time that passes while the server is down is made up for.
	p.east.exec("ALTER REPLICATE item EVERY '3s'")
	p.east.await("SELECT value FROM syscdrstat WHERE topic = 'rep' AND name = 'frequency'", "EVERY '3s'")
	p.source.exec(add(5, "during the restart"))
	crash(p.east)
	p.wantEqual()

	kathmandu := time.Now().In(time.FixedZone("", (5*60+45)*60)).Add(2 * time.Hour)
	p.east.exec(fmt.Sprintf("ALTER REPLICATE item AT '%s Asia/Kathmandu'", kathmandu.Format("Mon.15:04")))
	p.east.await(nextSend, kathmandu.UTC().Truncate(time.Minute).Format(time.DateTime))
	p.source.exec(remove(1))
	p.target.exec(remove(2))
	p.east.exec("START REPLICATE item WITH SYNC FROM east")
	p.wantEqual()

	p.source.exec(remove(3))
	p.passOther()
	p.target.want("SELECT name FROM item WHERE id = 3", "row 3")
	p.east.exec("ALTER REPLICATE item IMMEDIATE")
	p.wantEqual()
}

// The other table keeps stamps and heartbeats flowing, past the writes that wait.
func TestSuspendedSharedTableStillConverges(t *testing.T) {
	t.Parallel()
	m := newMesh(t, 3, createStock, createLedger, createItem)
	m.east.db.exec(fillStock)
	m.share("stock", "DELTA (quantity, worth)")
	m.share("item")

	m.east.exec("SUSPEND REPLICATE stock")
	m.east.db.exec("UPDATE stock SET counted_by = 'first' WHERE id = 1", add(1, "seen by all"))
	m.east.exec("WAIT FOR REPLICATION OF REPLICATE item")
	m.west.db.exec("UPDATE stock SET counted_by = 'second' WHERE id = 1")
	const passes = "SELECT value FROM syscdrstat WHERE topic = 'dtc' AND name = 'passes'"
	m.west.exec("RESET STATISTICS")
	m.west.await(passes, "2")
	m.run("RESUME REPLICATE stock")
	m.wantEqual("stock")
	m.east.db.want("SELECT counted_by FROM stock WHERE id = 1", "second")
	m.east.want("SELECT outcome FROM syscdrris WHERE target = 'west'", "DISCARDED")

	stop := m.bookEverywhere()
	for _, change := range []string{"EVERY '1s'", "PARALLEL", "IMMEDIATE", "SEQUENTIAL EVERY '1s'"} {
		m.run("ALTER REPLICATE stock " + change)
	}
	m.run("START REPLICATE stock WITH SYNC FROM west")
	stop()
	m.wantStockAsBooked(m)
	m.wantNoSyncAskedFor()
}
