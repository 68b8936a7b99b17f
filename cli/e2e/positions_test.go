package e2e

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"cdr.example/cdr/cli/sandbox"
	"cdr.example/cdr/cli/sandbox/sandboxtest"
)

func TestP1KillAfterConfirming(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.both(createEntry)
	p.replicate()
	p.suspend() // so that east's queue holds the only copy

	for round := range 3 {
		p.source.exec(oneByOne(100*round, 100*round+99, "INSERT INTO entry VALUES (n)"))
		written := p.source.query("SELECT pg_current_wal_lsn()")
		p.source.await("SELECT confirmed_flush_lsn >= '"+written+"'"+ourSlot, "true")
		crash(p.east)
	}
	p.resume()
	p.wantEqual()
}

func TestP2RestartWithTheSlotBehindTheQueue(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.both(createEntry)
	p.replicate()
	p.source.superuser.exec("SELECT pg_copy_logical_replication_slot(slot_name, 'earlier')" + ourSlot)
	p.source.exec(oneByOne(1, 50, "INSERT INTO entry VALUES (n)"))
	p.wantEqual()

	// PostgreSQL sets a slot back like this when it crashes before saving it.
	for _, end := range []func(){p.east.stop, p.east.kill} {
		end()
		slot := p.source.releasedSlot()
		p.source.superuser.exec("SELECT pg_drop_replication_slot('"+slot+"')", "SELECT pg_copy_logical_replication_slot('earlier', '"+slot+"')")
		p.east.start()
		p.wantEqual()
	}
	crash(p.west)
	p.source.exec(insert("entry", 51, 60))
	p.wantEqual()
}

func TestP3RestartInsideACopyCommand(t *testing.T) {
	t.Parallel()
	p := newPair(t, "--queue-mem", "16MB")
	p.both("CREATE TABLE entry (id int, name text DEFAULT repeat('x', 100))")
	gate := newGate(p.target, "entry")
	gate.shutAt(100_000)
	p.replicate()

	p.source.superuser.exec("COPY entry (id) FROM PROGRAM 'seq 200000'")
	p.east.await("SELECT COUNT(*) FROM syscdrq WHERE bytesqued > 0", "1")
	crash(p.east)

	gate.awaitArrival()
	crash(p.west)
	p.target.want("SELECT count(*) FROM entry", "0")
	gate.open()
	p.wantEqual()
}

func TestP4CommitOrderIsNotWriteOrder(t *testing.T) {
	t.Parallel()
	p := connect(t, ownDatabase(t), newDatabase(t, targets))
	p.both(createItem, createEntry)
	p.replicate()

	// After the restart, the first transaction's rows lie before the stored position.
	_, commit := p.source.begin("INSERT INTO entry VALUES (1, 'began first')")
	p.source.exec("INSERT INTO entry VALUES (2, 'committed first')")
	p.east.wait()
	p.target.want("SELECT id FROM entry", "2")
	crash(p.east)
	commit()
	p.wantEqual()

	// Read as one backlog, these give the right rows only in commit order.
	p.east.stop()
	first, commit := p.source.begin("INSERT INTO item VALUES (1, 'A')")
	p.source.exec("INSERT INTO item VALUES (2, 'B'), (3, 'B')")
	first.exec("UPDATE item SET name = 'A' WHERE id = 2", "DELETE FROM item WHERE id = 3")
	commit()
	p.east.start()
	p.wantEqual()
}

// freezeLogSender stops the PostgreSQL process that decodes the log for cdr.
func (d database) freezeLogSender() (thaw func()) {
	d.t.Helper()
	d.await("SELECT active"+ourSlot, "true")
	pid, err := strconv.Atoi(d.query("SELECT active_pid" + ourSlot))
	sandboxtest.Must(d.t, err)
	sandboxtest.Must(d.t, syscall.Kill(pid, syscall.SIGSTOP))
	return func() { sandboxtest.Must(d.t, syscall.Kill(pid, syscall.SIGCONT)) }
}

func TestP6StartWhileCaptureIsFarBehind(t *testing.T) {
	t.Parallel()
	p := connect(t, ownDatabase(t), newDatabase(t, targets))
	p.both(createItem, "CREATE TABLE late (LIKE item INCLUDING ALL)", "CREATE TABLE copied (LIKE item INCLUDING ALL)")
	p.east.exec(createReplicate("item"), createReplicate("late"), createReplicate("copied"), "START REPLICATE item")
	p.east.wait()
	thaw := p.source.freezeLogSender()

	p.source.exec(insert("item", 1, 50_000), "INSERT INTO late VALUES (1, 'before the start')", insert("copied", 1, 10))
	p.east.exec("START REPLICATE late WITHOUT SYNC", "START REPLICATE copied")
	p.source.await("SELECT count(DISTINCT tablename) FROM pg_publication_tables WHERE tablename IN ('late', 'copied')", "2")
	p.source.exec("INSERT INTO late VALUES (2, 'after the start')", insert("copied", 11, 20))
	thaw()
	p.east.wait()
	p.target.want("SELECT id FROM late", "2")

	p.target.exec("INSERT INTO late VALUES (1, 'before the start')")
	p.wantEqual()
}

func TestP7SlotAdvancesWhileOthersWrite(t *testing.T) {
	t.Parallel()
	p := connect(t, ownDatabase(t), newDatabase(t, targets))
	p.both(createItem)
	p.replicate()

	bulk := "CREATE TABLE bulk AS SELECT repeat('x', 1000) FROM generate_series(1, 20000)"
	p.source.alter(bulk)                   // in another database
	p.source.exec(bulk, "DROP TABLE bulk") // in a table that is not replicated
	written := p.source.query("SELECT pg_current_wal_lsn()")

	// A slot lets go of the log only at the snapshots that checkpoints write.
	p.source.superuser.await("CHECKPOINT; SELECT restart_lsn >= '"+written+"'"+ourSlot, "true")
	p.source.exec(insert("item", 1, 10))
	p.wantEqual()
}

func TestP8TransactionOutlastsEveryTimeOut(t *testing.T) {
	t.Parallel()
	source, target := ownDatabase(t, sandbox.Setting("wal_sender_timeout", "1s")), newDatabase(t, targets)
	for _, setting := range []string{"statement_timeout", "lock_timeout", "idle_in_transaction_session_timeout", "idle_session_timeout"} {
		source.alter("ALTER ROLE {cdr} SET " + setting + " = '200ms'")
		target.alter("ALTER ROLE {cdr} SET " + setting + " = '200ms'")
	}
	p := connect(t, source, target, "--lock-wait", "500ms", "--queue-max", "1MB")
	p.both(createItem)
	p.target.exec("CREATE SEQUENCE attempts")
	p.target.onInsert("item", "NEW.id = 1000", "PERFORM nextval('attempts'), pg_sleep(4)")
	p.east.exec("ALTER SERVER east WHEN FULL PAUSE")
	p.replicate()

	// Decoding sends nothing while it passes over the rows of scratch. Then the
	// slow target fills the queues, and keeps capture from reading what follows.
	p.source.exec("CREATE TABLE scratch AS SELECT generate_series(1, 500000); " + insert("item", 1, 100_000) + "; DROP TABLE scratch")
	p.source.exec(insert("item", 100_001, 200_000), insert("item", 200_001, 200_010))
	p.wantEqual()
	p.target.want("SELECT last_value, is_called FROM attempts", "1|true")
}

func TestP9RolledBackRowsNeverArrive(t *testing.T) {
	t.Parallel()
	p := connect(t, ownDatabase(t, sandbox.Setting("logical_decoding_work_mem", "64kB")), newDatabase(t, targets))
	p.both(createItem)
	p.target.exec("ALTER TABLE item ADD CHECK (name <> 'never')") // even for a moment
	p.replicate()
	never := func(rows int) string {
		return fmt.Sprintf("INSERT INTO item SELECT -n, 'never' FROM generate_series(1, %d) n", rows)
	}

	p.source.exec(
		"BEGIN; "+never(20_000)+"; ROLLBACK",
		"BEGIN; "+insert("item", 1, 5)+"; SAVEPOINT s; "+never(1)+"; DELETE FROM item; ROLLBACK TO s; "+insert("item", 6, 9)+"; COMMIT",
		"BEGIN; SAVEPOINT a; SAVEPOINT b; "+never(20_000)+"; RELEASE b; TRUNCATE item; ROLLBACK TO a; "+insert("item", 10, 12)+"; COMMIT",
		"BEGIN; "+never(5000)+"; PREPARE TRANSACTION 'undone'",
		"BEGIN; "+insert("item", 13, 15)+"; PREPARE TRANSACTION 'done'")
	p.wantEqual()

	crash(p.east)
	p.source.exec("ROLLBACK PREPARED 'undone'", "COMMIT PREPARED 'done'")
	p.wantEqual()
	p.target.want("SELECT count(*) FROM item", "15")
}

// A long backlog of small transactions is read through a temporary copy of the
// slot. Where no slot is free for that, it is streamed.
func TestLongBacklogInTheLog(t *testing.T) {
	t.Parallel()
	for _, slots := range []string{"1", "2"} {
		t.Run("slots="+slots, func(t *testing.T) {
			t.Parallel()
			source := ownDatabase(t, sandbox.Setting("max_replication_slots", slots), sandbox.Setting("log_statement", "all"))
			p := connect(t, source, newDatabase(t, targets))
			p.both("CREATE TABLE log (n int, body text)")
			p.replicate()
			// The slot is left behind the queue, so that rows which are read twice would show.
			p.source.exec(oneByOne(1, 100, "INSERT INTO log VALUES (n, 'early')"))
			p.target.await("SELECT count(*) FROM log", "100")
			p.east.kill()
			p.source.exec(oneByOne(1, 50_000, "INSERT INTO log VALUES (n, repeat(md5(n::text), 50))"))
			p.east.start()
			p.wantEqual()
			p.source.await("SELECT count(*) FROM pg_replication_slots", "1")
			log, err := os.ReadFile(source.Cluster.LogPath())
			sandboxtest.Must(t, err)
			if sprinted := strings.Contains(string(log), "pg_logical_slot_get_binary_changes"); sprinted != (slots == "2") {
				t.Errorf("read through the SQL function: %t", sprinted)
			}
		})
	}
}
