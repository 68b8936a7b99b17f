package e2e

import "testing"

const (
	serverNames = "SELECT servername FROM syscdrserver ORDER BY servername"
	members     = "SELECT replname, servername FROM syscdrpart ORDER BY replname, servername"
)

// The steps share one domain, because six servers are slow to start.
func TestTree(t *testing.T) {
	t.Parallel()
	w := newTree(t, createItem, forTables("CREATE TABLE {table} (LIKE item INCLUDING ALL)", "shared", "secret", "late"))
	w.checkShape()
	w.replicateDown()
	w.checkLeafCatalog()
	w.checkRefusals()
	w.shareWithLeaf()
	w.killForwarder()
	w.suspendFrom()
	w.changeWhileAway()
	w.dropWhileAway()
}

func (w tree) checkShape() {
	w.japan.await("SELECT servername, connstate, ishub, isleaf, rootserverid, forwardnodeid FROM syscdrserver WHERE forwardnodeid IS NOT NULL ORDER BY servid",
		"boston|C|Y|N|1|1\ndenver|C|N|N|1|1\nmiami|C|N|Y|1|4")
	w.miami.want(serverNames, "boston\nmiami\nusa")
}

func (w tree) replicateDown() {
	w.japan.db.exec(insert("item", 1, 100))
	w.denver.startReplicate("item", "PRIMARY japan", "TARGET miami", "TARGET denver", "TARGET usa")
	w.denver.startReplicate("secret", "PRIMARY japan", "TARGET denver")
	w.japan.db.exec("INSERT INTO secret VALUES (1, 'for denver alone'); INSERT INTO item VALUES (101, 'for all to see')")
	w.boston.wait()
	w.wantItems()
	w.japan.db.wantSame(w.denver.db, "secret")
	if !w.boston.stores("for all to see") || w.boston.stores("for denver alone") {
		w.usa.t.Error("boston should have been sent the rows of item, and only those")
	}
}

func (w tree) wantItems() {
	w.usa.t.Helper()
	for _, s := range []site{w.miami, w.denver, w.usa} {
		w.japan.db.wantSame(s.db, "item")
	}
	w.usa.wantNoSpools()
}

func (w tree) checkLeafCatalog() {
	w.miami.want(serverNames, "boston\njapan\nmiami\nusa")
	w.miami.want(members, "item|japan\nitem|miami")
	w.miami.await("SELECT source, target, state FROM syscdrlag", "japan|miami|OK")
	w.japan.db.exec(insert("item", 102, 110))
	w.miami.wait()
	w.japan.db.wantSame(w.miami.db, "item")
}

func (w tree) checkRefusals() {
	w.usa.refuses("CREATE SERVER x LEAF", 84)
	w.usa.refuses("CREATE SERVER x NONROOT PARENT miami", 86, "boston")
	w.usa.refuses("CREATE SERVER x LEAF PARENT nobody", 37)
	w.usa.refuses("CREATE SERVER miami LEAF PARENT usa", 52)
	w.usa.refuses("CREATE SERVER x ID 60", 65, "miami")
	w.usa.refuses("ALTER SERVER miami IDLE TIMEOUT -1", 13)
	w.usa.refuses("DROP SERVER boston FORCE", 72, "miami")
	w.usa.refuses("ALTER SERVER boston CONNECT", 9)
	w.usa.refuses("ALTER SERVER usa DISCONNECT", 70)
	w.usa.refuses("ALTER SERVER miami DISCONNECT", 91, "through boston")
	w.denver.refuses("CREATE SERVER x", 102, "usa")
	for _, statement := range []string{
		"CREATE SERVER x LEAF PARENT boston", "ALTER SERVER miami IDLE TIMEOUT 1", "SUSPEND SERVER miami", "DROP SERVER denver",
		"STOP REPLICATE item", "DROP REPLICATE secret", "RETRY TRANSACTION 1",
	} {
		w.miami.refuses(statement, 75, "parent")
	}
}

// shareWithLeaf runs update-anywhere along a chain whose middle takes part, and forwards too.
func (w tree) shareWithLeaf() {
	w.miami.db.exec(insert("shared", 1, 50))
	w.italy.startReplicate("shared", "PRIMARY miami", "PRIMARY italy", "PRIMARY usa")
	w.italy.wait()
	for _, s := range []site{w.miami, w.italy, w.usa} {
		s.db.exec("UPDATE shared SET name = '" + s.Name + "' WHERE id % 2 = 0")
	}
	w.miami.db.exec(oneByOne(51, 60, "INSERT INTO shared VALUES (n, 'south')"))
	w.italy.db.exec("DELETE FROM shared WHERE id = 1")
	w.italy.wait()
	w.miami.db.wantSame(w.italy.db, "shared")
	w.miami.db.wantSame(w.usa.db, "shared")

	const applied = "SELECT srvname, txprocssd FROM syscdrtx ORDER BY srvname"
	before := w.miami.query(applied) + w.italy.query(applied)
	w.italy.wait()
	w.italy.wait()
	if after := w.miami.query(applied) + w.italy.query(applied); after != before {
		w.usa.t.Errorf("changes echo: applied\n%s\nand then\n%s", before, after)
	}
}

func (w tree) killForwarder() {
	stop := w.japan.db.keepWriting("UPDATE item SET name = " + noise(500) + " WHERE id <= 20")
	received := w.miami.db.query("SELECT name FROM item WHERE id = 1")
	w.miami.db.await("SELECT count(*) FROM item WHERE id = 1 AND name <> '"+received+"'", "1")
	w.boston.kill()
	w.miami.db.exec(insert("shared", 100, 110))
	w.italy.await(laneColumns("state, queued_bytes > 0", "japan", "miami"), "UNREACHABLE|1")
	wantParts(w.usa.t, w.italy.query(serverColumns("connstate, reason", "miami")), "D|", "between usa and boston")
	w.italy.exec("WAIT FOR REPLICATION OF REPLICATE secret")
	w.boston.start()
	w.italy.awaitLink(w.miami.server, "C")
	crash(w.boston)
	stop()
	w.italy.wait()
	w.wantItems()
	w.miami.db.wantSame(w.italy.db, "shared")
}

// suspendFrom holds back a server that also forwards, which must not delay those behind it.
func (w tree) suspendFrom() {
	w.italy.exec("SUSPEND SERVER usa FROM japan")
	w.italy.refuses("SUSPEND SERVER usa FROM japan", 91, "already suspended")
	w.italy.refuses("RESUME SERVER usa FROM italy", 91, "not suspended")
	w.japan.db.exec(insert("item", 200, 200))
	w.italy.db.exec(insert("shared", 200, 200))
	w.italy.exec("WAIT FOR REPLICATION ON miami, denver", "WAIT FOR REPLICATION OF REPLICATE shared")
	w.usa.db.want("SELECT (SELECT count(*) FROM item WHERE id = 200), count(*) FROM shared WHERE id = 200", "0|1")
	w.italy.want(laneColumns("state, queued_txns, fix", "japan", "usa"), "SUSPENDED|1|run RESUME SERVER usa FROM japan")

	w.italy.exec("RESUME SERVER usa", "SUSPEND SERVER miami FROM boston")
	w.japan.db.exec(insert("item", 201, 201))
	w.italy.exec("WAIT FOR REPLICATION OF REPLICATE item ON usa, denver")
	w.miami.db.want("SELECT max(id) FROM item", "200")
	w.italy.refuses("DROP REPLICATE item", 30, "suspended")
	w.italy.exec("RESUME SERVER miami FROM boston")
	w.italy.wait()
	w.wantItems()
}

// changeWhileAway changes the catalog, and the leaf's part of it, without a root and the leaf.
func (w tree) changeWhileAway() {
	w.italy.stop()
	w.miami.stop()
	w.usa.exec("DROP REPLICATE shared FORCE", "ALTER REPLICATE item DROP 'shop@miami:public.item'", "ALTER SERVER denver IDLE TIMEOUT 30")
	w.italy.db.exec(insert("late", 1, 10))
	w.usa.startReplicate("late", "PRIMARY italy", "TARGET miami")
	w.boston.await("SELECT DISTINCT errorserv FROM syscdrerror WHERE errorserv = 'boston'", "boston")
	w.miami.start()
	w.miami.await(members, "late|italy\nlate|miami")
	w.miami.want(serverNames, "boston\nitaly\nmiami\nusa")
	w.miami.db.await("SELECT count(*)"+ourSlot, "0")
	w.miami.want("SELECT errorstmnt FROM syscdrerror WHERE errorserv <> 'miami'", "")
	w.italy.start()
	w.italy.await(serverColumns("idletimeout", "denver"), "30")
	w.italy.wait()
	w.italy.db.wantSame(w.miami.db, "late")
}

func (w tree) dropWhileAway() {
	w.miami.stop()
	w.denver.stop()
	w.japan.exec("DROP SERVER miami FORCE", "DROP SERVER denver FORCE")
	for _, s := range []site{w.miami, w.denver} {
		s.Join = ""
		s.start()
		s.await(serverNames, "")
		s.db.await(tracesOfCDR, "")
	}
	w.japan.exec("DROP SERVER boston")
	w.boston.want(serverNames, "")
	w.japan.db.exec(insert("item", 300, 310))
	w.usa.wait()
	w.japan.db.wantSame(w.usa.db, "item")
}
