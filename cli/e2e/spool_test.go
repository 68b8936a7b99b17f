package e2e

import (
	"strings"
	"testing"
)

const (
	allowBadRows = "ALTER TABLE item DROP CONSTRAINT fussy"
	spoolStates  = "SELECT state FROM syscdrats ORDER BY id"
	listIDs      = "SELECT string_agg(id::text, ' ' ORDER BY id) FROM item"
)

// fussyPair replicates item to a target that refuses names that begin with "bad".
func fussyPair(t *testing.T, options ...string) pair {
	t.Helper()
	p := newPair(t)
	p.both(createItem)
	p.target.exec("ALTER TABLE item ADD CONSTRAINT fussy CHECK (name NOT LIKE 'bad%')")
	p.replicate(options...)
	return p
}

// awaitSpools waits until syscdrats holds transactions in these states, and returns their ids.
func (p pair) awaitSpools(states ...string) []string {
	p.t.Helper()
	p.east.await(spoolStates, strings.Join(states, "\n"))
	return strings.Fields(p.east.query("SELECT id FROM syscdrats ORDER BY id"))
}

func TestHaltThenRetry(t *testing.T) {
	t.Parallel()
	p := fussyPair(t)
	p.source.exec(insert("item", 1, 1), "INSERT INTO item VALUES (2, 'good'), (3, 'bad')", "UPDATE item SET name = 'later' WHERE id < 3")
	id := p.awaitSpools("HELD")[0]
	wantParts(t, p.awaitLane("HELD"), "fussy", "RETRY TRANSACTION "+id, "DISCARD TRANSACTION "+id)
	p.east.want("SELECT source, target, replicates, rowcount FROM syscdrats", "east|west|g_item|2")
	p.east.awaitError(114)
	p.east.refuses("WAIT FOR REPLICATION TIMEOUT 0.5", 112, "syscdrats")

	crash(p.west)
	p.east.awaitLink(p.west, "C")
	p.awaitLane("HELD")
	p.west.refuses("RETRY TRANSACTION "+id, 114, "fussy")
	p.west.want(spoolStates, "HELD")
	p.target.want(listItems, "1|row 1")

	p.target.exec(allowBadRows)
	p.east.exec("RETRY TRANSACTION " + id) // at the server that does not hold it
	p.wantCaughtUp()
	p.awaitSpools("RETRIED")
	p.east.refuses("RETRY TRANSACTION "+id, 116)
	p.east.refuses("DISCARD TRANSACTION "+id, 116)
}

func TestHaltThenDiscard(t *testing.T) {
	t.Parallel()
	p := fussyPair(t, "ON ERROR HALT")
	p.source.exec("INSERT INTO item VALUES (1, 'good'), (2, 'bad')", insert("item", 3, 3), "INSERT INTO item VALUES (4, 'bad')", insert("item", 5, 5))

	p.east.exec("DISCARD TRANSACTION " + p.awaitSpools("HELD")[0])
	p.awaitSpools("DISCARDED", "HELD")
	p.target.want(listIDs, "3")
	p.west.exec("DISCARD TRANSACTION ALL")
	crash(p.west)
	p.east.wait()
	p.awaitSpools("DISCARDED", "DISCARDED")
	p.target.want(listIDs, "3 5")

	p.source.exec("DELETE FROM item WHERE id IN (1, 2, 4)")
	p.wantCaughtUp()
}

func TestSpoolGoesOn(t *testing.T) {
	t.Parallel()
	p := fussyPair(t, "ON ERROR SPOOL")
	p.source.exec(
		"INSERT INTO item VALUES (1, 'good'), (2, 'bad')", insert("item", 3, 3),
		"INSERT INTO item VALUES (4, 'bad')", "INSERT INTO item VALUES (5, 'bad')",
		"UPDATE item SET name = 'bad again' WHERE id = 5", insert("item", 6, 6))
	p.east.wait()
	ids := p.awaitSpools("SPOOLED", "SPOOLED", "SPOOLED", "SPOOLED")
	p.target.want(listIDs, "3 6")
	p.awaitLane("OK")
	p.west.want("SELECT txabrtd, rowsabrtd FROM syscdrtx", "4|5")

	p.west.exec("DISCARD TRANSACTION " + ids[1])
	crash(p.west)
	p.east.awaitLink(p.west, "C")
	p.target.exec(allowBadRows)
	p.east.exec("RETRY TRANSACTION ALL")
	p.awaitSpools("RETRIED", "DISCARDED", "RETRIED", "RETRIED")
	p.target.want(listIDs, "1 2 3 5 6")

	p.source.exec("DELETE FROM item WHERE id = 4")
	p.wantCaughtUp()
}

func TestRetryNeverOverwritesALaterWrite(t *testing.T) {
	t.Parallel()
	p := fussyPair(t, "ON ERROR SPOOL")
	p.source.exec(insert("item", 1, 4), oneByOne(1, 4, "UPDATE item SET name = 'bad' WHERE id = n"))
	ids := p.awaitSpools("SPOOLED", "SPOOLED", "SPOOLED", "SPOOLED")

	p.source.exec("UPDATE item SET name = 'later' WHERE id = 1")
	p.east.wait()
	crash(p.west)
	p.source.exec("DELETE FROM item WHERE id = 2", "UPDATE item SET id = 30, name = 'moved' WHERE id = 3")
	p.east.wait()

	p.target.exec(allowBadRows)
	for _, id := range ids[:3] {
		p.east.refuses("RETRY TRANSACTION "+id, 117, "DISCARD TRANSACTION "+id)
	}
	p.east.exec("RETRY TRANSACTION "+ids[3], "DISCARD TRANSACTION ALL")
	p.awaitSpools("DISCARDED", "DISCARDED", "DISCARDED", "RETRIED")
	p.wantCaughtUp()
}

// underEachRule runs a test under both rules, with the state that each gives a refused transaction.
func underEachRule(t *testing.T, test func(p pair, state string)) {
	t.Parallel()
	for rule, state := range map[string]string{"HALT": "HELD", "SPOOL": "SPOOLED"} {
		t.Run(rule, func(t *testing.T) {
			t.Parallel()
			test(fussyPair(t, "ON ERROR "+rule), state)
		})
	}
}

func TestLargeTransactionIsSpooledWhole(t *testing.T) {
	underEachRule(t, func(p pair, state string) {
		p.source.exec("INSERT INTO item SELECT n, CASE n WHEN 25000 THEN 'bad' ELSE repeat(md5(n::text), 16) END FROM generate_series(1, 30000) n")
		id := p.awaitSpools(state)[0]
		p.east.want("SELECT rowcount FROM syscdrats", "30000")
		p.target.want("SELECT count(*) FROM item", "0")

		p.source.exec(insert("item", 0, 0))
		crash(p.west)
		p.target.exec(allowBadRows)
		p.west.exec("RETRY TRANSACTION " + id)
		p.wantCaughtUp()
		p.awaitSpools("RETRIED")
	})
}

func TestOneBadRowAmongThousands(t *testing.T) {
	underEachRule(t, func(p pair, state string) {
		p.suspend()
		p.source.exec(oneByOne(1, 4000, "INSERT INTO item VALUES (n, CASE n WHEN 2718 THEN 'bad' ELSE 'good' END)"))
		p.resume()

		id := p.awaitSpools(state)[0]
		p.target.await("SELECT count(*), max(id) FROM item", map[string]string{"HELD": "2717|2717", "SPOOLED": "3999|4000"}[state])
		p.east.want("SELECT rowcount FROM syscdrats", "1")
		p.target.exec(allowBadRows)
		p.west.exec("RETRY TRANSACTION " + id)
		p.wantCaughtUp()
		p.awaitSpools("RETRIED")
	})
}

// PostgreSQL itself skips deferrable constraints while it takes replicated rows.
func TestConstraintOnlyOnTheTarget(t *testing.T) {
	t.Parallel()
	for _, constraint := range []string{"UNIQUE (name)", "UNIQUE (name) DEFERRABLE INITIALLY DEFERRED", "EXCLUDE (name WITH =) DEFERRABLE"} {
		t.Run(constraint, func(t *testing.T) {
			t.Parallel()
			p := newPair(t)
			p.both(createItem)
			p.target.exec("ALTER TABLE item ADD CONSTRAINT fussy " + constraint)
			p.source.exec(insert("item", 1, 3))
			p.replicate("ON ERROR SPOOL")

			p.source.exec(
				"UPDATE item SET name = 'spare' WHERE id = 1; UPDATE item SET name = 'row 1' WHERE id = 2; UPDATE item SET name = 'row 2' WHERE id = 1",
				"INSERT INTO item VALUES (4, 'row 3')", "UPDATE item SET name = 'row 3' WHERE id = 1", insert("item", 5, 5))
			p.east.wait()
			p.awaitSpools("SPOOLED", "SPOOLED")
			p.target.want(listItems, "1|row 2\n2|row 1\n3|row 3\n5|row 5")

			p.target.exec(allowBadRows)
			p.west.exec("RETRY TRANSACTION ALL")
			p.wantCaughtUp()
		})
	}
}
