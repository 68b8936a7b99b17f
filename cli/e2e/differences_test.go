package e2e

import (
	"errors"
	"os"
	"path/filepath"
	"testing"

	"cdr.example/cdr/cli/sandbox"
	"cdr.example/cdr/cli/sandbox/sandboxtest"
)

// These are ways in which a copy could differ while all looks well.

func TestATableIsNotItsOwnTarget(t *testing.T) {
	t.Parallel()
	db := newDatabase(t, sources)
	db.exec(createItem, insert("item", 1, 10))
	p := connect(t, db, db)
	p.east.refuses(createReplicate("item"), 20, "own table")
	p.east.refuses("CREATE REPLICATE item 'shop@east:public.item', 'shop@west:public.item'", 20, "own table")
	db.want("SELECT count(*) FROM item", "10")
}

func TestChangesThatTheLogCannotCarryNeedASync(t *testing.T) {
	t.Parallel()
	const parted = "CREATE TABLE t (id int PRIMARY KEY, n int) PARTITION BY RANGE (id); CREATE TABLE part PARTITION OF t FOR VALUES FROM (0) TO (99)"
	for name, c := range map[string]struct{ schema, change string }{
		"a wider key under FULL": {
			"CREATE TABLE t (id int PRIMARY KEY, n int); ALTER TABLE t REPLICA IDENTITY FULL",
			"ALTER TABLE t DROP CONSTRAINT t_pkey, ADD PRIMARY KEY (id, n); INSERT INTO t VALUES (1, 2)",
		},
		"a unique key dropped":  {"CREATE TABLE t (id int NOT NULL UNIQUE, n int)", "ALTER TABLE t DROP CONSTRAINT t_id_key; INSERT INTO t VALUES (1, 2)"},
		"a primary key dropped": {"CREATE TABLE t (id int PRIMARY KEY, n int)", "ALTER TABLE t DROP CONSTRAINT t_pkey"},
		"a swap by name": {
			"CREATE TABLE t (id int PRIMARY KEY, n int)",
			"CREATE TABLE new (LIKE t INCLUDING ALL); ALTER TABLE t RENAME TO old; ALTER TABLE new RENAME TO t; INSERT INTO t VALUES (2, 2)",
		},
		"an unlogged partition": {parted, "ALTER TABLE part SET UNLOGGED; INSERT INTO t VALUES (2, 2)"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newPair(t)
			p.both(c.schema)
			p.source.exec("INSERT INTO t VALUES (1, 1)")
			p.replicate("EXCEPT 'public.old'")
			p.source.exec(c.change)
			p.east.refuses("WAIT FOR REPLICATION", 115, "run SYNC")
			p.target.want("TABLE t", "1|1")

			// Published without a key, the table could not be updated.
			p.source.await("SELECT count(*) FROM pg_publication_tables WHERE schemaname = 'public'", "0")
			p.source.exec("UPDATE t SET n = n + 5")
		})
	}
}

func TestADetachedPartitionFeedsNothing(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.source.exec("CREATE TABLE t (id int) PARTITION BY LIST (id); CREATE TABLE one PARTITION OF t FOR VALUES IN (1); CREATE TABLE two PARTITION OF t FOR VALUES IN (2)")
	p.target.exec("CREATE TABLE t (id int)")
	p.replicate()
	p.source.exec("ALTER TABLE t DETACH PARTITION two", "INSERT INTO two VALUES (2)", "INSERT INTO t VALUES (1)")
	p.east.wait()
	p.source.wantSame(p.target, "t")
}

func TestATargetTableMadeAnewIsFilled(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.both(createItem)
	p.source.exec(insert("item", 1, 100))
	p.replicate()
	p.target.exec("DROP TABLE item")
	p.source.exec(insert("item", 101, 101))
	p.awaitLane("HELD")
	p.target.exec(createItem)
	p.wantEqual()
}

func TestStopAndStartDoNotHideThatASyncIsNeeded(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.both(createItem)
	p.source.exec(insert("item", 1, 10))
	p.replicate()
	p.source.exec("ALTER TABLE item REPLICA IDENTITY NOTHING", insert("item", 11, 11))
	p.east.refuses("WAIT FOR REPLICATION", 115)
	p.east.exec("STOP GROUP g", "START GROUP g")
	p.east.refuses("WAIT FOR REPLICATION", 115)
	p.east.exec("START GROUP g WITH SYNC FROM east")
	p.wantEqual()
}

func TestARestoredDataFolderDoesNotStartAnew(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.both(createItem, "CREATE TABLE later (LIKE item INCLUDING ALL)")
	p.east.exec(createReplicate("item"), "START REPLICATE item")
	p.east.stop()
	backup := filepath.Join(t.TempDir(), "backup")
	sandboxtest.Must(t, os.CopyFS(backup, os.DirFS(p.east.DataDir())))
	p.east.start()
	p.east.exec(createReplicate("later"), "START REPLICATE later WITHOUT SYNC")
	p.east.wait()
	p.awaitHeartbeat()

	p.east.stop()
	p.source.exec(insert("later", 1, 1))
	sandboxtest.Must(t, errors.Join(os.RemoveAll(p.east.DataDir()), os.CopyFS(p.east.DataDir(), os.DirFS(backup))))
	p.east.start()
	p.east.await("SELECT replname, partstate FROM syscdrpart ORDER BY replname, servername", "item|ACTIVE\nitem|NEEDS SYNC\nlater|ACTIVE\nlater|NEEDS SYNC")
	p.east.exec("START REPLICATE item WITH SYNC FROM east")
	p.east.refuses("WAIT FOR REPLICATION", 115, "later")
	p.east.exec("START REPLICATE later WITH SYNC FROM east")
	p.wantEqual()
}

func TestASynchronousStandbyPatternIsRefused(t *testing.T) {
	t.Parallel()
	source := ownDatabase(t, sandbox.Setting("synchronous_standby_names", "ANY 1 (real, *)"), sandbox.Setting("synchronous_commit", "local"))
	p := connect(t, source, newDatabase(t, targets))
	p.both(createItem)
	p.east.refuses(createReplicate("item"), 101, "synchronous_standby_names")
}

func TestAFrozenServerShowsAtOnce(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.both(createItem)
	p.replicate()
	sandboxtest.Must(t, p.west.Pause())
	p.east.want("SELECT state FROM syscdrlag", "UNREACHABLE")
	p.source.exec(insert("item", 1, 1))
	sandboxtest.Must(t, p.west.Continue())
	p.wantEqual()
}
