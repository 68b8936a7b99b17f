package e2e

import (
	"bytes"
	"crypto/rand"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"cdr.example/cdr/cli/sandbox/sandboxtest"
)

func TestSeveralTargets(t *testing.T) {
	t.Parallel()
	p, third := newPair(t), newDatabase(t, targets)
	north := p.east.admit(serving("north", third))
	p.source.exec(createItem, createEntry, insert("item", 1, 1000))
	stop := p.source.keepWriting(churn)
	north.exec(createGroup+", TARGET 'shop@north' CREATE TABLES", "START GROUP g")
	north.wait()
	p.source.want("SELECT count(*)"+ourSlot, "1")

	// An absent target delays neither the other nor the release of the source's log.
	p.west.kill()
	p.east.await("SELECT target, state FROM syscdrlag ORDER BY target", "north|OK\nwest|UNREACHABLE")
	stop()
	p.source.exec(churn)
	written := p.source.query("SELECT pg_current_wal_lsn()")
	p.east.exec("WAIT FOR REPLICATION ON north")
	p.source.wantSame(third)
	p.source.await("SELECT confirmed_flush_lsn >= '"+written+"'"+ourSlot, "true")
	p.east.refuses("WAIT FOR REPLICATION TIMEOUT 0.5", 112, "west")

	p.west.start()
	p.wantEqual()
}

func TestTwoDatabasesOnOneServer(t *testing.T) {
	t.Parallel()
	// Each is a primary, so both are in the sources' cluster.
	shop, reports := newDatabase(t, sources), newDatabase(t, sources)
	config := serving("east", shop)
	config.Databases = append(config.Databases, reports.LocalAs("reports"))
	east := found(t, config)
	shop.exec(createItem, insert("item", 1, 10))
	reports.exec(createEntry, insert("entry", 1, 10))

	east.exec(
		"CREATE REPLICATE forth PRIMARY 'shop@east:public.item', TARGET 'reports@east:public.item' CREATE TABLES",
		"CREATE REPLICATE back PRIMARY 'reports@east:public.entry', TARGET 'shop@east:public.entry' CREATE TABLES",
		"START REPLICATE forth", "START REPLICATE back")
	east.wait()
	shop.exec(insert("item", 11, 20))
	crash(east)
	reports.exec(insert("entry", 11, 20))
	east.wait()
	shop.wantSame(reports)
	shop.superuser.want("SELECT (SELECT count(*) FROM item), (SELECT count(*) FROM entry)", "20|20")
	east.wantNoSpools()
}

func TestChainOfTwoReplicates(t *testing.T) {
	t.Parallel()
	p, last := connect(t, newDatabase(t, sources), newDatabase(t, sources)), newDatabase(t, targets)
	north := p.east.admit(serving("north", last))
	north.awaitLink(p.west, "C")
	p.source.exec(createItem, createEntry, insert("item", 1, 100), insert("entry", 1, 100))
	p.replicate("CREATE TABLES")

	stop := p.source.keepWriting(churn)
	p.east.exec("CREATE GROUP onward FOR TABLES 'public.*' ON PRIMARY 'shop@west', TARGET 'shop@north' CREATE TABLES", "START GROUP onward")
	p.east.wait()
	crash(p.west)
	stop()
	north.awaitLink(p.west, "C")
	p.east.refuses("CREATE REPLICATE ring PRIMARY 'shop@north:public.item', TARGET 'shop@east:public.item'", 101, "would close a ring")

	// One WAIT covers both hops.
	p.source.exec("DELETE FROM entry WHERE id < 50", "TRUNCATE item; "+insert("item", 1, 5))
	p.east.wait()
	p.source.wantSame(last)
	p.wantEqual()
}

func TestRowsReachOnlyTheirTargets(t *testing.T) {
	t.Parallel()
	p, third := newPair(t, "--compress", "-1"), newDatabase(t, targets)
	p.east.admit(serving("north", third))
	p.both(createItem, createEntry)
	open, secret := rand.Text(), rand.Text()
	write := func(first string) string {
		rows := " FROM generate_series(" + first + ", " + first + " + 9) n;"
		return "INSERT INTO item SELECT n, '" + open + "'" + rows + "INSERT INTO entry SELECT n, '" + secret + "'" + rows
	}

	p.source.exec(write("1"))
	p.east.exec(createReplicate("item"), "START REPLICATE item",
		"CREATE REPLICATE private PRIMARY 'shop@east:public.entry', TARGET 'shop@north:public.entry' CREATE TABLES", "START REPLICATE private")
	p.east.wait()
	p.source.exec(write("11"))
	p.east.wait()

	p.target.want("SELECT count(*) FROM entry", "0")
	if !p.west.stores(open) {
		t.Error("west's own rows cannot be found in its folder, so the search proves nothing")
	}
	if p.west.stores(secret) {
		t.Error("west's folder holds rows of a table that it is not a target of")
	}
	p.source.wantSame(p.target, "item")
	p.source.wantSame(third, "entry")
	p.east.wantNoSpools()
}

// stores reports whether any file in the server's data folder holds text.
func (s server) stores(text string) (found bool) {
	s.t.Helper()
	sandboxtest.Must(s.t, filepath.WalkDir(s.DataDir(), func(path string, entry fs.DirEntry, err error) error {
		var content []byte
		if err == nil && entry.Type().IsRegular() {
			content, err = os.ReadFile(path)
		}
		found = found || bytes.Contains(content, []byte(text))
		if errors.Is(err, fs.ErrNotExist) {
			return nil // the queue removes files as it goes
		}
		return err
	}))
	return found
}

func TestCompressionLevels(t *testing.T) {
	t.Parallel()
	for _, levels := range [][2]string{{"-1", "9"}, {"0", "0"}, {"9", "0"}} {
		t.Run(levels[0]+" and "+levels[1], func(t *testing.T) {
			t.Parallel()
			source, target := newDatabase(t, sources), newDatabase(t, targets)
			east := found(t, serving("east", source, "--compress", levels[0]))
			p := pair{t, source, target, east, east.admit(serving("west", target, "--compress", levels[1]))}
			p.both(createItem)
			p.source.exec(insert("item", 1, 10_000))
			p.replicate()
			p.source.exec("UPDATE item SET name = repeat(name, 20)", "INSERT INTO item VALUES (0, "+noise(500_000)+")")
			p.wantEqual()
		})
	}
}
