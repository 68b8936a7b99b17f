package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

func TestW1UpdateRacesDelete(t *testing.T) {
	underConvergingRules(t, func(t *testing.T, rule string) {
		m := newMesh(t, 3, createItem)
		m.east.db.exec(insert("item", 1, 5))
		m.share("item", "CONFLICT", rule)

		// North hears of all east's writes before any of west's. The delete is the
		// later write of rows 1 and 2, and the earlier one of rows 3 and 4.
		m.only(2).apart(func() {
			m.west.stop()
			m.west.db.exec(rename(2, "west"), remove(4))
			m.east.db.exec(rename(1, "east"), remove(2), remove(3), rename(4, "east"))
			m.west.db.exec(remove(1), rename(3, "west"))
			m.north.db.await(listItems, "1|east\n4|east\n5|row 5")
			crash(m.north) // it must still remember the deletes
			m.west.start()
			m.awaitLinks()
		})
		m.wantEqual()
		m.north.db.want(listItems, map[string]string{"TIMESTAMP": "3|west\n4|east\n5|row 5", "DELETEWINS": "5|row 5"}[rule])
	})
}

func TestW2RowsOlderThanTheReplicateLose(t *testing.T) {
	underConvergingRules(t, func(t *testing.T, rule string) {
		m := newMesh(t, 2, createItem, insert("item", 1, 3))
		m.west.db.exec("UPDATE item SET name = 'unversioned'", add(4, "unversioned"))
		m.run(m.definition("item", "CONFLICT", rule), "START REPLICATE item WITHOUT SYNC")
		m.east.db.exec(rename(1, "east"), remove(2), add(4, "east"))
		m.west.db.exec(rename(3, "west"))
		m.wantEqual()
		m.west.db.want(listItems, "1|east\n3|west\n4|east")
		m.wantNoConflicts()
	})
}

func TestW4NothingEchoesAndOverwritesAreNoConflicts(t *testing.T) {
	t.Parallel()
	m := newMesh(t, 3, createItem)
	m.share("item")
	m.east.db.exec(insert("item", 1, 10))
	m.east.wait()
	m.west.db.exec("UPDATE item SET name = 'west'")
	m.east.wait()
	m.north.db.exec("UPDATE item SET name = 'north' WHERE id > 2; DELETE FROM item WHERE id <= 2")
	const rowWriters = "SELECT DISTINCT xmin::text FROM item"
	own := m.north.db.query(rowWriters)

	// Each wait gives an echo the time for another hop.
	for _, s := range m.sites {
		s.wait()
	}
	m.north.db.want(rowWriters, own)
	for _, s := range m.sites {
		s.await("SELECT COUNT(*), MIN(txcmmtd), MAX(txcmmtd), MAX(rowscmmtd) FROM syscdrtx WHERE txprocssd > 0", "2|1|1|10")
	}
	m.east.await("SELECT DISTINCT state, queued_txns FROM syscdrlag", "OK|0")
	m.wantNoConflicts()
	m.wantEqual()
}

func TestW5OneRowClashesWithTwo(t *testing.T) {
	t.Parallel()
	m := newMesh(t, 2, "CREATE TABLE item (id int PRIMARY KEY, name text UNIQUE, code int UNIQUE)")
	m.share("item")
	m.apart(func() {
		m.west.db.exec("INSERT INTO item VALUES (1, 'bolt', 10)", "INSERT INTO item VALUES (2, 'nut', 20)", add(4, "after"))
		m.east.db.exec("INSERT INTO item VALUES (3, 'bolt', 20)", add(5, "later"))
	})
	atEast, atWest := m.east.wantSpooled(2), m.west.wantSpooled(1)
	m.west.wantClashes("3 with 1, 3 with 2")
	m.east.wantClashes("1 with 3, 2 with 3")
	m.west.db.want(listIDs, "1 2 4 5")
	m.east.db.want(listIDs, "3 4 5")

	m.east.db.exec(remove(3))
	m.east.wait()
	m.west.refuses("RETRY TRANSACTION "+atWest[0], 117)
	m.east.exec("RETRY TRANSACTION "+atEast[0], "RETRY TRANSACTION "+atEast[1], "DISCARD TRANSACTION "+atWest[0])
	m.wantCaughtUp()
	m.east.db.want(listIDs, "1 2 4 5")
}

// wantClashes checks the ids of the incoming and the local row in each log entry.
func (s site) wantClashes(want string) {
	s.t.Helper()
	var clashes []string
	for _, e := range s.conflicts() {
		clashes = append(clashes, e.incoming.get("id")+" with "+e.local.get("id"))
		if e.outcome != "SPOOLED" {
			s.t.Errorf("%s logged %+v, want the outcome SPOOLED", s.Name, e)
		}
	}
	slices.Sort(clashes)
	if got := strings.Join(clashes, ", "); got != want {
		s.t.Errorf("%s logged the clashes %q, want %q", s.Name, got, want)
	}
}

func TestR4OneKeySpelledTwoWaysAtTwoSites(t *testing.T) {
	t.Parallel()
	keys := map[string]struct{ kind, first, second string }{
		"by_number": {"numeric", "1.0", "1.00"},
		"by_citext": {"citext", "Bolt", "bOLT"},
		"by_char":   {"char(6)", "nut  ", "nut"},
		"by_bpchar": {"bpchar", "nut  ", "nut"},
	}
	m := newMesh(t, 2, "CREATE EXTENSION citext")
	for table, key := range keys {
		m.everywhere(fmt.Sprintf("CREATE TABLE %s (part int, id %s, name text, PRIMARY KEY (part, id))", table, key.kind))
	}
	m.shareAll()

	// Were the spellings taken for two keys, each site would accept the other's row.
	m.apart(func() {
		for table, key := range keys {
			row := "INSERT INTO " + table + " VALUES (%d, '%s', '%s')"
			m.east.db.exec(fmt.Sprintf(row, 1, key.first, "earlier"), fmt.Sprintf(row, 2, key.first, "earlier"))
			m.west.db.exec(fmt.Sprintf(row, 1, key.second, "later"), fmt.Sprintf(row, 2, key.second, "deleted"), "DELETE FROM "+table+" WHERE part = 2")
		}
	})
	m.wantEqual()
	for table, key := range keys {
		m.east.db.want("SELECT part, name FROM "+table, "1|later")
		m.east.db.exec(fmt.Sprintf("UPDATE %s SET id = '%s', name = 'respelled'", table, key.first))
	}
	m.wantEqual()
	for table := range keys {
		m.west.db.want("SELECT part, name FROM "+table, "1|respelled")
	}
}

func TestVersionsArePrunedOnceAllHaveHeard(t *testing.T) {
	t.Parallel()
	m := newMesh(t, 2, createItem)
	m.share("item")
	const here = " FROM syscdrserver WHERE connstate = 'L'"
	m.apart(func() {
		m.east.db.exec(insert("item", 1, 100), "DELETE FROM item WHERE id > 50")
		m.west.db.exec(insert("item", 41, 140))
		for _, s := range m.sites {
			s.await("SELECT versions"+here, "100")
		}
	})
	for _, s := range m.sites {
		s.await("SELECT versions"+here, "0")
	}
	m.east.db.exec(rename(45, "after pruning"))
	m.wantEqual()
	m.west.db.want("SELECT count(*), min(name) FROM item", "140|after pruning")
}
