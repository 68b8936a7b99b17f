package e2e

import (
	"fmt"
	"testing"
	"time"
)

// heldCopy starts a copy of 250-byte rows, and returns once the target is held at
// row 50,000. The queues are small, so the source is held not far ahead of it.
func heldCopy(p pair, schema string, rows int) gate {
	p.t.Helper()
	p.both(schema)
	p.source.exec(fmt.Sprintf("INSERT INTO item SELECT n, n, repeat(md5(n::text), 7) FROM generate_series(1, %d) n", rows))
	gate := newGate(p.target, "item")
	gate.shutAt(50_000)
	p.east.exec("ALTER SERVER east WHEN FULL PAUSE", createGroup, "START GROUP g")
	gate.awaitArrival()
	return gate
}

func TestC1InterruptedCopyResumes(t *testing.T) {
	t.Parallel()
	p := connect(t, ownDatabase(t), ownDatabase(t), smallQueues...)
	gate := heldCopy(p, "CREATE TABLE item (id int PRIMARY KEY, code int, name text)", 200_000)

	p.east.await("SELECT tabname FROM syscdrjob WHERE state IN ('WAITING', 'RUNNING') AND rows_done BETWEEN 1 AND 49999", "item")
	p.east.refuses("WAIT FOR REPLICATION TIMEOUT 0.5", 112, "g_item")
	const firstRow = "SELECT xmin FROM item WHERE id = 1"
	p.target.want("SELECT count(*) FROM item WHERE id = 1", "1")
	written := p.target.query(firstRow)

	for i, victim := range []process{p.east, p.source, p.west, p.target} {
		gate.shutAt(50_000 + 30_000*i)
		gate.awaitArrival()
		crash(victim)
		p.source.exec("UPDATE item SET code = code + 1 WHERE id % 5000 = 7")
	}
	gate.open()
	p.wantEqual()
	p.target.want(firstRow, written) // it did not start over
	p.east.want("SELECT state, rows_done, percent_done FROM syscdrjob", "DONE|200000|100")
}

func TestC1InterruptedKeylessCopyLeavesNoTwins(t *testing.T) {
	t.Parallel()
	p := newPair(t, smallQueues...)
	gate := heldCopy(p, "CREATE TABLE item (id int, code int, name text)", 60_000)

	p.source.exec("DELETE FROM item WHERE id IN (7, 59007); INSERT INTO item VALUES (7, 7, 'during')")
	crash(p.east)
	crash(p.west)
	gate.open()
	p.wantEqual()
}

func TestC2CopyOfAnIdleSourceFinishesAtOnce(t *testing.T) {
	t.Parallel()
	p := connect(t, ownDatabase(t), newDatabase(t, targets))
	p.both(createItem, createEntry, "CREATE TABLE empty (id int PRIMARY KEY)", "CREATE TABLE empty_keyless (id int)")
	p.source.exec(insert("item", 1, 100), insert("entry", 1, 100))
	p.east.exec(createGroup)

	// A copy that relied on traffic would wait 15 seconds for PostgreSQL's own.
	for _, start := range []string{"START GROUP g", "START GROUP g WITH SYNC FROM east"} {
		within(t, 10*time.Second, start, func() {
			p.east.exec(start)
			p.east.wait()
		})
		p.east.want("SELECT tabname, state, rows_done FROM syscdrjob ORDER BY tabname",
			"empty|DONE|0\nempty_keyless|DONE|0\nentry|DONE|100\nitem|DONE|100")
		p.wantEqual()
	}
}

func TestC4RowsMoveDuringTheCopy(t *testing.T) {
	t.Parallel()
	p := newPair(t, smallQueues...)
	gate := heldCopy(p, "CREATE TABLE item (id int PRIMARY KEY, code int UNIQUE, name text)", 140_000)

	p.source.exec(
		// From the part that is copied to the part that is not, and the other way.
		"UPDATE item SET id = id + 1000000 WHERE id BETWEEN 101 AND 200",
		"UPDATE item SET id = -id WHERE id BETWEEN 139101 AND 139200",
		"UPDATE item SET id = id - 139100 WHERE id BETWEEN 139201 AND 139300",
		// A unique value passes from a copied row to one that is not, and the other way.
		"UPDATE item SET code = -1 WHERE id = 1; UPDATE item SET code = 1 WHERE id = 139999",
		"UPDATE item SET code = 139999 WHERE id = 2",
		"DELETE FROM item WHERE id % 1000 = 501")

	// These land wherever the chunks' borders are, while they are being read.
	stop := p.source.keepWriting(`DO $$
		DECLARE a int := 1001 + random() * 60000; b int := 70001 + random() * 60000; one item; other item;
		BEGIN
			DELETE FROM item WHERE id = a RETURNING * INTO one;
			SELECT * INTO other FROM item WHERE id = b;
			UPDATE item SET id = a, code = one.code WHERE id = b;
			INSERT INTO item VALUES (b, other.code, 'swapped');
		END $$`)
	gate.open()
	p.east.wait()
	stop()
	p.wantEqual()
}

func TestCreateTablesMakesWhatTheTargetLacks(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.source.exec(`
		CREATE SCHEMA sales;
		CREATE TYPE sales.stage AS ENUM ('open', 'paid');
		CREATE TABLE sales.orders (id serial PRIMARY KEY, stage sales.stage NOT NULL DEFAULT 'open', note text);
		CREATE UNIQUE INDEX ON sales.orders (lower(note)) WHERE stage = 'open';
		CREATE TABLE sales.tmp_import (id int);
		INSERT INTO sales.orders (note) SELECT 'order ' || n FROM generate_series(1, 100) n`)

	p.east.exec("CREATE GROUP g FOR TABLES 'sales.*' EXCEPT 'sales.tmp_*' ON PRIMARY 'shop@east', TARGET 'shop@west' CREATE TABLES", "START GROUP g")
	p.source.exec("UPDATE sales.orders SET stage = 'paid' WHERE id % 2 = 0", "DROP TABLE sales.tmp_import")
	p.wantEqual()

	const objects = "SELECT relname, relkind FROM pg_class WHERE relnamespace = 'sales'::regnamespace ORDER BY 1"
	p.target.want(objects, p.source.query(objects))
}
