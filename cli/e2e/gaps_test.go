package e2e

import (
	"fmt"
	"strings"
	"testing"

	"cdr.example/cdr/cli/sandbox"
)

const syncFromEast = "SYNC GROUP g FROM east"

// mendAfter checks that a gap is reported with its cause and nothing applied across it, and then syncs.
func (p pair) mendAfter(why string) {
	p.t.Helper()
	p.source.exec("INSERT INTO entry VALUES (0, 'after the gap')")
	p.west.awaitGap("east", "west", why)
	p.target.want("SELECT count(*) FROM entry WHERE name = 'after the gap'", "0")
	p.source.exec("DELETE FROM entry WHERE name = 'after the gap'")
	p.east.exec(syncFromEast)
	p.source.exec(churn)
	p.wantEqual()
}

func TestP5InvalidatedSlotAndFailovers(t *testing.T) {
	t.Parallel()
	p := connect(t, ownDatabase(t, sandbox.NoFsync(), sandbox.Setting("max_slot_wal_keep_size", "32MB")), ownDatabase(t, sandbox.NoFsync()))
	p.both(createItem, createEntry)
	p.source.exec(insert("item", 1, 10))
	early := p.target.backUp()
	p.replicate()

	p.east.stop()
	p.source.releasedSlot()
	p.source.exec(churn)
	for range 4 {
		p.source.superuser.exec("SELECT pg_logical_emit_message(false, '', ''), pg_switch_wal()", "CHECKPOINT")
	}
	p.source.want("SELECT wal_status"+ourSlot, "lost")
	p.east.start()
	p.mendAfter("given up the log")

	// The standby has the slot and every marker, so only its timeline gives it away.
	p.east.stop()
	standby := p.source.backUp()
	p.source.failOver(standby)
	p.east.start()
	p.mendAfter("failed over")

	standby = p.target.backUp()
	p.source.exec(churn)
	p.wantEqual()
	p.target.failOver(standby)
	p.mendAfter("standby that was behind")

	// This one is from before cdr, and has no record of what was applied.
	p.target.failOver(early)
	p.west.awaitError(115)
	p.mendAfter("has missed changes")
}

func TestLostAndRestoredDataFolders(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.both(createItem, createEntry)
	p.replicate()
	const identities = "SELECT servid, servername FROM syscdrserver ORDER BY 1"
	servers, slot := p.east.query(identities), p.source.query("SELECT slot_name"+ourSlot)
	p.east.refuses("ALTER SERVER east NEW TOKEN", 91, "another server")
	p.east.refuses("ALTER SERVER nowhere NEW TOKEN", 37)

	for _, s := range []server{p.east, p.west} {
		backup := s.backUpFolder()
		p.source.exec(churn)
		p.wantEqual()
		s.restoreFolder(backup)
		p.mendAfter("data folder")
	}

	p.east.loseFolder()
	p.source.exec(churn)
	p.west.readmit(p.east)
	p.mendAfter("east has lost its data folder")
	p.source.want("SELECT slot_name"+ourSlot, slot)

	// A server that still runs on a revoked key ends, and leaves its database to the one that takes its place.
	token := p.east.newToken(p.west)
	p.west.awaitEnd("revoked by NEW TOKEN")
	p.target.superuser.want("SELECT count(*) FROM cdr.progress", "1")
	p.west.loseFolder()
	p.west.Join = token
	p.west.start()
	p.mendAfter("data folder of server west")
	p.west.want(identities, servers)
	p.west.refuses("JOIN DOMAIN '"+token+"'", 9)
}

func TestGapsWithSeveralPrimaries(t *testing.T) {
	t.Parallel()
	m := mesh{t: t}
	m.add(newDatabase(t, sources))
	m.add(ownDatabase(t, sandbox.NoFsync()))
	m.add(newDatabase(t, sources))
	m.awaitLinks()
	m.everywhere(createItem)
	m.east.db.exec(insert("item", 1, 100))
	m.shareAll()
	round := 0
	writeEverywhere := func() {
		for i, s := range m.sites {
			round++
			s.db.exec(add(1000+round, s.Name), rename(1+i, fmt.Sprint("round ", round)), remove(10+round))
		}
	}
	mend := func(why string, extra ...string) {
		t.Helper()
		writeEverywhere()
		m.east.awaitGap("west", "east", why)
		m.run(syncFromEast + strings.Join(extra, ""))
		writeEverywhere()
		m.wantEqual()
		m.west.db.want("SELECT count(*) FROM item WHERE name = 'east' AND id > 1000", fmt.Sprint(round/3))
	}

	m.west.stop()
	m.west.db.superuser.exec("SELECT pg_drop_replication_slot('" + m.west.db.releasedSlot() + "')")
	m.west.db.exec(add(500, "never captured"))
	m.west.start()
	mend("lost its replication slot", " EXTRA MERGE")
	m.north.db.want("SELECT name FROM item WHERE id = 500", "never captured")

	standby := m.west.db.backUp()
	writeEverywhere()
	m.wantEqual()
	m.west.db.failOver(standby)
	mend("failed over")

	folder := m.west.backUpFolder()
	writeEverywhere()
	m.wantEqual()
	m.west.restoreFolder(folder)
	mend("data folder of server west")

	m.west.loseFolder()
	writeEverywhere()
	m.north.readmit(m.west.server)
	mend("west has lost its data folder")
}
