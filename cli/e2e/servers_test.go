package e2e

import (
	"strings"
	"testing"

	"cdr.example/cdr/cli/sandbox"
	"cdr.example/cdr/cli/sandbox/sandboxtest"
)

func TestSuspendedServerQueues(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.both(createItem, createEntry)
	p.replicate()
	p.east.refuses("RESUME SERVER west", 91, "not suspended")
	p.suspend()
	p.east.refuses("SUSPEND SERVER west", 91, "already suspended")

	p.source.exec(oneByOne(1, 50, "INSERT INTO item VALUES (n, repeat('x', 1000))"))
	p.east.await("SELECT state, queued_txns FROM syscdrlag WHERE queued_bytes BETWEEN 50000 AND 100000", "SUSPENDED|50")
	crash(p.east)
	p.west.await("SELECT srcname, srvname, replname FROM syscdrq WHERE bytesqued BETWEEN 50000 AND 100000", "east|west|g_item")
	p.west.want("SELECT bytesqued FROM syscdrq WHERE replname = 'g_entry'", "0")
	p.east.await("SELECT state, queued_txns FROM syscdrlag WHERE lag_ms > 1000", "SUSPENDED|50")
	wantParts(t, p.awaitLane("SUSPENDED"), "RESUME SERVER west")
	p.east.refuses("WAIT FOR REPLICATION TIMEOUT 0.5", 112, "suspended")
	p.target.want("SELECT count(*) FROM item", "0")

	p.west.exec("RESUME SERVER west")
	p.wantEqual()
	p.east.await("SELECT state, queued_txns, queued_bytes FROM syscdrlag WHERE lag_ms < 1000", "OK|0|0")
	p.east.want("SELECT DISTINCT bytesqued FROM syscdrq", "0")
}

func TestDefinitionWhileAServerIsDown(t *testing.T) {
	t.Parallel()
	for _, down := range []string{"east", "west"} {
		t.Run(down, func(t *testing.T) {
			t.Parallel()
			p := newPair(t)
			absent, present, presentDB := p.west, p.east, p.source
			if down == "east" {
				absent, present, presentDB = p.east, p.west, p.target
			}
			p.both(createItem)
			p.source.exec(insert("item", 1, 10))
			presentDB.exec(createEntry)
			absent.stop()
			present.awaitLink(absent, "D")

			wantParts(t, present.query(createReplicate("item")), "PENDING", "unreachable")
			wantParts(t, present.query(createReplicate("entry")), "PENDING")
			states := "SELECT replname, partstate FROM syscdrpart WHERE servername = '" + down + "' ORDER BY replname"
			present.want(states, "entry|PENDING\nitem|PENDING")

			absent.start()
			present.await(states, "entry|DEFN FAILED\nitem|INACTIVE")
			present.awaitError(29)
			present.exec("DROP REPLICATE entry", "START REPLICATE item")
			present.wait()
			p.source.wantSame(p.target, "item")
			present.wantNoSpools()
		})
	}
}

func TestDropServer(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.both(createItem)
	p.source.exec(insert("item", 1, 10))
	p.replicate()

	p.east.refuses("DROP SERVER west", 91, "GROUP g", "FORCE")
	p.east.exec("DROP SERVER west FORCE")
	p.east.want("SELECT servername FROM syscdrserver", "east")
	p.east.want("SELECT replname FROM syscdrrepl", "")
	p.awaitCleanUp()
	p.west.refuses("CREATE SERVER north", 62)
	p.west.refuses(joinDomain(p.west.Join), 111)
	p.source.wantSame(p.target)

	// It may come back as a new member.
	p.source.exec(insert("item", 11, 20))
	p.west.exec(joinDomain(p.east.invite("west")))
	p.east.awaitLink(p.west, "C")
	p.east.exec(createGroup, "START GROUP g WITH SYNC FROM east")
	p.wantEqual()
}

func TestServerDroppedWhileDownIsRevoked(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.both(createItem)
	p.replicate()
	p.west.stop()
	p.source.exec(insert("item", 1, 10))
	p.east.exec("DROP SERVER west FORCE")
	p.source.await(tracesOfCDR, "")

	// A new server takes its name, which must not let the old key in.
	successor := newDatabase(t, targets)
	p.east.admit(serving("west", successor))
	p.west.Join = ""
	p.west.start()
	p.replicate("CREATE TABLES")

	p.west.await("SELECT servername FROM syscdrserver WHERE servername = 'east' AND reason IS NULL", "")
	p.target.want("SELECT count(*) FROM item", "0")
	p.source.wantSame(successor)
	p.east.wantNoSpools()
}

func joinDomain(token string) string { return "JOIN DOMAIN '" + token + "'" }

func TestBadTokens(t *testing.T) {
	t.Parallel()
	source, target := newDatabase(t, sources), newDatabase(t, targets)
	east, west := found(t, serving("east", source)), newServer(t, serving("west", target))
	withdrawn := east.invite("west")
	east.exec("DROP SERVER west")
	token, forAnother := east.invite("west"), east.invite("north")

	for _, bad := range []string{"nonsense", token[:len(token)/2], strings.ToUpper(token) + "x", withdrawn, forAnother} {
		west.refuses(joinDomain(bad), 111)
		west.refuses(createGroup, 62, "JOIN DOMAIN")
	}
	east.want("SELECT servername, servstate FROM syscdrserver ORDER BY servername", "east|A\nnorth|Q\nwest|Q")

	west.exec(joinDomain(token))
	west.refuses(joinDomain(token), 9)
	east.awaitLink(west, "C")

	second := serving("west", target)
	newServer(t, second).refuses(joinDomain(token), 111, "used")
	second.Join = token
	wantFailedStart(t, second, "(111)")

	east.exec("DROP SERVER north")
	p := pair{t, source, target, east, west}
	p.source.exec(createItem, insert("item", 1, 10))
	p.replicate("CREATE TABLES")
	p.wantEqual()
}

func wantFailedStart(t *testing.T, config sandbox.ServerConfig, parts ...string) {
	t.Helper()
	started, err := sandbox.StartServer(t.Context(), config)
	if err == nil {
		sandboxtest.Must(t, started.Close())
		t.Fatalf("server %s started, want a failure", config.Name)
	}
	wantParts(t, err.Error(), parts...)
}
