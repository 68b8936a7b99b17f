package e2e

import (
	"strings"
	"testing"
)

func TestReplicateLifeCycle(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.both(createItem)
	p.source.exec(insert("item", 1, 10))

	outcome := p.east.query(createReplicate("item"))
	if strings.Count(outcome, "|INACTIVE|") != 2 {
		t.Errorf("CREATE answers %q, want two inactive participants", outcome)
	}
	wantParts(t, outcome, "item|", "shop@east", "shop@west")
	p.east.refuses("STOP REPLICATE item", 30, "START")
	p.target.want("SELECT count(*) FROM item", "0")

	// Any server takes any statement, also from drivers that can only prepare.
	p.west.query("CALL cdr(?)", "START REPLICATE item")
	p.awaitStates("ACTIVE", "ACTIVE")
	p.east.refuses("START REPLICATE item", 30, "already active")
	p.source.exec(insert("item", 11, 20))
	p.wantEqual()
	p.east.want("SELECT errornum, errorstmnt FROM syscdrerror", "")

	p.west.exec("DROP REPLICATE item", "DROP REPLICATE IF EXISTS item")
	p.east.refuses("START REPLICATE item", 31, "item")
	p.awaitCleanUp()
	p.source.wantSame(p.target)
}

// differingPair defines, but does not start, a group whose copies differ in every way.
func differingPair(t *testing.T) pair {
	t.Helper()
	p := newPair(t)
	p.both(createItem)
	p.source.exec("INSERT INTO item VALUES (1, 'only here'), (2, 'source')")
	p.target.exec("INSERT INTO item VALUES (2, 'target'), (3, 'only there')")
	p.east.exec(createGroup)
	return p
}

const listItems = "SELECT id, name FROM item ORDER BY id"

func TestPlainStartOverwritesNothing(t *testing.T) {
	t.Parallel()
	p := differingPair(t)
	p.east.exec("START GROUP g")
	p.east.wait()
	p.source.exec("INSERT INTO item VALUES (4, 'later')")
	p.east.wait()
	p.target.want(listItems, "2|target\n3|only there\n4|later")
	p.east.await("SELECT errornum, errorcount FROM syscdrerror", "115|1")
	wantParts(t, p.east.query("SELECT errorstmnt FROM syscdrerror"), "1 missing, 1 extra, 1 different", "SYNC GROUP g FROM east")

	p.east.exec("SYNC GROUP g FROM east")
	p.wantEqual()
}

func TestStartWithSyncReplacesRows(t *testing.T) {
	t.Parallel()
	p := differingPair(t)
	p.east.refuses("START GROUP g WITH SYNC FROM west", 33, "east")
	p.east.exec("START GROUP g WITH SYNC FROM east")
	p.wantEqual()
}

func TestStartWithSyncMendsABusyGroup(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.both(createItem, createEntry)
	p.source.exec(insert("item", 1, 1000), insert("entry", 1, 1000))
	p.replicate()

	p.target.exec(forTables("DELETE FROM {table} WHERE id % 10 = 0; UPDATE {table} SET name = 'wrong' WHERE id % 10 = 1; INSERT INTO {table} VALUES (-1)", "item", "entry"))
	stop := p.source.keepWriting(churn)
	p.west.exec("START GROUP g WITH SYNC FROM east")
	p.east.wait()
	stop()
	p.wantEqual()
}

func TestStartWithoutSyncCopiesNothing(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.both(createItem)
	p.source.exec(insert("item", 1, 2))
	p.east.exec(createGroup, "START GROUP g WITHOUT SYNC")
	p.awaitStates("ACTIVE", "ACTIVE")

	p.source.exec(insert("item", 3, 3))
	p.east.wait()
	p.target.want(listItems, "3|row 3")
	p.east.want("SELECT errornum, errorstmnt FROM syscdrerror", "")

	// An update brings a row that the target lacks, and a delete of one does no harm.
	p.source.exec("UPDATE item SET name = 'changed' WHERE id = 1", "DELETE FROM item WHERE id = 2")
	p.wantEqual()
}

func TestStopDeliversWhatCameBeforeIt(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.both(createItem)
	p.replicate()
	p.suspend()

	p.source.exec(insert("item", 1, 10))
	wantParts(t, p.east.query("STOP GROUP g"), "QUIESCENT")
	p.source.await("SELECT count(*) FROM pg_publication_tables WHERE tablename = 'item'", "0")
	p.source.exec(insert("item", 11, 20))
	p.east.want("SELECT replstate FROM syscdrrepl", "QUIESCENT")
	p.target.want("SELECT count(*) FROM item", "0")

	p.resume()
	p.awaitStates("INACTIVE", "INACTIVE")
	p.target.want("SELECT count(*), max(id) FROM item", "10|10")

	p.east.exec("START GROUP g WITH SYNC FROM east")
	p.wantEqual()
}

func TestDropRefusesWhileDataIsQueued(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.both(createItem)
	p.replicate()
	p.suspend()
	p.source.exec(insert("item", 1, 10))

	p.east.refuses("DROP REPLICATE g_item", 26, "GROUP g")
	p.east.refuses("DROP GROUP g", 10, "FORCE")
	p.resume()
	p.wantEqual()

	// West stores a change that it cannot apply yet, and goes away before it has said so.
	_, commit := p.target.begin("LOCK item")
	p.source.exec("UPDATE item SET name = 'stored' WHERE id = 1")
	p.target.await("SELECT count(*) FROM pg_locks WHERE relation = 'item'::regclass AND database = (SELECT oid FROM pg_database WHERE datname = current_database()) AND NOT granted", "1")
	p.west.kill()
	commit()
	p.east.refuses("DROP GROUP g", 10, "FORCE")
	p.west.start()
	p.wantEqual()

	p.suspend()
	p.source.exec(insert("item", 11, 20))
	p.east.exec("DROP GROUP g FORCE")
	p.resume()
	p.awaitCleanUp()
	p.west.want("SELECT replname FROM syscdrrepl", "")
	p.target.want("SELECT count(*) FROM item", "10")

	// What was given up does not turn up under a new definition.
	p.source.exec("DELETE FROM item WHERE id > 10")
	p.east.exec(createGroup, "START GROUP g WITHOUT SYNC")
	p.wantEqual()
}

func TestDropRestoresReplicaIdentities(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.both(createItem, createEntry, keyless(salesByHash), `
		CREATE TABLE hidden (id int PRIMARY KEY); ALTER TABLE hidden REPLICA IDENTITY NOTHING;
		CREATE TABLE whole (id int); ALTER TABLE whole REPLICA IDENTITY FULL;
		CREATE TABLE coded (id int PRIMARY KEY, code int NOT NULL UNIQUE); ALTER TABLE coded REPLICA IDENTITY USING INDEX coded_code_key`)
	const identities = `
		SELECT relname, relreplident, (SELECT indexrelid::regclass FROM pg_index WHERE indrelid = c.oid AND indisreplident)
		FROM pg_class c WHERE relnamespace = 'public'::regnamespace AND relkind IN ('r', 'p') ORDER BY 1`
	before := p.source.query(identities)

	stop := p.source.keepWriting(churn + "; DELETE FROM entry WHERE id % 2 = 0")
	p.replicate()
	p.source.want("SELECT relname, relreplident FROM pg_class WHERE relname IN ('entry', 'item') ORDER BY 1", "entry|f\nitem|d")
	wantParts(t, p.east.query("SELECT note FROM syscdrpart WHERE replname = 'g_entry'"), "REPLICA IDENTITY FULL")
	stop()
	p.wantEqual()

	// The application's deletes fail if the identity goes while the table is published.
	stop = p.source.keepWriting("DELETE FROM entry WHERE id < 0")
	p.east.exec("DROP GROUP g")
	p.awaitCleanUp()
	stop()
	p.source.want(identities, before)
	p.source.wantSame(p.target)
}

func TestDropLeavesOtherReplicatesRunning(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.both(createItem, createEntry)
	p.east.exec(createReplicate("item"), createReplicate("entry"), "START REPLICATE item", "START REPLICATE entry")
	p.east.wait()

	p.east.exec("DROP REPLICATE entry")
	p.source.exec(churn)
	p.east.wait()
	p.target.want("SELECT count(*) FROM entry", "0")
	p.source.wantSame(p.target, "item")
	p.east.wantNoSpools()
}
