package e2e

import (
	"context"
	"fmt"
	"math/rand/v2"
	"os"
	"regexp"
	"strings"
	"testing"
	"time"

	"cdr.example/cdr/cli/sandbox/sandboxtest"
)

// fromEachEngine runs a test in a domain that begins with each engine, and has all three after it.
func fromEachEngine(t *testing.T, mysql string, test func(*testing.T, mixed)) {
	t.Parallel()
	for _, first := range engines {
		t.Run(first, func(t *testing.T) {
			t.Parallel()
			test(t, newMixed(t, first, onPostgres, mysql, onSQLite))
		})
	}
}

var (
	chinookTables = strings.Fields("Album Artist Customer Employee Genre Invoice InvoiceLine MediaType Playlist PlaylistTrack Track")
	innerCapital  = regexp.MustCompile(`([a-z])([A-Z])`)
	quotedName    = regexp.MustCompile(`"\w+"`)
)

// loadChinook loads the engine's own edition, and returns what spells its names.
func (d anyDatabase) loadChinook() (spell func(string) string) {
	d.t.Helper()
	switch d.engine {
	case onSQLite:
		sandboxtest.Must(d.t, os.WriteFile(strings.TrimPrefix(d.url, "sqlite:"), []byte(readSample(d.t, "chinook.sqlite")), 0o600))
		d.app.SetMaxIdleConns(0)
	case onMySQL:
		_, script, _ := strings.Cut(readSample(d.t, "chinook.mysql.sql"), "USE `Chinook`;")
		_, err := d.app.ExecContext(d.t.Context(), script)
		sandboxtest.Must(d.t, err)
	default:
		_, script, _ := strings.Cut(readSample(d.t, "chinook.postgres.sql"), `\c chinook;`)
		d.exec(script)
		return func(name string) string { return strings.ToLower(innerCapital.ReplaceAllString(name, "${1}_$2")) }
	}
	return func(name string) string { return name }
}

func TestChinookBetweenAllEngines(t *testing.T) {
	fromEachEngine(t, onThirdMySQL, func(t *testing.T, m mixed) {
		spell := m.dbs[0].loadChinook()
		var tables []string
		for _, name := range chinookTables {
			tables = append(tables, spell(name))
		}
		write := func(d anyDatabase, statements ...string) {
			for i := range statements {
				statements[i] = quotedName.ReplaceAllStringFunc(statements[i], spell)
			}
			sandboxtest.Must(t, d.transact(t.Context(), statements...))
			m.wait()
		}
		m.mariadb("CREATE GROUP g FOR TABLES 'public.*' ON " + m.members("PRIMARY", "") + " CREATE TABLES; START GROUP g; WAIT FOR REPLICATION TIMEOUT 90;")
		for i, d := range m.dbs {
			write(d,
				fmt.Sprintf(`INSERT INTO "Invoice" ("InvoiceId", "CustomerId", "InvoiceDate", "BillingCity", "Total") VALUES (%d, 1, '2027-01-02 03:04:05', 'São Paulo', 1.10)`, 1000+i),
				fmt.Sprintf(`INSERT INTO "InvoiceLine" VALUES (%d, %d, 1, 1.10, 1)`, 5000+i, 1000+i),
				fmt.Sprintf(`UPDATE "Track" SET "UnitPrice" = %d.25, "Composer" = NULL WHERE "AlbumId" < 30`, i),
				fmt.Sprintf(`UPDATE "PlaylistTrack" SET "PlaylistId" = 2 WHERE "PlaylistId" = 1 AND "TrackId" = %d`, 10+i),
				fmt.Sprintf(`DELETE FROM "InvoiceLine" WHERE "InvoiceId" < %d`, 10*(i+1)))
		}
		m.wantEqual("GROUP g", tables...)
		for _, s := range m.servers[1:] {
			m.wantEqual("GROUP g FROM " + s.Name)
		}
		m.wantNoSpools()
		m.dbs[2].want(m.dbs[2].quoted(`SELECT COUNT(*) FROM "`+spell("Invoice")+`"`), "416")
	})
}

// Each site makes the table in its own types.
var ringTables = map[string]string{
	onPostgres: "CREATE TABLE stock (id int PRIMARY KEY, name text, price numeric(8,2), seen timestamp(3), sold boolean, quantity int NOT NULL)",
	onMySQL:    "CREATE TABLE stock (id bigint PRIMARY KEY, name varchar(40), price decimal(10,4), seen datetime(6), sold tinyint(1), quantity int NOT NULL)",
	onSQLite:   "CREATE TABLE stock (id int PRIMARY KEY, name text, price decimal(8,2), seen datetime, sold boolean, quantity int NOT NULL) WITHOUT ROWID",
}

func newRing(t *testing.T, options string) mixed {
	m := newMixed(t, engines...)
	for _, d := range m.dbs {
		d.exec(ringTables[d.engine])
	}
	m.dbs[0].exec("INSERT INTO stock VALUES (0, 'counted', 1.5, NULL, true, 0)")
	m.exec("CREATE REPLICATE stock "+m.members("PRIMARY", ":public.stock")+" "+options, "START REPLICATE stock")
	m.wait()
	return m
}

func TestRingOfEnginesConverges(t *testing.T) {
	underConvergingRules(t, func(t *testing.T, rule string) {
		random, m := seeded(t), newRing(t, "CONFLICT "+rule)
		var stops []func()
		for _, d := range m.dbs {
			own := rand.New(rand.NewPCG(random.Uint64(), 0))
			stops = append(stops, repeat(t, 5*time.Millisecond, func(ctx context.Context) error {
				_ = d.transact(context.WithoutCancel(ctx), ringWrite(own, d.engine), ringWrite(own, d.engine)) // the key may be taken, or a deadlock lost
				return nil
			}))
		}
		for _, s := range m.servers {
			m.wait()
			crash(s)
		}
		m.wait()
		for _, stop := range stops {
			stop()
		}
		m.wantEqual("REPLICATE stock", "stock")
		m.wantNoSpools()
		m.want("SELECT COUNT(*) > 0 FROM syscdrris", "1")
	})
}

func ringWrite(random *rand.Rand, by string) string {
	id, n := random.IntN(8), random.IntN(60)
	return []string{
		fmt.Sprintf("INSERT INTO stock VALUES (%d, '%s', %d.25, '2027-01-02 03:04:%02[3]d.5', true, 0)", id, by, n),
		fmt.Sprintf("UPDATE stock SET name = '%s', price = %d.5, sold = NOT sold WHERE id = %d", by, n, id),
		fmt.Sprintf("UPDATE stock SET id = %d WHERE id = %d", n%8, id),
		fmt.Sprintf("DELETE FROM stock WHERE id = %d", id),
	}[random.IntN(4)]
}

func TestValuesThatDoNotFitAreKept(t *testing.T) {
	t.Parallel()
	m := newRing(t, "DELTA (quantity)")
	pg, my, lite := m.dbs[0], m.dbs[1], m.dbs[2]
	for i, d := range m.dbs {
		d.exec(fmt.Sprint("UPDATE stock SET quantity = quantity + ", 1<<i))
	}
	m.wantEqual("REPLICATE stock", "stock")
	pg.want("SELECT quantity FROM stock", "7")

	spooled := 0
	for _, c := range []struct {
		d         anyDatabase
		row, says string
		refusals  int
	}{
		{my, "(1, 'a', 1.005, NULL, 0, 0)", "price", 2},
		{my, "(2, 'a', 1, '2027-01-02 03:04:05.0001', 0, 0)", "seen", 1},
		{my, "(3, 'a', 1, NULL, 7, 0)", "sold", 1},
		{lite, "(4, 'a', 'dear', NULL, 0, 0)", "price", 2},
		{lite, "(5000000000, 'a', 1, NULL, 0, 0)", "id", 1},
		{pg, "(6, repeat('x', 40) || ' ', 1, NULL, true, 0)", "name", 1},
	} {
		c.d.exec("INSERT INTO stock VALUES " + c.row)
		spooled += c.refusals
		m.await("SELECT COUNT(*) FROM syscdrats", fmt.Sprint(spooled))
		wantParts(t, m.query("SELECT error FROM syscdrats"), "column "+c.says)
	}
	pg.want("SELECT id FROM stock ORDER BY id", "0\n6")
	my.await("SELECT id FROM stock ORDER BY id", "0\n1\n2\n3\n5000000000")

	m.exec("DISCARD TRANSACTION ALL")
	wantParts(t, m.query("CHECK REPLICATE stock FROM mysql"), "postgres|5|4|1|0")
	for _, d := range m.dbs {
		d.exec("DELETE FROM stock WHERE id > 0")
	}
	lite.exec("INSERT INTO stock VALUES (7, 'as JavaScript spells it', 0.1, '2027-01-02T03:04:05.120Z', 1, 0)")
	m.wantEqual("REPLICATE stock FROM sqlite", "stock")
	m.wantEqual("REPLICATE stock FROM postgres")
	m.want("SELECT COUNT(*) FROM syscdrats WHERE state = 'SPOOLED'", "0")
}

const createKinds = `CREATE TABLE kinds (
	id uuid PRIMARY KEY, b boolean DEFAULT true, s smallint, n numeric, d numeric(30,10), r real, f float8, c char(4), v varchar(9) NOT NULL DEFAULT 'it''s', t text, y bytea,
	day date, clock time, stamp timestamp, zoned timestamptz, span interval, doc jsonb, address inet, list int[], mood mood)`

func TestPostgresTypesGoEverywhereAndBack(t *testing.T) {
	t.Parallel()
	m := newMixed(t, engines...)
	pg := m.dbs[0]
	row := `INSERT INTO kinds VALUES (gen_random_uuid(), false, -32768, 1.10, 12345.0123456789, 0.1, 1e300, 'ab', 'é😀', E'a\\b''"\n', '\x00ff',
		'1066-10-14', '23:59:59.999999', '9999-12-31 23:59:59.5', '1901-01-01 12:00+01', '1 mon -2 days', '{"b": [1.50], "a": null}', '::1', '{1,NULL}', 'sad')`
	pg.exec("CREATE TYPE mood AS ENUM ('sad', 'glad')", createKinds, row, "CREATE TABLE odd (id int PRIMARY KEY, r int4range)")
	m.refuses("CREATE REPLICATE odd "+m.members("TARGET", ":public.odd")+" CREATE TABLES", 101, "int4range")
	m.exec("CREATE REPLICATE kinds "+m.members("PRIMARY", ":public.kinds")+" CREATE TABLES", "START REPLICATE kinds")
	m.wait()
	pg.exec(row, "INSERT INTO kinds (id) VALUES (gen_random_uuid())")
	m.wait()
	const show = "SELECT (b, s, n::float8, d, r, f, c, v, t, y, day, clock, stamp, zoned, span, doc, address, list, mood)::text FROM kinds ORDER BY id"
	before := pg.query(show)
	for _, d := range m.dbs[1:] {
		for _, statement := range []string{"UPDATE kinds SET s = s + 1", "UPDATE kinds SET s = s - 1"} {
			d.exec(statement)
			m.wait()
		}
		pg.want(show, before)
		d.exec("INSERT INTO kinds (id) VALUES ('a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11')")
		pg.await("SELECT b, v FROM kinds WHERE id = 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'", "true|it's")
		d.exec("DELETE FROM kinds WHERE id = 'a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11'")
		m.wait()
	}
	for _, s := range m.servers {
		m.wantEqual("REPLICATE kinds FROM " + s.Name)
	}
	m.wantNoSpools()
}

func TestFiltersAndRepairsAcrossEngines(t *testing.T) {
	fromEachEngine(t, onMySQL, func(t *testing.T, m mixed) {
		source := m.dbs[0]
		source.exec("CREATE TABLE item (code varchar(9) PRIMARY KEY, price decimal(6,2), seen date)", "CREATE TABLE entry (n int, price decimal(6,2))",
			"INSERT INTO item VALUES ('a', 1.10, '2027-01-02'), ('B', 2, '2027-01-03'), ('c', 3, '2020-01-01')", "INSERT INTO entry VALUES (1, 1.5), (1, 1.5), (2, NULL)")
		members := strings.Replace(m.members("TARGET", ":public.item"), "item'", `item' AS 'select * from item where seen > ''2026-12-31'''`, 1)
		m.exec("CREATE REPLICATE item "+members+" CREATE TABLES", "CREATE REPLICATE entry "+m.members("TARGET", ":public.entry")+" CREATE TABLES",
			"CREATE GROUP g (item, entry)", "START GROUP g")
		m.wait()
		source.exec("UPDATE item SET seen = '2027-02-02' WHERE code = 'c'", "UPDATE entry SET price = 2.25 WHERE n = 2")
		m.wantEqual("GROUP g", "item", "entry")
		for _, d := range m.dbs[1:] {
			d.exec("UPDATE item SET price = 9 WHERE code = 'a'", "DELETE FROM item WHERE code = 'B'", "INSERT INTO item VALUES ('d', 4, '2027-05-05')",
				"DELETE FROM entry WHERE n = 1", "INSERT INTO entry VALUES (3, 3)")
		}
		found := m.query("CHECK GROUP g REPAIR")
		for _, s := range m.servers[1:] {
			wantParts(t, found, "item|"+s.Name+"|3|1|1|1", "entry|"+s.Name+"|3|2|1|0")
		}
		m.wantEqual("GROUP g", "item", "entry")
	})
}

func TestWhatAnEngineCannotDoIsRefused(t *testing.T) {
	t.Parallel()
	m := newMixed(t, onSQLite, onMySQL)
	m.dbs[0].exec(createItem)
	define := "CREATE REPLICATE item " + m.members("TARGET", ":public.item") + " CREATE TABLES"
	m.refuses(define+" SCHEMA FOLLOW", 101, "SQLite")
	m.refuses(define+" CONFLICT PROCEDURE 'f'", 101)
	m.exec(define, "START REPLICATE item")
	m.refuses("ALTER REPLICATE item EXECUTE 'ALTER TABLE item ADD x int'", 101, "targets first")
	m.refuses("CREATE REPLICATE again PRIMARY 'shop@sqlite:main.item', TARGET 'shop@mysql:public.again' CREATE TABLES", 53, "main.item")
}

func TestMirrorAcrossEngines(t *testing.T) {
	t.Parallel()
	from := newAnyDatabase(t, onMySQL)
	from.exec(createItem, createEntry, "INSERT INTO item VALUES (1, 'one'), (2, NULL)", "INSERT INTO entry VALUES (1, 'twin'), (1, 'twin')")
	for _, engine := range []string{onSQLite, onPostgres, onMySQL} {
		to := newAnyDatabase(t, engine)
		p := mirrors{t: t, temporary: t.TempDir()}.startLine([]string{"mirror", from.url, to.url, "--once", "--tables", "item,entry"})
		sandboxtest.Must(t, p.Wait())
		from.wantSame(to, "item", "entry")
		from = to
	}
}

func TestKeysThatOnlyOneEngineTellsApartAreSpooled(t *testing.T) {
	t.Parallel()
	m := newMixed(t, onPostgres, onMySQL)
	pg, my := m.dbs[0], m.dbs[1]
	for _, d := range m.dbs {
		d.exec("CREATE TABLE word (spelling varchar(9) PRIMARY KEY, n int)")
	}
	m.exec("CREATE REPLICATE word "+m.members("PRIMARY", ":public.word"), "START REPLICATE word")
	m.wait()
	m.servers[1].stop()
	pg.exec("INSERT INTO word VALUES ('same', 1)", "INSERT INTO word VALUES ('polish', 1)")
	// MySQL's log has whole seconds.
	my.await(fmt.Sprint("SELECT UNIX_TIMESTAMP() > ", time.Now().Unix()), "1")
	my.exec("INSERT INTO word VALUES ('same', 2), ('Polish', 2)")
	m.servers[1].start()
	m.await("SELECT COUNT(*) FROM syscdrats WHERE error LIKE '%letter case%'", "1")

	pg.exec("UPDATE word SET spelling = 'shine' WHERE spelling = 'polish'")
	m.exec("DISCARD TRANSACTION ALL")
	m.wantEqual("REPLICATE word", "word")
	my.want("SELECT * FROM word ORDER BY 1", "Polish|2\nsame|2\nshine|1")
}
