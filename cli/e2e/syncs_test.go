package e2e

import "testing"

const (
	createNotes = "CREATE TABLE notes (id int PRIMARY KEY, body text, reads int NOT NULL DEFAULT 0)"
	fillNotes   = "INSERT INTO notes SELECT n, 'kept' FROM generate_series(1, 30000) n"
)

func TestSyncNeverHidesARowFromTheApplication(t *testing.T) {
	underConvergingRules(t, func(t *testing.T, rule string) {
		m := newMesh(t, 2, createNotes)
		m.share("notes", "CONFLICT "+rule)
		m.east.db.exec(fillNotes)
		m.east.wait()
		m.west.db.superuser.exec("SELECT cdr.without_replication(); INSERT INTO notes VALUES (0, 'stray'); UPDATE notes SET body = 'stale' WHERE id = 7; DELETE FROM notes WHERE id = 40")

		stopInserts := m.west.db.keepWriting("INSERT INTO notes VALUES (100 + random() * 29000, 'blank') ON CONFLICT DO NOTHING")
		stopUpdates := m.west.db.keepWriting("UPDATE notes SET reads = reads + 1 WHERE id = 30000")
		m.run("START REPLICATE notes WITH SYNC FROM east")
		stopInserts()
		stopUpdates()
		m.wantEqual()
		m.west.db.want("SELECT body, count(*) FROM notes GROUP BY 1", "kept|30000")
		m.wantNoConflicts()
	})
}

func TestSyncMendsSwappedUniqueValues(t *testing.T) {
	t.Parallel()
	m := newMesh(t, 2, "CREATE TABLE seats (id int PRIMARY KEY, holder int UNIQUE)")
	m.east.db.exec("INSERT INTO seats SELECT n, n FROM generate_series(1, 3000) n")
	m.share("seats")
	m.west.db.superuser.exec("SELECT cdr.without_replication(); DELETE FROM seats WHERE id IN (2000, 3000); INSERT INTO seats VALUES (2000, 3000), (3000, 2000)")

	m.run("START REPLICATE seats WITH SYNC FROM east")
	m.wantEqual()
	m.west.db.want("SELECT count(*) FROM seats WHERE id = holder", "3000")
}

func TestDeleteWinsPrimaryRejoinsOnlyWithACopy(t *testing.T) {
	t.Parallel()
	m := newMesh(t, 2, createNotes)
	m.share("notes", "CONFLICT DELETEWINS")
	m.run("STOP REPLICATE notes")
	m.run("START REPLICATE notes")

	m.run("STOP REPLICATE notes ON west")
	m.everywhere("INSERT INTO notes VALUES (1, 'by hand')")
	m.east.refuses("START REPLICATE notes ON west", 30, "has run without west", "WITH SYNC FROM east")
	m.east.refuses("START REPLICATE notes ON west WITHOUT SYNC", 30, "DELETEWINS")

	m.run("START REPLICATE notes ON west WITH SYNC FROM east")
	m.west.db.exec("UPDATE notes SET body = 'west'")
	m.wantEqual()
	m.east.db.want("SELECT body FROM notes", "west")
}

func TestDeleteWinsPrimaryAddedWithRowsNeedsSync(t *testing.T) {
	t.Parallel()
	m := newMesh(t, 3, createNotes)
	m.only(2).share("notes", "CONFLICT DELETEWINS")
	m.east.db.exec("INSERT INTO notes VALUES (1, 'by hand')")
	m.north.db.exec("INSERT INTO notes VALUES (1, 'by hand')")

	m.east.exec("ALTER REPLICATE notes ADD PRIMARY 'shop@north:public.notes'", "START REPLICATE notes ON north")
	m.north.awaitError(115)
	wantParts(t, m.north.query("SELECT errorstmnt FROM syscdrerror WHERE errornum = 115"), "added with rows")

	m.run("START REPLICATE notes ON north WITH SYNC FROM east")
	m.north.db.exec("UPDATE notes SET body = 'north'")
	m.wantEqual()
	m.west.db.want("SELECT body FROM notes", "north")
}
