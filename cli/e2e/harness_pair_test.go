package e2e

import (
	"fmt"
	"strings"
	"testing"
)

// pair is a domain of two servers: east beside the source, and west beside the
// target. Each knows its database as "shop".
type pair struct {
	t              *testing.T
	source, target database
	east, west     server
}

// newPair uses the shared clusters. The flags go to both servers.
func newPair(t *testing.T, flags ...string) pair {
	t.Helper()
	return connect(t, newDatabase(t, sources), newDatabase(t, targets), flags...)
}

func connect(t *testing.T, source, target database, flags ...string) pair {
	t.Helper()
	east := found(t, serving("east", source, flags...))
	return pair{t, source, target, east, east.admit(serving("west", target, flags...))}
}

// both runs statements in the source and in the target.
func (p pair) both(statements ...string) {
	p.t.Helper()
	p.source.exec(statements...)
	p.target.exec(statements...)
}

const createGroup = "CREATE GROUP g FOR TABLES 'public.*' ON PRIMARY 'shop@east', TARGET 'shop@west' "

// createReplicate defines a replicate from east to west, named as its table is.
func createReplicate(table string) string {
	return fmt.Sprintf("CREATE REPLICATE %s PRIMARY 'shop@east:public.%[1]s', TARGET 'shop@west:public.%[1]s'", table)
}

// replicate starts the group g of all the source's tables, and waits for the first copy.
func (p pair) replicate(options ...string) {
	p.t.Helper()
	p.east.exec(createGroup+strings.Join(options, " "), "START GROUP g")
	p.east.wait()
}

// wantEqual waits for replication, then fails if the copies differ or if anything
// was ever spooled.
func (p pair) wantEqual() {
	p.t.Helper()
	p.wantCaughtUp()
	p.east.wantNoSpools()
}

// wantCaughtUp is wantEqual for a test that has had transactions spooled.
func (p pair) wantCaughtUp() {
	p.t.Helper()
	p.east.wait()
	p.source.wantSame(p.target)
}

// awaitLane waits for a state of the only lane, and returns its reason and fix.
func (p pair) awaitLane(state string) string {
	p.t.Helper()
	p.east.await("SELECT state FROM syscdrlag", state)
	return p.east.query("SELECT reason, fix FROM syscdrlag")
}

// awaitStates waits until all participants at each server are in a state.
func (p pair) awaitStates(east, west string) {
	p.t.Helper()
	p.east.await("SELECT DISTINCT servername, partstate FROM syscdrpart ORDER BY servername", "east|"+east+"\nwest|"+west)
}

// awaitHeartbeat waits until the target has applied something more, which on an
// idle source is a heartbeat.
func (p pair) awaitHeartbeat() {
	p.t.Helper()
	position := p.east.query("SELECT applied_position FROM syscdrlag")
	p.east.await(fmt.Sprintf("SELECT COUNT(*) FROM syscdrlag WHERE applied_position <> '%s'", position), "1")
}

// suspend holds back delivery to west, and returns when both servers know it.
func (p pair) suspend() {
	p.t.Helper()
	p.east.exec("SUSPEND SERVER west")
	p.west.await("SELECT servstate FROM syscdrserver WHERE servername = 'west'", "S")
}

func (p pair) resume() {
	p.t.Helper()
	p.east.exec("RESUME SERVER west")
}

// smallQueues are the flags that fillQueue needs.
var smallQueues = []string{"--queue-max", "1MB"}

// fillQueue suspends west and writes 12 MB to item, so that capture must pause.
func (p pair) fillQueue() {
	p.t.Helper()
	p.east.exec("ALTER SERVER west WHEN FULL PAUSE")
	p.suspend()
	p.source.exec(oneByOne(1001, 1600, "INSERT INTO item VALUES (n, "+noise(20_000)+")"))
	p.east.awaitError(118)
}

// awaitCleanUp waits until neither database holds anything of cdr's.
func (p pair) awaitCleanUp() {
	p.t.Helper()
	p.source.await(tracesOfCDR, "")
	p.target.await(tracesOfCDR, "")
}
