package e2e

import "testing"

const listParticipants = "SELECT servername, partmode, partstate FROM syscdrpart ORDER BY servername"

func TestStartFillsTheEmptyPrimary(t *testing.T) {
	t.Parallel()
	m := newMesh(t, 2, createItem, "CREATE TABLE other (LIKE item INCLUDING ALL)")
	m.east.db.exec(insert("item", 1, 500))
	m.west.db.exec(insert("other", 1, 500))
	m.share("item")
	m.share("other")
	m.wantEqual()
	m.east.db.want("SELECT (SELECT count(*) FROM item), (SELECT count(*) FROM other)", "500|500")
	m.wantNoConflicts()
}

func TestStartWaitsForEveryPrimary(t *testing.T) {
	t.Parallel()
	m := newMesh(t, 2, createItem)
	m.west.db.exec(insert("item", 1, 10))
	m.east.exec(m.definition("item"))
	m.west.kill()
	m.east.awaitLink(m.west.server, "D")
	m.east.exec("START REPLICATE item")
	m.east.want("SELECT partstate FROM syscdrpart WHERE servername = 'west'", "PENDING")

	m.west.start()
	m.east.await(listParticipants, "east|P|ACTIVE\nwest|P|ACTIVE")
	m.wantEqual()
	m.east.db.want("SELECT count(*) FROM item", "10")
}

func TestPrimariesMixedWithATarget(t *testing.T) {
	t.Parallel()
	m := newMesh(t, 3, createContested)
	writers := m.only(2)
	m.west.db.exec(insert("item", 1, contestedKeys/2))
	m.run(writers.definition("item", ", TARGET 'shop@north:public.item'"), "START REPLICATE item")

	stop := writers.fight(seeded(t))
	m.apart(func() {
		m.east.db.exec(add(1001, "earlier"))
		m.west.db.exec(add(1001, "later"), add(1002, "earlier"))
		m.east.db.exec(add(1002, "later"))
	})
	stop()
	m.wantEqual()
	m.north.db.want("SELECT name FROM item WHERE id > 1000", "later\nlater")

	m.north.db.exec(add(2000, "stays here"))
	writers.wantEqual()
	m.east.db.want("SELECT name FROM item WHERE id = 2000", "")
}

func TestC3ThirdSiteJoinsWhileTwoWrite(t *testing.T) {
	underConvergingRules(t, func(t *testing.T, rule string) {
		random := seeded(t)
		m := newMesh(t, 3, createContested)
		m.east.db.exec(insert("item", 100, 3000))
		m.only(2).share("item", "CONFLICT", rule)
		stopFounders := m.only(2).fight(random)

		m.east.exec("ALTER REPLICATE item ADD PRIMARY 'shop@north:public.item'")
		m.east.await(listParticipants, "east|P|ACTIVE\nnorth|P|INACTIVE\nwest|P|ACTIVE")
		m.run("START REPLICATE item ON north")
		stopJoiner := m.north.fight(random)
		stopFounders()
		stopJoiner()
		m.wantEqual()
		m.north.db.want("SELECT count(*) FROM item WHERE id > 1000", "2000")
	})
}

func TestSecondPrimaryJoinsAOneWayReplicate(t *testing.T) {
	t.Parallel()
	random := seeded(t)
	m := newMesh(t, 3, createContested)
	m.east.db.exec(insert("item", 100, 3000))
	m.run(createReplicate("item"), "START REPLICATE item")
	m.east.want("SELECT primresolution FROM syscdrrepl", "A")
	stopFounder := m.east.fight(random)

	m.run("ALTER REPLICATE item ADD PRIMARY 'shop@north:public.item'", "START REPLICATE item")
	m.east.want("SELECT primresolution FROM syscdrrepl", "T")
	stopJoiner := m.north.fight(random)
	m.apart(func() {
		m.north.db.exec(rename(1001, "earlier"), rename(1002, "north"))
		m.east.db.exec(rename(1001, "later"))
	})
	stopFounder()
	stopJoiner()
	m.wantEqual()
	m.west.db.want("SELECT name FROM item WHERE id IN (1001, 1002) ORDER BY id", "later\nnorth")
}

func TestParticipantIsDroppedUnderLoad(t *testing.T) {
	t.Parallel()
	m := newMesh(t, 3, createContested)
	m.east.db.exec(insert("item", 1, contestedKeys/2))
	m.share("item")
	stop := m.fight(seeded(t))

	m.north.db.exec(insert("item", 1001, 1500))
	m.east.exec("ALTER REPLICATE item DROP 'shop@north:public.item'")
	m.west.await(listParticipants, "east|P|ACTIVE\nwest|P|ACTIVE")
	m.north.db.exec(add(2000, "too late"))
	m.east.db.exec(add(-1, "not for north"))
	stop()

	m.only(2).wantEqual()
	m.west.db.want("SELECT count(*), max(id) FROM item WHERE id > 1000", "500|1500")
	m.north.db.want("SELECT name FROM item WHERE id = -1", "")
	m.north.db.await(tracesOfCDR, "")
	// The site that left must not hold back pruning.
	m.east.await("SELECT versions FROM syscdrserver WHERE connstate = 'L'", "0")
}
