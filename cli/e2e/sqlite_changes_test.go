package e2e

import (
	"path/filepath"
	"testing"
)

func TestSQLiteMigratesAndIsRestored(t *testing.T) {
	t.Parallel()
	m := newMixed(t, onSQLite, onSQLite, onSQLite)
	source, firing, last := m.dbs[0], m.dbs[1], m.dbs[2]
	for _, db := range m.dbs {
		db.exec("CREATE TABLE item (id INTEGER PRIMARY KEY, name TEXT, old)")
	}
	firing.exec("CREATE TABLE seen (id INTEGER PRIMARY KEY)", "CREATE TRIGGER see AFTER INSERT ON item BEGIN REPLACE INTO seen VALUES (NEW.id); END")
	m.exec("CREATE REPLICATE item PRIMARY 'shop@sqlite:main.item', TARGET 'shop@sqlite2:main.item' FIRE TRIGGERS", "START REPLICATE item",
		"CREATE GROUP onward FOR TABLES 'main.*' ON PRIMARY 'shop@sqlite2', TARGET 'shop@sqlite3' CREATE TABLES", "START GROUP onward")
	m.wait()
	source.shell("PRAGMA trusted_schema = OFF; INSERT INTO item VALUES (1, 'tea', 0), (2, 'soap', 0)")
	last.await("SELECT count(*) FROM item JOIN seen USING (id)", "2")

	// The column is written before cdr can have seen it, and a target that lacks it says what to run.
	last.exec("ALTER TABLE item ADD price")
	source.shell("BEGIN; ALTER TABLE item ADD price; UPDATE item SET price = 2.5 WHERE id = 1; COMMIT")
	m.await("SELECT COUNT(*) FROM syscdrlag WHERE fix LIKE '%ALTER TABLE%price%'", "1")
	firing.exec("ALTER TABLE item ADD price")
	last.await("SELECT price FROM item ORDER BY id", "2.5\nNULL")

	if _, err := source.file.Shell(t.Context(), "ALTER TABLE item DROP old"); err == nil {
		t.Fatal("a column was dropped from under the triggers")
	}
	drops := source.shell(`SELECT 'DROP TRIGGER "' || name || '";' FROM sqlite_master WHERE type = 'trigger' AND name GLOB 'cdr_*' AND tbl_name = 'item'`)
	source.shell("BEGIN; " + drops + " ALTER TABLE item DROP old; DELETE FROM item WHERE id = 2; COMMIT")
	last.await("SELECT id FROM item", "1")

	backup := filepath.Join(t.TempDir(), "backup")
	source.shell(".backup " + backup + "\nINSERT INTO item VALUES (3, 'lost', 0)")
	last.await("SELECT max(id) FROM item", "3")
	source.shell(".restore " + backup + "\nINSERT INTO item VALUES (4, 'new', 0)")
	m.awaitGap("sqlite", "sqlite2", "restored")
	m.exec("SYNC REPLICATE item FROM sqlite")
	source.exec("INSERT INTO item VALUES (5, 'later', 0)")
	last.await("SELECT id, name FROM item ORDER BY id", "1|tea\n4|new\n5|later")
	m.wait()
	firing.wantSameFile(last, "item", "seen")

	last.shell(".backup " + backup)
	source.exec("DELETE FROM item WHERE id = 5")
	last.await("SELECT max(id) FROM item", "4")
	m.wait()
	last.shell(".restore " + backup)
	m.await(laneColumns("state", "sqlite2", "sqlite3"), "NEEDS SYNC")
}

func TestSharedSQLiteTablesMigrateWhileCDRIsDown(t *testing.T) {
	t.Parallel()
	m := newMixed(t, onSQLite, onSQLite)
	for _, table := range []string{"wider", "dropped", "rekeyed"} {
		m.dbs[0].exec("CREATE TABLE " + table + " (id INTEGER PRIMARY KEY)")
		m.exec("CREATE REPLICATE "+table+" "+m.members("PRIMARY", ":main."+table)+" CREATE TABLES", "START REPLICATE "+table)
	}
	m.wait()
	m.stop()
	m.dbs[1].shell("ALTER TABLE wider ADD note")
	m.dbs[0].shell(`INSERT INTO dropped VALUES (1); DROP TABLE dropped; INSERT INTO rekeyed VALUES (1); ALTER TABLE rekeyed RENAME id TO number;
		INSERT INTO wider VALUES (1); ALTER TABLE wider ADD note; INSERT INTO wider VALUES (2, 'new')`)
	m.start()
	m.dbs[1].await("SELECT * FROM wider ORDER BY id", "1|NULL\n2|new")
	m.await("SELECT replname FROM syscdrpart WHERE partstate = 'NEEDS SYNC' AND servername = 'sqlite2' ORDER BY 1", "dropped\nrekeyed")
	m.dbs[1].exec("UPDATE wider SET note = 'back' WHERE id = 1")
	m.dbs[0].await("SELECT note FROM wider ORDER BY id", "back\nnew")
}
