package e2e

import (
	"testing"

	"cdr.example/cdr/cli/sandbox"
	"cdr.example/cdr/cli/sandbox/sandboxtest"
)

// wantNothingMade checks that a refused definition has left no trace.
func (p pair) wantNothingMade() {
	p.t.Helper()
	for _, s := range []server{p.east, p.west} {
		s.want("SELECT replname FROM syscdrrepl UNION ALL SELECT grpname FROM syscdrgrp", "")
	}
	p.source.want(tracesOfCDR, "")
	p.target.want(tracesOfCDR, "")
}

func between(primary, target string) string {
	return "CREATE REPLICATE r PRIMARY '" + primary + "', TARGET '" + target + "'"
}

func TestBadDefinitions(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.both(createItem, "CREATE VIEW a_view AS TABLE item", "CREATE MATERIALIZED VIEW a_snapshot AS TABLE item",
		"CREATE UNLOGGED TABLE scratch (id int PRIMARY KEY, name text)", keyed(salesByHash))
	p.source.exec(insert("item", 1, 10))
	p.target.exec(`
		CREATE SCHEMA bad;
		CREATE TABLE bad.nameless (id int PRIMARY KEY);
		CREATE TABLE bad.small_id (id smallint PRIMARY KEY, name text);
		CREATE TABLE bad.short_name (id int PRIMARY KEY, name varchar(5));
		CREATE TABLE bad.number_name (id int PRIMARY KEY, name int);
		CREATE TABLE bad.demanding (id int PRIMARY KEY, name text, colour text NOT NULL);
		CREATE TABLE bad.keyless (id int, name text);
		CREATE TABLE bad.other_key (id int, name text PRIMARY KEY)`)
	const primary, target = "shop@east:public.item", "shop@west:public.item"
	from := func(table string) string { return between("shop@east:"+table, target) }
	into := func(table string) string { return between(primary, "shop@west:"+table) }

	for _, c := range []struct {
		statement string
		code      int
		names     string
	}{
		{from("public.absent"), 29, "absent"},
		{from("public.Item"), 29, "Item"},
		{into("public.absent"), 29, "CREATE TABLES"},
		{"CREATE GROUP g FOR TABLES 'public.absent*' ON PRIMARY 'shop@east', TARGET 'shop@west'", 29, "absent"},
		{from("absent.item"), 19, "absent"},
		{into("absent.item"), 19, "absent"},
		{between("absent@east:public.item", target), 6, "absent"},
		{between(primary, "absent@west:public.item"), 6, "absent"},
		{between(primary, "shop@absent:public.item"), 37, "absent"},
		{into("bad.nameless"), 3, "column name"},
		{into("bad.small_id"), 113, "column id"},
		{into("bad.short_name"), 113, "column name"},
		{into("bad.number_name"), 113, "column name"},
		{into("bad.demanding"), 113, "colour"},
		{into("bad.keyless"), 18, "keyless"},
		{into("bad.other_key"), 18, "other_key"},
		{from("public.scratch"), 101, "SET LOGGED"},
		{into("public.scratch"), 101, "SET LOGGED"},
		{from("public.a_view"), 101, "a_view"},
		{into("public.a_view"), 101, "a_view"},
		{from("public.a_snapshot"), 101, "a_snapshot"},
		{from("public.sale_0"), 101, "partition"},
		{between(primary, primary), 20, "shop@east"},
		{between(primary, "item"), 45, "db@server:schema.table"},
		{"CREATE REPLICATE r PRIMARY '" + primary + "'", 17, "at least two"},
		{"CREATE REPLICATE r TARGET '" + primary + "', TARGET '" + target + "'", 68, "PRIMARY"},
		{between(primary, target) + " ON ERROR PANIC", 110, "SPOOL or HALT"},
	} {
		p.east.refuses(c.statement, c.code, c.names)
		p.west.refuses(c.statement, c.code, c.names)
		p.wantNothingMade()
	}

	p.east.exec(between(primary, target), "START REPLICATE r")
	p.east.refuses(between(primary, target), 28)
	p.east.refuses(createReplicate("item"), 101, "only one")
	p.east.wait()
	p.source.wantSame(p.target, "item")
	p.east.wantNoSpools()
}

func TestRefusedGroupCreatesNoTables(t *testing.T) {
	t.Parallel()
	p, third := newPair(t), newDatabase(t, targets)
	p.east.admit(serving("north", third))
	p.source.exec(createEntry, createItem, insert("item", 1, 10), "CREATE TYPE mood AS ENUM ('sad'); CREATE TABLE feeling (m mood)")
	third.exec("CREATE TABLE item (id int PRIMARY KEY)")
	const create = createGroup + ", TARGET 'shop@north' CREATE TABLES"
	const made = "SELECT typname FROM pg_type WHERE typnamespace = 'public'::regnamespace AND typelem = 0"

	// Only the last table of the last target is at fault.
	p.east.refuses(create, 3, "item")
	p.wantNothingMade()
	p.target.want(made, "")
	third.want(made, "item")
	third.want(tracesOfCDR, "")

	third.exec("ALTER TABLE item ADD name text")
	p.east.exec(create, "START GROUP g")
	p.wantEqual()
	p.source.wantSame(third)
}

func TestPrimaryNeedsALogicalLog(t *testing.T) {
	t.Parallel()
	replica := sandbox.Setting("wal_level", "replica")
	p := connect(t, ownDatabase(t, replica), ownDatabase(t, replica))
	p.both(createItem)
	p.source.exec(insert("item", 1, 10))
	p.west.refuses(createGroup, 7, "wal_level = logical", "restart")
	p.wantNothingMade()

	// A target does not need one.
	p.source.stop()
	sandboxtest.Must(t, p.source.Cluster.Start(t.Context(), sandbox.Setting("wal_level", "logical")))
	p.replicate()
	p.wantEqual()
}

func TestAllMissingPrivilegesAreNamed(t *testing.T) {
	t.Parallel()
	// A grant on a parameter would collide with those of other tests in its cluster.
	p := connect(t, newDatabase(t, sources), ownDatabase(t))
	p.both(createItem)
	p.source.exec(insert("item", 1, 10))
	revoke := []string{"ALTER ROLE {cdr} NOSUPERUSER", "REVOKE {app} FROM {cdr}", "REVOKE CREATE ON DATABASE {db} FROM {cdr}"}
	refusedUntil := func(db database, grants ...string) {
		t.Helper()
		grants = append(grants, "GRANT {app} TO {cdr}", "GRANT CREATE ON DATABASE {db} TO {cdr}")
		for i, grant := range grants {
			grants[i] = db.expand(grant)
		}
		p.east.refuses(createGroup, 61, grants...)
		p.wantNothingMade()
		db.alter(grants...)
	}

	p.source.alter(append(revoke, "ALTER ROLE {cdr} NOREPLICATION")...)
	refusedUntil(p.source, "ALTER ROLE {cdr} REPLICATION")

	p.target.alter(revoke...)
	if p.target.Cluster.Version < 15 {
		refusedUntil(p.target, "ALTER ROLE {cdr} SUPERUSER")
	} else {
		p.target.alter("REVOKE SET ON PARAMETER session_replication_role FROM {cdr}")
		refusedUntil(p.target, "GRANT SET ON PARAMETER session_replication_role TO {cdr}")
	}
	p.replicate()
	p.wantEqual()
}
