package e2e

import (
	"path/filepath"
	"testing"

	"cdr.example/cdr/cli/sandbox"
	"cdr.example/cdr/cli/sandbox/sandboxtest"
)

// shell runs a script in the sqlite3 shell, which is a new connection each time.
func (d anyDatabase) shell(script string) string {
	d.t.Helper()
	out, err := d.file.Shell(d.t.Context(), script)
	sandboxtest.Must(d.t, err)
	return out
}

const createTill = `
	CREATE TABLE customer (id INTEGER PRIMARY KEY, email TEXT COLLATE NOCASE UNIQUE, visits INTEGER NOT NULL DEFAULT 0);
	CREATE TABLE sale (customer INTEGER REFERENCES customer ON DELETE CASCADE ON UPDATE CASCADE, day DATE, total NUMERIC(8,2), PRIMARY KEY (customer, day)) WITHOUT ROWID;
	CREATE TABLE loose (name TEXT PRIMARY KEY, anything, number INTEGER, short VARCHAR(3), at DATETIME);
	CREATE TABLE audit (what TEXT);`

const tillTriggers = `
	CREATE TRIGGER count_visits AFTER INSERT ON sale BEGIN
		UPDATE customer SET visits = visits + 1 WHERE id = NEW.customer;
		INSERT INTO audit VALUES ('sale');
	END;`

var tillTables = []string{"customer", "sale", "loose", "audit"}

// wantSameFile compares tables exactly, with the class of each value.
func (d anyDatabase) wantSameFile(other anyDatabase, tables ...string) {
	d.t.Helper()
	for _, table := range tables {
		query := ".mode quote\nSELECT * FROM " + table + " ORDER BY 1"
		if ours, theirs := d.shell(query), other.shell(query); ours != theirs {
			d.t.Errorf("table %s holds\n%s\nand\n%s", table, ours, theirs)
		}
	}
}

func TestSQLiteTakesTheShellsWritesWhileCDRIsDown(t *testing.T) {
	t.Parallel()
	m := newMixed(t, onSQLite, onSQLite, onSQLite)
	first, middle, last := m.dbs[0], m.dbs[1], m.dbs[2]
	for _, db := range m.dbs[:2] {
		db.exec(createTill + tillTriggers)
	}
	first.exec("INSERT INTO customer (email) VALUES ('ann'), ('bob'), ('cy')", "INSERT INTO sale VALUES (1, '2024-01-01', 9.5), (2, '2024-01-01', 3)")
	const define = "CREATE GROUP g FOR TABLES 'main.*' ON PRIMARY 'shop@sqlite', TARGET 'shop@sqlite2' ON ERROR SPOOL"
	wantParts(t, m.query("EXPLAIN "+define), "adds triggers", "WAL mode")
	m.exec(define, "CREATE GROUP onward FOR TABLES 'main.*' ON PRIMARY 'shop@sqlite2', TARGET 'shop@sqlite3' CREATE TABLES", "START GROUP g", "START GROUP onward")
	m.wait()

	m.kill()
	first.shell(`
		PRAGMA foreign_keys = ON;
		INSERT INTO sale VALUES (3, '2024-01-02', 1.25);
		REPLACE INTO customer VALUES (4, 'BOB', 7);
		INSERT OR IGNORE INTO customer VALUES (5, 'ann', 0);
		UPDATE customer SET id = 30 WHERE id = 3;
		INSERT INTO loose VALUES ('a', 1, 'one', 'too long', '2024-01-01T10:00Z'), ('b', 1.0, 1.5, x'00ff', 1700000000), ('c', '1', x'', '', '2024-01-01 10:00:00');
		DELETE FROM audit;
		BEGIN; INSERT INTO audit VALUES ('never'); ROLLBACK;
		INSERT INTO sale VALUES (4, '2024-01-03', 1.005);
		VACUUM;`)
	m.start()
	m.wait()
	m.wantEqual("GROUP g", tillTables...)
	first.want("SELECT id, visits FROM customer ORDER BY id", "1|1\n4|8\n30|1")
	first.wantSameFile(middle, tillTables...)
	first.wantSameFile(last, tillTables...)
	first.await("SELECT count(*) FROM cdr_log", "1")

	// Each run of the shell is known to be another transaction, and one that is refused is refused whole.
	middle.exec("CREATE UNIQUE INDEX one_number ON loose (number)")
	m.stop()
	first.shell("INSERT INTO audit VALUES ('before')")
	first.shell("BEGIN; INSERT INTO audit VALUES ('with it'); SELECT count(*) FROM (WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 50000) SELECT i FROM n);" +
		"INSERT INTO loose (name, number) VALUES ('d', 'one'); COMMIT")
	first.shell("INSERT INTO audit VALUES ('after')")
	first.shell(".dbconfig enable_trigger off\nINSERT INTO audit VALUES ('local')")
	m.start()
	last.await("SELECT what FROM audit ORDER BY 1", "after\nbefore\nsale")
	m.servers[1].want("SELECT COUNT(*) FROM syscdrats", "1")

	m.exec("DROP GROUP onward", "DROP GROUP g")
	for _, db := range m.dbs {
		db.await("SELECT name FROM sqlite_master WHERE name LIKE 'cdr%'", "")
	}
}

func TestSQLiteFileIsMadeOnlyForTablesThatAreToBeMade(t *testing.T) {
	t.Parallel()
	m := newMixed(t, onSQLite)
	m.dbs[0].exec(createTill, "INSERT INTO customer (email) VALUES ('ann')")
	fresh := anyDatabase{client: client{t: t}, file: &sandbox.SQLite{Path: filepath.Join(t.TempDir(), "new ?#%.db")}}
	m.admit(servingURL(t, "device", fresh.file.URL()))
	const define = "CREATE GROUP g FOR TABLES 'main.customer', 'main.sale' ON PRIMARY 'shop@sqlite', PRIMARY 'shop@device'"
	m.refuses(define, 6, "does not exist")
	wantParts(t, m.query("EXPLAIN "+define+" CREATE TABLES"), "creates the file")
	if made, _ := filepath.Glob(filepath.Join(filepath.Dir(fresh.file.Path), "*")); len(made) > 0 {
		t.Fatalf("%v were made", made)
	}
	m.exec(define+" CREATE TABLES", "START GROUP g")
	m.wait()
	fresh.shell("INSERT INTO customer (email) VALUES ('bob')")
	m.wait()
	m.dbs[0].want("SELECT id, email FROM customer ORDER BY id", "1|ann\n2|bob")
	fresh.wantSameFile(m.dbs[0], "customer")
}
