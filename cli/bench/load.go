package bench

import (
	"strconv"
	"strings"
)

// load is a set of tables and work on them. In its SQL, :rows and :count stand
// for the scaled sizes. The zero load has no tables and no work.
type load struct {
	// name is empty where a measure has only this load.
	name   string
	tables string
	// seed fills the tables with the same rows wherever it runs.
	seed string
	rows int
	// work is one statement, which makes count * changesEach row changes.
	work        string
	count       int
	changesEach int

	catchUpGoal, endToEndGoal goal
}

func (l load) changes(s scale) int { return s.of(l.count) * l.changesEach }

func (l load) unnamed() load {
	l.name = ""
	return l
}

func (l load) expand(script string, s scale) string {
	return strings.NewReplacer(":rows", strconv.Itoa(s.of(l.rows)), ":count", strconv.Itoa(s.of(l.count))).Replace(script)
}

var (
	tpcbLoad = load{
		name: "tpcb", tables: pgbenchTables, seed: pgbenchSeed, rows: 500_000,
		work: eachCommitted(pgbenchTransaction), count: 100_000, changesEach: 4,
		catchUpGoal: ratioAtLeast(3), endToEndGoal: ratioAtLeast(1),
	}
	insertsLoad = load{
		name: "inserts", tables: ordersTable,
		work: eachCommitted("INSERT INTO orders SELECT " + orderValues), count: 300_000, changesEach: 1,
		catchUpGoal: ratioAtLeast(3), endToEndGoal: ratioAtLeast(1),
	}
	updatesLoad = load{
		name: "updates", tables: ordersTable, seed: insertOrders(":rows"), rows: 500_000,
		work: eachCommitted(updateOrders + " WHERE id = chosen"), count: 200_000, changesEach: 1,
		catchUpGoal: ratioAtLeast(3), endToEndGoal: ratioAtLeast(1),
	}

	smallTransactions = []load{tpcbLoad, insertsLoad, updatesLoad}
	contestedLoad     = updatesLoad.unnamed()
)

// backlogs are the loads that catch-up and end-to-end drain.
var backlogs = []load{
	tpcbLoad, insertsLoad, updatesLoad,
	{
		name: "bulk-update", tables: ordersTable, seed: insertOrders(":rows"), rows: 500_000,
		work: updateOrders, count: 500_000, changesEach: 1,
		catchUpGoal: ratioAtLeast(1.5),
	},
	{
		name: "bulk-insert", tables: ordersTable,
		work: insertOrders(":count"), count: 500_000, changesEach: 1,
		catchUpGoal: ratioAtLeast(2),
	},
}

// fullTable's work is done before replication starts, for the first copy to carry.
var fullTable = load{tables: ordersTable, work: insertOrders(":count"), count: 5_000_000, changesEach: 1}

// largeTransaction writes 1 GB that cannot be compressed, in rows of 1 kB.
var largeTransaction = load{
	tables: "CREATE TABLE documents (id bigint PRIMARY KEY, body bytea NOT NULL)",
	work: `INSERT INTO documents
		SELECT i, (SELECT string_agg(sha512(int8send(16 * i::bigint + part)), '') FROM generate_series(0, 15) part)
		FROM generate_series(1, :count) i`,
	count: 1 << 20, changesEach: 1,
}

// The work of these two is one commit, which their measures repeat at a steady rate.
var (
	hotRows = load{
		tables: ordersTable, seed: insertOrders("100"),
		work: updateOrders + " WHERE id = (SELECT 1 + floor(random() * 100)::int)",
	}
	steadyInserts = load{
		tables: "CREATE TABLE events (id uuid PRIMARY KEY, happened timestamptz NOT NULL)",
		work:   "INSERT INTO events SELECT gen_random_uuid(), clock_timestamp() FROM generate_series(1, 10)",
	}
)

// chosenKey scatters i over the keys by hashing, so that every source writes the
// same rows, and a target can tell which.
const chosenKey = "1 + (hashint4(i) & 2147483647) % :rows"

// eachCommitted runs body :count times, each in its own transaction, without a
// round trip. The body sees the counter i, a chosen key, and a random amount.
func eachCommitted(body string) string {
	return `DO $$ DECLARE chosen int; amount int; BEGIN
		FOR i IN 1..:count LOOP
			chosen := ` + chosenKey + `;
			amount := floor(random() * 10001) - 5000;
			` + body + `;
			COMMIT;
		END LOOP;
	END $$`
}

const ordersTable = `CREATE TABLE orders (
	id bigint PRIMARY KEY, customer int NOT NULL, total numeric(10, 2) NOT NULL,
	reference text NOT NULL, changed timestamptz NOT NULL)`

// orderValues derives a row from i by hashing: repeatable, but with no pattern
// for a link's compression to exploit.
const orderValues = `i, hashint4(i) & 1048575, (hashint4(-i) & 131071) / 100.0,
	md5(i::text), to_timestamp(1700000000 + i + (hashint4(i + 1) & 1048575) / 1e6)`

func insertOrders(count string) string {
	return "INSERT INTO orders SELECT " + orderValues + " FROM generate_series(1, " + count + ") i"
}

const updateOrders = "UPDATE orders SET total = random() * 1000, changed = clock_timestamp()"

// pgbenchTables are pgbench's, with a key on the history.
const pgbenchTables = `
	CREATE TABLE pgbench_branches (bid int PRIMARY KEY, bbalance int, filler char(88));
	CREATE TABLE pgbench_tellers (tid int PRIMARY KEY, bid int, tbalance int, filler char(84));
	CREATE TABLE pgbench_accounts (aid int PRIMARY KEY, bid int, abalance int, filler char(84));
	CREATE TABLE pgbench_history (
		hid bigint PRIMARY KEY, tid int, bid int, aid int, delta int, mtime timestamp, filler char(22))`

const pgbenchSeed = `
	INSERT INTO pgbench_branches SELECT i, 0 FROM generate_series(1, 5) i;
	INSERT INTO pgbench_tellers SELECT i, (i - 1) / 10 + 1, 0 FROM generate_series(1, 50) i;
	INSERT INTO pgbench_accounts SELECT i, (i - 1) * 5 / :rows + 1, 0, '' FROM generate_series(1, :rows) i`

// pgbenchTransaction makes the writes of pgbench's default script.
const pgbenchTransaction = `
	DECLARE teller int := 1 + floor(random() * 50); branch int := 1 + floor(random() * 5); BEGIN
		UPDATE pgbench_accounts SET abalance = abalance + amount WHERE aid = chosen;
		UPDATE pgbench_tellers SET tbalance = tbalance + amount WHERE tid = teller;
		UPDATE pgbench_branches SET bbalance = bbalance + amount WHERE bid = branch;
		INSERT INTO pgbench_history VALUES (i, teller, branch, chosen, amount, clock_timestamp());
	END`
