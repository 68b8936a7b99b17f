package e2e

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"cdr.example/cdr/cli/sandbox"
	"cdr.example/cdr/cli/sandbox/sandboxtest"
)

const createClub = `
	CREATE TABLE team (name varchar(20) COLLATE utf8mb4_general_ci PRIMARY KEY);
	CREATE TABLE player (id int PRIMARY KEY, team varchar(20) COLLATE utf8mb4_general_ci, goals int NOT NULL DEFAULT 0,
		FOREIGN KEY (team) REFERENCES team (name) ON DELETE CASCADE ON UPDATE CASCADE);
	CREATE TABLE shirt (id int PRIMARY KEY, player int, FOREIGN KEY (player) REFERENCES player (id) ON DELETE SET NULL)`

var clubTables = []string{"team", "player", "shirt"}

func TestMySQLCascadesBetweenPrimariesAndThroughFilters(t *testing.T) {
	t.Parallel()
	m, far := newMixed(t, onMySQL, onMySQL), newAnyDatabase(t, onSQLite)
	first, second := m.dbs[0], m.dbs[1]
	m.admit(far.serving("sqlite"))
	first.exec(createClub, "INSERT INTO team VALUES ('red'), ('blue'), ('green')", "INSERT INTO player VALUES (1, 'red', 1), (2, 'RED', 0), (3, 'blue', 2), (4, 'green', 3)",
		"INSERT INTO shirt VALUES (1, 1), (2, 3), (3, 4)")
	second.exec(createClub)
	m.exec("CREATE GROUP g FOR TABLES '*.*' ON PRIMARY 'shop@mysql', PRIMARY 'shop@mysql2'", "START GROUP g")
	m.wait()
	m.exec("CREATE REPLICATE scorers PRIMARY 'shop@mysql:public.player' AS 'select * from player where goals > 0', TARGET 'shop@sqlite:public.player' CREATE TABLES", "START REPLICATE scorers")
	m.wait()

	// The rows that these reach came to the second site by replication, and the first site's server knows of none of it until later.
	m.kill()
	second.exec("UPDATE team SET name = 'Crimson' WHERE name = 'red'")
	first.exec("DELETE FROM team WHERE name = 'blue'")
	// To both databases these are one row.
	first.exec("INSERT INTO team VALUES ('grün')")
	second.exec("INSERT INTO team VALUES ('GRUN ')")
	m.start()
	m.wantEqual("GROUP g", clubTables...)
	second.want("SELECT id, team FROM player ORDER BY id", "1|Crimson\n2|Crimson\n4|green")
	second.want("SELECT (SELECT COUNT(*) FROM team), player FROM shirt WHERE id = 2", "3|NULL")
	far.await("SELECT id, team FROM player ORDER BY id", "1|Crimson\n4|green")

	r := rand.New(rand.NewPCG(1, 2))
	for i := range 300 {
		_, _ = m.dbs[i%2].app.ExecContext(t.Context(), [...]string{ // some break a constraint
			fmt.Sprintf("INSERT INTO team VALUES ('t%d')", r.IntN(5)), fmt.Sprintf("REPLACE INTO player VALUES (%d, 'T%d', %d)", r.IntN(9), r.IntN(5), r.IntN(3)),
			fmt.Sprintf("REPLACE INTO shirt VALUES (%d, %d)", r.IntN(9), r.IntN(9)), fmt.Sprintf("UPDATE player SET goals = goals + 1 WHERE id = %d", r.IntN(9)),
			fmt.Sprintf("UPDATE team SET name = 'T%d' WHERE name = 't%d'", r.IntN(5), r.IntN(5)), fmt.Sprintf("DELETE FROM team WHERE name = 't%d'", r.IntN(15)),
		}[r.IntN(6)])
		if i == 150 {
			crash(m.servers[1])
		}
	}
	m.wantEqual("GROUP g", clubTables...)
	far.await("SELECT id, team, goals FROM player ORDER BY id", first.query("SELECT id, team, goals FROM player WHERE goals > 0 ORDER BY id"))
	m.wantNoSpools()
	m.exec("DROP REPLICATE scorers", "DROP GROUP g")
}

func TestMySQLTriggersAndMigrations(t *testing.T) {
	t.Parallel()
	m := newMixed(t, onMySQL, onMySQL)
	source, target := m.dbs[0], m.dbs[1]
	const (
		trigger = "CREATE TRIGGER %s AFTER INSERT ON %s FOR EACH ROW %s"
		note    = "INSERT INTO audit VALUES (NEW.id)"
		define  = "CREATE REPLICATE %s PRIMARY 'shop@mysql:public.%[1]s', TARGET 'shop@mysql2:public.%[1]s'"
	)
	source.exec("CREATE TABLE item (id int PRIMARY KEY); CREATE TABLE tag (name varchar(9) COLLATE utf8mb4_bin PRIMARY KEY, id int); CREATE TABLE heap (id int) ENGINE = MyISAM",
		"INSERT INTO item VALUES (1); INSERT INTO tag VALUES ('a', 10)")
	target.exec("CREATE TABLE item (id int PRIMARY KEY); CREATE TABLE tag (name varchar(9) COLLATE utf8mb4_general_ci PRIMARY KEY, id int); CREATE TABLE audit (id int)",
		fmt.Sprintf(trigger, "noting", "item", note), fmt.Sprintf(trigger, "tagging", "tag", note))
	m.refuses(fmt.Sprintf(define, "heap"), 101, "ENGINE = InnoDB")
	m.refuses(fmt.Sprintf(define, "item"), 101, "noting", "@cdr_applying", "FIRE TRIGGERS")
	target.exec("DROP TRIGGER noting", fmt.Sprintf(trigger, "noting", "item", "IF @cdr_applying IS NULL THEN "+note+"; END IF"))
	m.exec(fmt.Sprintf(define, "item"), fmt.Sprintf(define, "tag")+" FIRE TRIGGERS ON ERROR SPOOL", "START REPLICATE item", "START REPLICATE tag")
	m.wait()
	source.exec("INSERT INTO item VALUES (2); INSERT INTO tag VALUES ('b', 20)")
	target.await("SELECT id FROM audit ORDER BY id", "10\n20")

	// The source tells these keys apart, and the target cannot.
	source.exec("INSERT INTO tag VALUES ('A', 30)", "UPDATE tag SET id = 31 WHERE name = 'A'", "DELETE FROM tag WHERE name = 'A'", "DELETE FROM tag WHERE name = 'b'")
	target.await("SELECT name, id FROM tag", "a|10")
	m.servers[1].want("SELECT COUNT(*) FROM syscdrats", "2")

	// A trigger that comes later holds the lane, as does a column that is lacking.
	target.exec(fmt.Sprintf(trigger, "later", "item", note))
	source.exec("INSERT INTO item VALUES (3)")
	m.servers[1].awaitError(101)
	target.exec("DROP TRIGGER later")
	source.exec("ALTER TABLE item ADD size int NOT NULL DEFAULT 7", "INSERT INTO item VALUES (4, 8)")
	m.servers[1].awaitError(3)
	target.exec("ALTER TABLE item ADD size int")
	target.await("SELECT id, size FROM item ORDER BY id", "1|7\n2|7\n3|7\n4|8")
	target.want("SELECT COUNT(*) FROM audit", "2")

	// A table that is put back from an old dump is noticed, though the progress beside it is not older.
	target.exec("DROP TABLE item; CREATE TABLE item (id int PRIMARY KEY, size int); INSERT INTO item VALUES (1, 7)")
	source.exec("INSERT INTO item VALUES (5, 0)")
	m.servers[1].awaitError(115)
	m.exec("SYNC REPLICATE item FROM mysql")
	m.wantEqual("REPLICATE item", "item")
	source.exec("TRUNCATE item")
	target.await("SELECT COUNT(*) FROM item", "0")
}

func TestMySQLInterleavesKeysAndNoticesAPurgedLog(t *testing.T) {
	t.Parallel()
	maria := sandboxtest.MariaDB(t)
	own := sandboxtest.MariaDatabase(t, maria, "own")
	admin, my, pg := client{t, own.Superuser.DB}, anyDatabase{client: client{t, own.App.DB}, engine: onMySQL, app: own.App.DB}, newAnyDatabase(t, onPostgres)
	a := found(t, pg.serving("a"))
	b := a.admit(servingURL(t, "b", own.CDR.SocketURL()))
	pg.exec("CREATE TABLE note (id serial PRIMARY KEY, body text); INSERT INTO note (body) VALUES ('one'), ('two'); SELECT setval('note_id_seq', 500)")
	a.exec("CREATE REPLICATE r PRIMARY 'shop@a:public.note', PRIMARY 'shop@b:public.note' CREATE TABLES SEQUENCE STEP 10")
	_, _ = sandbox.Query(t.Context(), a.SQL, "START REPLICATE r") // it fails, or says that it is pending
	b.await("SELECT COUNT(*) > 0 FROM syscdrerror WHERE errornum = 7 AND errorstmnt LIKE '%auto_increment_increment = 10, GLOBAL auto_increment_offset = 2%'", "1")
	admin.exec("SET GLOBAL auto_increment_increment = 10, GLOBAL auto_increment_offset = 2")
	a.wait()
	pg.exec("INSERT INTO note (body) VALUES ('pg')")
	my.exec("INSERT INTO note (body) VALUES ('my')")
	a.wait()
	my.want("SELECT id % 10, id > 500 FROM note WHERE body IN ('pg', 'my') ORDER BY 1", "1|1\n2|1")

	// A restart undoes SET GLOBAL.
	sandboxtest.Must(t, maria.Stop())
	sandboxtest.Must(t, maria.Start(t.Context()))
	b.await("SELECT COUNT(*) FROM syscdrlag WHERE source = 'b' AND reason LIKE '%auto_increment_offset%'", "1")

	b.stop()
	my.exec("INSERT INTO note VALUES (1002, 'lost')")
	sandboxtest.Must(t, maria.Stop())
	sandboxtest.Must(t, maria.Start(t.Context(), "--auto-increment-increment=10", "--auto-increment-offset=2"))
	admin.exec("PURGE BINARY LOGS BEFORE NOW() + INTERVAL 1 HOUR")
	b.start()
	a.await("SELECT state FROM syscdrlag WHERE source = 'b'", "NEEDS SYNC")
	a.exec("SYNC REPLICATE r FROM b")
	a.wait()
	pg.wantSame(my, "note")
}
