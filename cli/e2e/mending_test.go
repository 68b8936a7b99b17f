package e2e

import (
	"strings"
	"testing"
)

const (
	grantLocalWrites   = "GRANT EXECUTE ON FUNCTION cdr.without_replication() TO {app}"
	withoutReplication = "SELECT cdr.without_replication();"
)

// fails checks that the database refuses a transaction, with a message that holds part.
func (d database) fails(transaction, part string) {
	d.t.Helper()
	if _, err := d.App.ExecContext(d.t.Context(), transaction); err == nil || !strings.Contains(err.Error(), part) {
		d.t.Fatalf("%s: got error %v, want one with %q", transaction, err, part)
	}
}

func TestWithoutReplication(t *testing.T) {
	t.Parallel()
	m := newMesh(t, 2, createItem)
	m.east.db.exec(insert("item", 1, 2))
	m.share("item")
	west := m.west.db
	west.fails(withoutReplication, "permission denied")
	west.superuser.exec(west.expand(grantLocalWrites))
	west.fails(add(9, "too early")+";"+withoutReplication, "write")

	// A local write has no version, so it loses even to an earlier one.
	m.apart(func() {
		m.east.db.exec(rename(1, "east"))
		west.exec(withoutReplication+rename(1, "local")+";"+remove(2)+";"+add(3, "local"), add(4, "shared"))
	})
	m.east.db.want(listItems, "1|east\n2|row 2\n4|shared")
	west.want(listItems, "1|east\n3|local\n4|shared")
	m.wantNoConflicts()
	m.mend()
}

func TestSyncMendsADifferenceUnderLoad(t *testing.T) {
	underConvergingRules(t, func(t *testing.T, rule string) {
		m := newMesh(t, 2, createContested)
		m.east.db.exec(insert("item", 100, 3000))
		m.share("item", "CONFLICT", rule)
		m.west.db.superuser.exec(withoutReplication + rename(1001, "wrong") + ";" + remove(1002) + ";" + add(5000, "extra"))

		stop := m.fight(seeded(t))
		m.east.exec("START REPLICATE item WITH SYNC FROM east")
		m.west.db.exec(rename(1003, "meanwhile"))
		m.east.wait()
		stop()
		m.wantEqual()
		m.west.db.want("SELECT name FROM item WHERE id IN (1001, 1002, 1003, 5000) ORDER BY id", "row 1001\nrow 1002\nmeanwhile")
	})
}

func TestTruncateAtOneOfSeveralPrimariesNeedsASync(t *testing.T) {
	t.Parallel()
	m := newMesh(t, 2, createItem)
	m.east.db.exec(insert("item", 1, 3))
	m.share("item")
	m.east.db.exec("TRUNCATE item")
	m.east.await("SELECT DISTINCT state FROM syscdrlag WHERE state = 'NEEDS SYNC'", "NEEDS SYNC")
	m.east.awaitError(115)
	m.west.db.want(listIDs, "1 2 3")

	m.run("START REPLICATE item WITH SYNC FROM west")
	m.east.await("SELECT DISTINCT state FROM syscdrlag", "OK")
	m.east.db.exec(remove(3))
	m.wantEqual()
	m.east.db.want(listIDs, "1 2")
}

func TestRepairOneWay(t *testing.T) {
	underEachRule(t, func(p pair, state string) {
		p.source.exec(insert("item", 1, 2))
		p.source.exec(rename(1, "changed") + ";" + remove(2) + ";" + add(3, "bad") + ";" + add(4, "beside"))
		id := p.awaitSpools(state)[0]

		// The target would still refuse the transaction as it was.
		p.source.exec(rename(3, "mended"))
		p.east.exec("REPAIR TRANSACTION " + id)
		p.awaitSpools("REPAIRED")
		p.wantCaughtUp()
		p.target.want(listItems, "1|changed\n3|mended\n4|beside")
		p.east.refuses("REPAIR TRANSACTION "+id, 116)
	})
}

func TestRepairKeepsTheLaterWrite(t *testing.T) {
	t.Parallel()
	m := newMesh(t, 2, createItem)
	m.east.db.exec(insert("item", 1, 3))
	m.share("item", "SCOPE TRANSACTION")
	m.apart(func() {
		m.east.db.exec(rename(1, "east") + ";" + rename(2, "east") + ";" + remove(3) + ";" + add(4, "east"))
		m.west.db.exec(rename(1, "west"))
	})
	id := m.west.wantSpooled(1)[0]
	m.west.refuses("RETRY TRANSACTION "+id, 117)
	m.west.db.want(listItems, "1|west\n2|row 2\n3|row 3")

	m.east.exec("REPAIR TRANSACTION " + id)
	m.west.await(spoolStates, "REPAIRED")
	m.wantCaughtUp()
	m.west.db.want(listItems, "1|west\n2|east\n4|east")
}
