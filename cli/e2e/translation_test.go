package e2e

import (
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
)

// van is a server of a domain in which devices take orders under their own ids.
type van struct {
	server
	db anyDatabase
}

func ordersSchema(engine, day, check string) []string {
	id := map[string]string{onPostgres: "serial", onMySQL: "int AUTO_INCREMENT", onSQLite: "INTEGER"}[engine]
	return []string{
		fmt.Sprintf("CREATE TABLE orders (id %s PRIMARY KEY, store int NOT NULL, note varchar(20) %s, day %s)", id, check, day),
		fmt.Sprintf("CREATE TABLE parts (id %s PRIMARY KEY, order_id int, store int NOT NULL, item varchar(20), FOREIGN KEY (order_id) REFERENCES orders (id))", id),
	}
}

func newOffice(t *testing.T, engine string) van {
	db := newAnyDatabase(t, engine)
	db.exec(ordersSchema(engine, "date", "CHECK (note <> 'bad')")...)
	db.exec("INSERT INTO orders (store, note, day) VALUES (1, 'first', '2024-01-02'), (2, 'other', NULL)", "INSERT INTO parts (order_id, store, item) VALUES (1, 1, 'nut')")
	if engine == onPostgres {
		db.exec("ALTER SEQUENCE orders_id_seq RESTART 100")
	}
	hq := van{found(t, db.serving("hq")), db}
	hq.exec("CREATE GROUP g FOR TABLES '*.*' ON 'shop@hq', 'shop@tag:van' TRANSLATE KEYS",
		"ALTER GROUP g SLICE 'orders' WHERE 'store = :store'", "ALTER GROUP g SLICE 'parts' WHERE 'store = :store'", "START GROUP g")
	return hq
}

func (hq van) addVan(engine, day string, store int, mask string) van {
	db := newAnyDatabase(hq.t, engine)
	db.exec(ordersSchema(engine, day, "")...)
	config := db.serving(fmt.Sprint("van", store))
	config.Clauses = fmt.Sprintf("LEAF PARENT hq TAG van SET store = %d DATES '%s'", store, mask)
	return van{hq.admit(config), db}
}

// orders lists a store's orders and their parts, without their ids.
func (v van) orders(store int) string {
	return v.db.query(fmt.Sprintf("SELECT note, item FROM orders o LEFT JOIN parts p ON p.order_id = o.id WHERE o.store = %d ORDER BY 1, 2", store))
}

// wantAlike compares a van with its office independently, and then by a CHECK.
func (hq van) wantAlike(v van, store int) {
	hq.t.Helper()
	hq.wait()
	if ours, theirs := hq.orders(store), v.orders(store); ours != theirs {
		hq.t.Fatalf("the office has\n%s\nand %s has\n%s", ours, v.Name, theirs)
	}
	v.db.want(fmt.Sprint("SELECT count(*) FROM orders WHERE store <> ", store), "0")
	for line := range strings.Lines(hq.query("CHECK GROUP g")) {
		if !strings.HasSuffix(strings.TrimSpace(line), "|0|0|0") {
			hq.t.Fatalf("CHECK finds differences: %s\n%s", line, hq.query("SELECT * FROM syscdrdiff"))
		}
	}
}

func TestDevicesTakeOrders(t *testing.T) {
	t.Parallel()
	hq := newOffice(t, onPostgres)
	one, two, three := hq.addVan(onSQLite, "date", 1, "dmy"), hq.addVan(onPostgres, "text", 2, "MON DD, YYYY"), hq.addVan(onSQLite, "text", 3, "mdy")
	hq.wait()
	wantParts(t, hq.query("SHOW CREATE DOMAIN"), "TRANSLATE KEYS", "DATES 'dmy'")
	hq.refuses("ALTER GROUP g ADD TARGET 'shop@tag:kiosk' TRANSLATE KEYS", 68)
	hq.refuses("SYNC GROUP g FROM hq EXTRA MERGE", 101, "TRANSLATE KEYS")
	one.db.want("SELECT id, day || '' FROM orders", "1|02/01/2024")

	// The third van's bad entry holds up only itself.
	three.db.exec("INSERT INTO orders VALUES (1, 3, 'bad', NULL)", "INSERT INTO parts VALUES (1, 1, 3, 'pin')")
	held := hq.heldEntry("van3")
	hq.await("SELECT tabname, data, state FROM syscdriqueue ORDER BY id",
		`orders|{"id":1,"day":null,"note":"bad","store":3}|HELD`+"\n"+`parts|{"id":1,"item":"pin","order_id":1,"store":3}|WAITING`)

	// The first makes orders 2 and 3 while it is away. At the office 2 is another store's, and 3 is on its way to it.
	one.exec("ALTER SERVER hq DISCONNECT")
	one.db.exec("INSERT INTO orders VALUES (2, 1, 'away', '03/04/2024')", "INSERT INTO parts VALUES (2, 2, 1, 'bolt'), (3, 2, 1, 'screw'), (4, 1, 1, 'washer')")
	one.kill()
	one.db.exec("INSERT INTO orders VALUES (3, 1, 'crossing', NULL)")
	hq.db.exec("INSERT INTO orders VALUES (3, 1, 'phoned', '2024-12-31')", "INSERT INTO parts VALUES (50, 3, 1, 'hook')")
	one.start()
	one.exec("ALTER SERVER hq CONNECT")
	hq.exec("WAIT FOR REPLICATION ON van1")
	hq.db.await("SELECT count(*) FROM orders", "5")
	hq.exec("WAIT FOR REPLICATION ON van1, van2")
	if got, want := hq.orders(1), "away|bolt\naway|screw\ncrossing|NULL\nfirst|nut\nfirst|washer\nphoned|hook"; got != want || one.orders(1) != want {
		t.Fatalf("the office has\n%s\nand the van\n%s", got, one.orders(1))
	}
	away := hq.db.query("SELECT id FROM orders WHERE note = 'away' AND day = '2024-04-03' AND id > 3")
	hq.want("SELECT realid FROM syscdridmap WHERE mid = 'van1' AND tabname = 'orders' AND localid = 2", away)
	one.db.want("SELECT id, note FROM orders ORDER BY id", "-3|phoned\n1|first\n2|away\n3|crossing")
	two.db.want("SELECT id, note FROM orders", "2|other")
	two.db.want("SELECT nextval('orders_id_seq')", "3")

	hq.exec("ALTER ENTRY " + held + ` DATA '{"id": 1, "note": "good", "day": "02/29/2024"}'`)
	hq.wantAlike(three, 3)
	three.db.want("SELECT o.id, note, day, item FROM orders o JOIN parts ON order_id = o.id", "1|good|02/29/2024|pin")

	// Each end goes on under its own ids, also through a copy and a repair.
	hq.db.exec("UPDATE orders SET note = 'packed' WHERE id = "+away, "INSERT INTO parts (order_id, store, item) VALUES ("+away+", 1, 'box')", "UPDATE orders SET day = '2025-03-01' WHERE id = 2")
	one.db.exec("UPDATE orders SET note = 'confirmed' WHERE id = -3")
	hq.wait()
	hq.exec("START GROUP g ON van1 WITH SYNC FROM hq")
	hq.wantAlike(one, 1)
	hq.db.want("SELECT note FROM orders WHERE id = 3", "confirmed")
	one.db.want("SELECT id, note FROM orders ORDER BY id", "-3|confirmed\n1|first\n2|packed\n3|crossing")
	two.db.want("SELECT day FROM orders", "Mar 01, 2025")
	hq.exec("ALTER SERVER van2 DATES 'YYYYMMDD'")
	hq.wait()
	two.db.want("SELECT day FROM orders", "20250301")

	// An id that is used again is another row's, and the old row stays deleted.
	one.stop()
	hq.db.exec("UPDATE orders SET note = 'late' WHERE note = 'crossing'")
	tick()
	one.db.exec("DELETE FROM orders WHERE id = 3")
	one.db.exec("INSERT INTO orders VALUES (3, 1, 'again', NULL)")
	one.start()
	hq.wantAlike(one, 1)
	hq.want("SELECT COUNT(DISTINCT realid) FROM syscdridmap WHERE mid = 'van1' AND tabname = 'orders' AND localid = 3", "2")
	one.db.want("SELECT id, note FROM orders WHERE id NOT IN (1, 2) ORDER BY id", "-3|confirmed\n3|again")

	// A part of an order that the van lacks does not come to belong to the one that it makes under that id.
	hq.db.exec("INSERT INTO orders VALUES (4, 2, 'elsewhere', NULL)", "INSERT INTO parts VALUES (60, 4, 1, 'lent')")
	hq.wait()
	one.stop()
	one.db.exec("INSERT INTO orders VALUES (4, 1, 'fourth', NULL)", "INSERT INTO parts VALUES (61, 4, 1, 'own')", "UPDATE parts SET item = item || '!' WHERE order_id = 4")
	one.start()
	hq.wantAlike(one, 1)
	hq.db.want("SELECT note, item FROM orders o JOIN parts ON order_id = o.id WHERE item LIKE '%!' ORDER BY 1", "elsewhere|lent!\nfourth|own!")
	one.db.want("SELECT order_id FROM parts WHERE id = 60", "-4")

	// The van keeps its ids while it takes no part.
	hq.exec("ALTER SERVER van1 DROP TAG van")
	one.db.await("SELECT count(*) FROM sqlite_schema WHERE name LIKE 'cdr%'", "0")
	hq.exec("ALTER SERVER van1 TAG van")
	hq.wait()
	one.db.exec("UPDATE parts SET item = 'rivet' WHERE id = 2")
	hq.wantAlike(one, 1)

	// What is given up at the office goes from the van.
	three.db.exec("INSERT INTO orders VALUES (2, 3, 'iso', '2024-01-02')", "INSERT INTO parts VALUES (2, 2, 3, 'orphan')", "INSERT INTO orders VALUES (3, 1, 'not its own', NULL)")
	for _, refusal := range []string{"DATES 'mdy'", "discarded", "slice"} {
		held := hq.heldEntry("van3")
		wantParts(t, hq.query("SELECT error FROM syscdriqueue WHERE id = "+held), refusal)
		hq.exec("DISCARD ENTRY " + held)
	}
	hq.wantAlike(three, 3)
	three.db.want("SELECT (SELECT count(*) FROM orders), count(*) FROM parts", "1|1")
}

// A mask needs no device, and covers keys and timestamps.
func TestMaskedPrimary(t *testing.T) {
	t.Parallel()
	hq := foundSite(t, "hq", "CREATE TABLE log (day date PRIMARY KEY, at timestamp(3), tags int[])", "INSERT INTO log SELECT '2000-01-01'::date + n, NULL, '{1}' FROM generate_series(0, 4999) n")
	shop := hq.admitSite("shop", "SEND DATES 'dmy' RECEIVE DATES 'DD.MM.YYYY'", "CREATE TABLE log (day text PRIMARY KEY, at varchar(30), tags int[])")
	hq.startReplicate("log", "PRIMARY hq", "PRIMARY shop")
	hq.wait()
	shop.db.exec("UPDATE log SET at = '2/3/2001 04:05:06.789' WHERE day = '03.01.2000'")
	hq.db.exec("UPDATE log SET at = '2001-03-02 04:05:06' WHERE day = '2000-01-04'")
	hq.wait()
	hq.db.want("SELECT day::text, at::text FROM log WHERE at IS NOT NULL ORDER BY 1", "2000-01-03|2001-03-02 04:05:06.789\n2000-01-04|2001-03-02 04:05:06")
	shop.db.want("SELECT at FROM log WHERE day = '04.01.2000'", "02.03.2001 04:05:06")
	hq.want("CHECK REPLICATE log", "log|shop|5000|0|0|0")

	hq.db.superuser.exec("SELECT cdr.without_replication(); DELETE FROM log WHERE day = '2000-01-03'")
	hq.want("SYNC REPLICATE log FROM shop", "log|hq|5000|1|0|0")
	shop.db.superuser.exec("SELECT cdr.without_replication(); UPDATE log SET at = 'soon' WHERE day = '05.01.2000'; INSERT INTO log VALUES ('01.01.1999')")
	hq.refuses("SYNC REPLICATE log FROM shop", 114, "column at")
	hq.want("SYNC REPLICATE log FROM hq", "log|shop|5000|0|1|1")
	hq.want("SELECT kind, rowkey FROM syscdrdiff WHERE servername = 'shop' ORDER BY 1", `DIFFERENT|{"day":"2000-01-05"}`+"\n"+`EXTRA|{"day":"1999-01-01"}`)
	hq.want("CHECK REPLICATE log FROM shop", "log|hq|5000|0|0|0")
}

// Both ends insert at once, so that real ids meet local ones at every stage, and either server dies meanwhile.
func TestTranslatedKeysCross(t *testing.T) {
	t.Parallel()
	for office, device := range map[string]string{onPostgres: onSQLite, onMySQL: onSQLite, onSQLite: onMySQL} {
		t.Run(office, func(t *testing.T) {
			t.Parallel()
			hq := newOffice(t, office)
			v := hq.addVan(device, "text", 1, "ymd")
			hq.wait()
			const orders = 60
			var writing sync.WaitGroup
			for _, end := range []van{hq, v} {
				writing.Go(func() {
					for made := 0; made < orders && t.Context().Err() == nil; {
						note := fmt.Sprint(end.Name, "-", made)
						order := fmt.Sprintf("INSERT INTO orders (store, note) VALUES (1, '%s')", note)
						if rand.IntN(2) == 0 {
							order = fmt.Sprintf("INSERT INTO orders VALUES (%d, 1, '%s', NULL)", 3+rand.IntN(4*orders), note)
						}
						if end.db.transact(t.Context(), order, "INSERT INTO parts (order_id, store, item) SELECT id, store, note FROM orders WHERE note = '"+note+"'") == nil {
							made++
						}
						if made == orders/2 && end.Running() {
							end.kill()
						} else if !end.Running() && made > orders/2 {
							end.start()
						}
					}
				})
			}
			writing.Wait()
			hq.wantAlike(v, 1)
			hq.wantNoSpools()
			hq.db.want("SELECT count(DISTINCT note), count(*) FROM orders o JOIN parts ON order_id = o.id AND item = note", fmt.Sprint(2*orders, "|", 2*orders))
			hq.db.want("SELECT count(*) FROM orders", fmt.Sprint(2*orders+2))
		})
	}
}
