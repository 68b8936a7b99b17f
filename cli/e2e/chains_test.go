package e2e

import (
	"strings"
	"testing"
)

// linking defines a replicate of a table. Each member is a mode, a server and perhaps a condition.
func linking(name, table string, members ...string) string {
	definition, comma := "CREATE REPLICATE "+name, ""
	for _, member := range members {
		mode, server, _ := strings.Cut(member, " ")
		server, where, _ := strings.Cut(server, " ")
		definition, comma = definition+comma+" "+selecting(mode, server, table, "*", where), ","
	}
	return definition
}

func (m mesh) link(name, table string, members ...string) {
	m.t.Helper()
	m.east.exec(linking(name, table, members...), "START REPLICATE "+name)
}

// wantAtRest fails if a change is still going round, which would keep rewriting its row.
func (m mesh) wantAtRest(table string) {
	m.t.Helper()
	writes := func() (all string) {
		for _, s := range m.sites {
			all += s.db.query("SELECT md5(string_agg(xmin::text || ctid::text, '' ORDER BY ctid)) FROM " + table)
		}
		return all
	}
	before := writes()
	if m.east.wait(); writes() != before {
		m.t.Errorf("rows of %s are still being rewritten", table)
	}
}

// Each table goes east, west, north in its own way.
func TestChainsPassOnCopiesAndTruncations(t *testing.T) {
	t.Parallel()
	tables := []string{"plain", "into_shared", "from_shared"}
	m := newMesh(t, 3, forTables("CREATE TABLE {table} (id int PRIMARY KEY, name text)", tables...))
	m.east.db.exec(forTables(insert("{table}", 1, 3000), tables...))

	// The second hops start first, so the first copies must flow on.
	m.link("plain2", "plain", "PRIMARY west", "TARGET north")
	m.link("into2", "into_shared", "PRIMARY west", "PRIMARY north")
	m.link("from2", "from_shared", "PRIMARY west", "TARGET north")
	m.link("plain1", "plain", "PRIMARY east", "TARGET west")
	m.link("into1", "into_shared", "PRIMARY east id >= 0", "TARGET west")
	m.link("from1", "from_shared", "PRIMARY east", "PRIMARY west")
	m.east.exec("WAIT FOR REPLICATION ON north")
	m.wantSame()

	m.east.refuses(linking("ring", "plain", "PRIMARY north", "TARGET east"), 101, "ring", "PRIMARY in one replicate")
	m.east.refuses(linking("back", "plain", "PRIMARY west", "TARGET east"), 101, "both ways")
	m.east.refuses(linking("twice", "into_shared", "PRIMARY north", "TARGET west"), 101, "only one table in common")

	// West drifts, and north with it. A sync of the first hop mends both.
	m.west.db.exec(forTables("UPDATE {table} SET name = 'stray' WHERE id = 7; DELETE FROM {table} WHERE id = 8; INSERT INTO {table} VALUES (0)", tables[:2]...))
	m.north.db.exec("INSERT INTO into_shared VALUES (-1, 'north')")
	m.east.wait()
	m.west.db.wantSame(m.north.db)
	m.east.db.want("SELECT count(*) FROM into_shared WHERE id < 1", "0")
	stop := m.east.db.keepWriting(forTables("UPDATE {table} SET name = name || '.' WHERE id % 500 = 0", tables...))
	for _, first := range []string{"plain1", "into1", "from1"} {
		m.east.exec("SYNC REPLICATE " + first + " FROM east")
	}
	m.east.wait()
	stop()
	m.east.wait()
	m.west.db.want("SELECT name FROM into_shared WHERE id < 1", "north")
	m.north.db.exec("DELETE FROM into_shared WHERE id = -1")
	m.wantEqual()

	m.east.db.exec(forTables(insert("{table}", 4001, 4002)+"; TRUNCATE {table};"+insert("{table}", 1, 5), tables[:2]...))
	m.wantEqual()
	m.north.db.want("SELECT (SELECT count(*) FROM plain), (SELECT count(*) FROM into_shared)", "5|5")
	m.east.want("SELECT errorstmnt FROM syscdrerror WHERE errornum = 115", "")
}

func TestW4NothingEchoesInAChain(t *testing.T) {
	t.Parallel()
	m := newMesh(t, 3, createContested, "CREATE TABLE entry (id int PRIMARY KEY, name text)", "CREATE SEQUENCE arrivals")

	// Two shared replicates meet at west.
	m.link("near", "item", "PRIMARY east", "PRIMARY west")
	m.link("far", "item", "PRIMARY west", "PRIMARY north")
	// West is the hub of one-way replicates. Each row must arrive once at each site.
	m.link("from_east", "entry", "PRIMARY east id < 10", "TARGET west")
	m.link("from_north", "entry", "PRIMARY north id >= 20", "TARGET west")
	m.link("from_west", "entry", "PRIMARY west", "TARGET east", "TARGET north")
	m.east.wait()

	for _, s := range m.sites {
		s.db.onInsert("entry", "true", "PERFORM nextval('arrivals')")
	}
	for i, s := range m.sites {
		s.db.exec(insert("entry", 10*i, 10*i+9))
	}
	m.wantEqual()
	for _, s := range m.sites {
		s.db.want("SELECT last_value FROM arrivals", "30")
	}

	stop := m.fight(seeded(t))
	crash(m.west.server)
	m.north.db.exec("DELETE FROM entry WHERE id = 26")
	m.awaitLinks()
	m.east.wait()
	stop()
	m.wantEqual()
	m.east.db.want("SELECT count(*) FROM entry", "29")
	m.wantAtRest("item")
}
