package e2e

import (
	"fmt"
	"strings"
	"testing"
)

// site is a server, which runs the site's statements, and its database "shop".
type site struct {
	server
	db database
}

var siteNames = []string{"east", "west", "north"}

// mesh is a domain of two or three sites, any of which may be a primary.
type mesh struct {
	t                 *testing.T
	sites             []site
	east, west, north site
}

// newMesh takes its databases from the sources' cluster, and runs schema in each.
func newMesh(t *testing.T, size int, schema ...string) mesh {
	t.Helper()
	m := mesh{t: t}
	for range size {
		m.add(newDatabase(t, sources))
	}
	m.awaitLinks()
	m.everywhere(schema...)
	return m
}

// add starts the next site's server. Its links may not be up yet.
func (m *mesh) add(db database, flags ...string) site {
	m.t.Helper()
	config := serving(siteNames[len(m.sites)], db, flags...)
	s := site{db: db}
	if len(m.sites) == 0 {
		s.server = found(m.t, config)
	} else {
		config.Join = m.east.invite(config.Name)
		s.server = newServer(m.t, config)
	}
	*[]*site{&m.east, &m.west, &m.north}[len(m.sites)] = s
	m.sites = append(m.sites, s)
	return s
}

func (m mesh) awaitLinks() {
	m.t.Helper()
	for _, s := range m.sites {
		s.await("SELECT COUNT(*) FROM syscdrserver WHERE connstate IN ('C', 'L')", fmt.Sprint(len(m.sites)))
	}
}

// only narrows the mesh to its first sites, for as long as the others take no part.
func (m mesh) only(size int) mesh {
	m.sites = m.sites[:size]
	return m
}

// everywhere runs statements in every database.
func (m mesh) everywhere(statements ...string) {
	m.t.Helper()
	for _, s := range m.sites {
		s.db.exec(statements...)
	}
}

// primaries lists every site as a participant. The suffix names a table, or is empty.
func (m mesh) primaries(suffix string) string {
	var list []string
	for _, s := range m.sites {
		list = append(list, "PRIMARY 'shop@"+s.Name+suffix+"'")
	}
	return strings.Join(list, ", ")
}

// definition defines a replicate among all sites, named as its table is.
func (m mesh) definition(table string, options ...string) string {
	return "CREATE REPLICATE " + table + " " + m.primaries(":public."+table) + " " + strings.Join(options, " ")
}

// share starts a table's replicate, and waits for the first copy.
func (m mesh) share(table string, options ...string) {
	m.t.Helper()
	m.run(m.definition(table, options...), "START REPLICATE "+table)
}

// shareAll is share for the group g of all of east's tables.
func (m mesh) shareAll(options ...string) {
	m.t.Helper()
	m.run("CREATE GROUP g FOR TABLES 'public.*' ON "+m.primaries("")+" "+strings.Join(options, " "), "START GROUP g")
}

// run gives statements to east, and waits for what they set going.
func (m mesh) run(statements ...string) {
	m.t.Helper()
	m.east.exec(statements...)
	m.east.wait()
}

// suspend holds back delivery to every site, and returns when all know it.
func (m mesh) suspend() {
	m.t.Helper()
	for _, s := range m.sites {
		m.east.exec("SUSPEND SERVER " + s.Name)
	}
	for _, s := range m.sites {
		s.await("SELECT COUNT(*) FROM syscdrserver WHERE servstate = 'S'", fmt.Sprint(len(m.sites)))
	}
}

func (m mesh) resume() {
	m.t.Helper()
	for _, s := range m.sites {
		m.east.exec("RESUME SERVER " + s.Name)
	}
}

// apart calls write while no site hears from another, which makes the writes of
// different sites concurrent. It returns once they have all been delivered.
func (m mesh) apart(write func()) {
	m.t.Helper()
	m.suspend()
	write()
	m.resume()
	m.east.wait()
}

// wantEqual waits for replication, then fails if the named tables, by default all,
// differ anywhere, or if anything was ever spooled.
func (m mesh) wantEqual(tables ...string) {
	m.t.Helper()
	m.east.wait()
	for _, s := range m.sites {
		s.wantNoSpools()
	}
	m.wantSame(tables...)
}

// wantCaughtUp is wantEqual for a test that has had transactions spooled.
func (m mesh) wantCaughtUp(tables ...string) {
	m.t.Helper()
	m.east.wait()
	m.wantSame(tables...)
}

func (m mesh) wantSame(tables ...string) {
	m.t.Helper()
	for _, s := range m.sites[1:] {
		m.east.db.wantSame(s.db, tables...)
	}
}

// mend makes the copies of item equal after a rule that does not converge.
func (m mesh) mend() {
	m.t.Helper()
	for _, s := range m.sites {
		for _, id := range s.spooled() {
			s.exec("DISCARD TRANSACTION " + id)
		}
	}
	m.run("START REPLICATE item WITH SYNC FROM east")
	m.wantSame("item")
}

// underConvergingRules runs a test under each rule that promises equal copies.
func underConvergingRules(t *testing.T, test func(t *testing.T, rule string)) {
	t.Parallel()
	for _, rule := range []string{"TIMESTAMP", "DELETEWINS"} {
		t.Run(rule, func(t *testing.T) {
			t.Parallel()
			test(t, rule)
		})
	}
}
