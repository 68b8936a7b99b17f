package e2e

import (
	"testing"
	"time"

	"cdr.example/cdr/cli/sandbox"
	"cdr.example/cdr/cli/sandbox/sandboxtest"
)

func clockOffset(t *testing.T, offset time.Duration) sandbox.ClusterOption {
	t.Helper()
	option, err := sandbox.ClockOffset(offset)
	if err != nil {
		t.Fatal(err)
	}
	return option
}

// meshWithClock shares item between two sites. West has a cluster of its own.
func meshWithClock(t *testing.T, options ...sandbox.ClusterOption) mesh {
	t.Helper()
	m := mesh{t: t}
	m.add(newDatabase(t, sources))
	m.add(ownDatabase(t, options...))
	m.awaitLinks()
	m.everywhere(createContested)
	m.east.db.exec(insert("item", 1, contestedKeys/2))
	m.share("item")
	return m
}

func TestW3ClocksMinutesApart(t *testing.T) {
	t.Parallel()
	for _, offset := range []time.Duration{5 * time.Minute, -5 * time.Minute} {
		t.Run(offset.String(), func(t *testing.T) {
			t.Parallel()
			m := meshWithClock(t, clockOffset(t, offset))

			// A write beats what it overwrote, even if its clock says that it came first.
			for _, s := range []site{m.west, m.east, m.west} {
				s.db.exec(rename(1, s.Name))
				m.wantEqual()
				m.east.db.want("SELECT name FROM item WHERE id = 1", s.Name)
			}
			m.wantNoConflicts()

			stop := m.fight(seeded(t))
			m.apart(func() { m.everywhere(insert("item", 1001, 1010)) })
			stop()
			m.wantEqual()
			m.east.want("SELECT errorstmnt FROM syscdrerror WHERE errornum = 90", "")
		})
	}
}

func TestClockFarAheadIsReported(t *testing.T) {
	t.Parallel()
	farAhead := clockOffset(t, 20*time.Minute)
	m := meshWithClock(t)
	m.west.db.stop()
	sandboxtest.Must(t, m.west.db.Cluster.Start(t.Context(), farAhead))

	m.west.db.exec(rename(1, "from the future"))
	m.east.awaitError(90)
	m.east.await("SELECT txbadcnt > 0 FROM syscdrtx WHERE srvname = 'west'", "1")
	m.east.wait()
	m.east.db.exec(rename(1, "overwritten"))
	m.wantEqual()
	m.west.db.want("SELECT name FROM item WHERE id = 1", "overwritten")
}

func TestWritesReadLateKeepTheirTime(t *testing.T) {
	t.Parallel()
	m := newMesh(t, 3, createItem)
	m.east.db.exec(insert("item", 1, 1))
	m.share("item")

	// North's heartbeats reach west while its capture is still working off the inserts.
	m.west.stop()
	m.west.db.exec(oneByOne(2, 20000, "INSERT INTO item (id, name) VALUES (n, 'west')"))
	m.west.db.exec(rename(1, "west"))
	m.east.db.exec(rename(1, "east"))
	m.north.db.await("SELECT name FROM item WHERE id = 1", "east")
	m.east.stop()
	m.west.start()
	m.north.db.await("SELECT count(*) FROM item", "20000")
	m.east.start()
	m.awaitLinks()

	m.wantEqual()
	m.west.db.want("SELECT name FROM item WHERE id = 1", "east")
}
