package e2e

import (
	"testing"
	"time"
)

// passingPair replicates under ON ERROR SPOOL, where an error that is wrongly
// taken for the data's fault would be skipped.
func passingPair(t *testing.T, target database) pair {
	t.Helper()
	p := connect(t, newDatabase(t, sources), target, "--lock-wait", "200ms")
	p.both(createItem, createEntry)
	p.source.exec(insert("item", 1, 10))
	p.replicate("ON ERROR SPOOL")
	return p
}

func TestP10PassingErrorsAreRetried(t *testing.T) {
	t.Parallel()
	p := passingPair(t, newDatabase(t, targets))
	p.target.exec("CREATE SEQUENCE attempts")
	p.target.onInsert("entry", "NEW.id = 5", `
		IF nextval('attempts') <= 7 THEN
			RAISE USING ERRCODE = (ARRAY['deadlock_detected', 'serialization_failure', 'lock_not_available',
				'disk_full', 'out_of_memory', 'query_canceled', 'internal_error'])[currval('attempts')];
		END IF`)

	p.source.exec(insert("entry", 1, 10), churn)
	p.wantEqual()
	p.target.want("SELECT last_value > 7 FROM attempts", "true")
}

func TestP10LockedRowIsWaitedFor(t *testing.T) {
	t.Parallel()
	p := passingPair(t, newDatabase(t, targets))
	_, release := p.target.begin("SELECT FROM item WHERE id = 5 FOR UPDATE")

	p.source.exec(insert("entry", 1, 10) + "; UPDATE item SET name = 'changed'")
	p.east.await("SELECT COUNT(*) FROM syscdrlag WHERE state <> 'OK' AND reason LIKE '%lock%'", "1")
	p.target.want("SELECT count(*) FROM entry", "0")
	release()
	p.wantEqual()
}

func TestP10ReadOnlyTargetIsWaitedFor(t *testing.T) {
	t.Parallel()
	p := passingPair(t, newDatabase(t, targets))
	p.target.alter("ALTER ROLE {cdr} SET default_transaction_read_only = on")
	p.target.endSessionsOfCDR()

	p.source.exec(churn)
	p.east.await("SELECT COUNT(*) FROM syscdrlag WHERE state <> 'OK' AND reason LIKE '%read-only%'", "1")
	p.target.alter("ALTER ROLE {cdr} RESET default_transaction_read_only")
	p.wantEqual()
}

func TestP10TargetGoesAwayInsideABatch(t *testing.T) {
	t.Parallel()
	p := passingPair(t, ownDatabase(t))
	gate := newGate(p.target, "entry")
	interruptions := []func(){
		p.target.endSessionsOfCDR,
		func() { p.target.stop(); p.target.start() },
		func() { crash(p.target) },
	}
	for i, interrupt := range interruptions {
		middle := 1000 * (i + 1)
		gate.shutAt(middle)
		p.source.exec(oneByOne(middle-50, middle+50, "INSERT INTO entry VALUES (n)"))
		gate.awaitArrival()
		interrupt()
		gate.open()
		p.wantEqual()
	}
}

// startHeldUp checks that a START returns, and names the session that it waits for.
func (p pair) startHeldUp(statement string, holder client) {
	p.t.Helper()
	session := "session " + holder.query("SELECT pg_backend_pid()")
	within(p.t, 15*time.Second, statement, func() {
		wantParts(p.t, p.east.query(statement), "PENDING", session)
	})
	wantParts(p.t, p.east.query("SELECT note FROM syscdrpart"), session)
}

func TestP11FirstStartWaitsForAnyWriter(t *testing.T) {
	t.Parallel()
	p := connect(t, ownDatabase(t), newDatabase(t, targets))
	p.both(createItem, createEntry)
	p.east.exec(createReplicate("item"))

	holder, commit := p.source.begin(insert("entry", 1, 1))
	p.startHeldUp("START REPLICATE item", holder)
	holder.exec(insert("item", 1, 10))
	commit()

	p.awaitStates("ACTIVE", "ACTIVE")
	p.east.wait()
	p.source.wantSame(p.target, "item")
	p.east.wantNoSpools()
}

func TestP11StartWaitsForTheTablesWriter(t *testing.T) {
	t.Parallel()
	p := connect(t, ownDatabase(t), newDatabase(t, targets))
	p.both(createItem, createEntry)
	p.east.exec(createReplicate("item"), createReplicate("entry"), "START REPLICATE entry")
	p.east.wait()

	holder, commit := p.source.begin(insert("item", 1, 10))
	p.startHeldUp("START REPLICATE item", holder)

	// Neither the application nor the other replicate waits with it.
	p.source.exec("SET LOCAL lock_timeout = '5s'; "+insert("item", 11, 20), insert("entry", 1, 10))
	p.east.exec("WAIT FOR REPLICATION OF REPLICATE entry")
	p.source.wantSame(p.target, "entry")
	p.east.refuses("WAIT FOR REPLICATION TIMEOUT 1", 112, "item")

	commit()
	p.awaitStates("ACTIVE", "ACTIVE")
	p.wantEqual()
}
