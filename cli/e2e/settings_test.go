package e2e

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"cdr.example/cdr/cli/sandbox/sandboxtest"
)

func TestStopReplication(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.both(createItem, createEntry)
	p.east.exec(createReplicate("item"), createReplicate("entry")+" PARALLEL", "START REPLICATE item", "START REPLICATE entry")
	p.east.wait()
	p.east.refuses("START REPLICATION", 63)

	// A target that is stopped under load, and restarted, takes nothing.
	stopWriting := p.source.keepWriting("INSERT INTO entry SELECT coalesce(max(id), 0) + 1 FROM entry")
	p.target.await("SELECT count(*) > 5 FROM entry", "true")
	p.west.exec("STOP REPLICATION")
	applied := p.target.query("SELECT count(*) FROM entry")
	const lanes = "SELECT DISTINCT state, reason, fix FROM syscdrlag"
	p.east.want(lanes, "HELD|replication is stopped at server west|run START REPLICATION there")
	p.east.want("SELECT DISTINCT partstate FROM syscdrpart", "ACTIVE")
	p.west.exec("START REPLICATION")
	p.target.await("SELECT count(*) > "+applied+" FROM entry", "true")
	p.west.exec("STOP REPLICATION")
	applied = p.target.query("SELECT count(*) FROM entry")
	crash(p.west)
	p.east.await("SELECT servname, servstate FROM syscdrs WHERE cnnstate <> 'D' ORDER BY 1", "east|A\nwest|H")
	p.east.await("SELECT DISTINCT partstate FROM syscdrpart", "ACTIVE")
	p.east.want("SELECT COUNT(applied_position) FROM syscdrlag", "2")
	for _, statement := range []string{"STOP REPLICATION", "STOP REPLICATE item", "CREATE SERVER north", "SUSPEND SERVER east", "ALTER SERVER west IDLE TIMEOUT 5"} {
		p.west.refuses(statement, 62, "START REPLICATION")
	}
	p.east.refuses("WAIT FOR REPLICATION TIMEOUT 0", 112, "stopped at server west")
	stopWriting()
	p.target.want("SELECT count(*) FROM entry", applied)
	p.west.wantStat("rcv", "shop@east", "frames_received", "0")

	// A source that is stopped sends nothing of what it has, and captures nothing more.
	p.east.exec("STOP REPLICATION")
	queued := p.east.query("SELECT COUNT(*) FROM syscdrsend_txn")
	p.source.exec(insert("item", 1, 100))
	p.west.exec("START REPLICATION")
	p.west.await(lanes, "HELD|replication is stopped at server east|run START REPLICATION there")
	p.west.refuses("WAIT FOR REPLICATION TIMEOUT 0", 112)
	p.west.wantStat("rcv", "shop@east", "frames_received", "0")
	p.east.want("SELECT COUNT(*) BETWEEN 1 AND "+queued+" FROM syscdrsend_txn", "1")
	p.east.wantStat("ddr", "shop", "state", "stopped")

	p.east.exec("START REPLICATION")
	p.wantEqual()
	p.east.want("SELECT DISTINCT servstate FROM syscdrs", "A")
}

// A root, a forwarder and a leaf.
func TestUpkeepAlongATree(t *testing.T) {
	t.Parallel()
	east := foundSite(t, "east", createItem)
	hub := east.admit(forwarder(t, "hub", "NONROOT PARENT east"))
	leaf := east.admitSite("leaf", "LEAF PARENT hub", createItem)
	leaf.db.exec("ALTER TABLE item ADD CONSTRAINT fussy CHECK (id > 0)")
	east.startReplicate("item", "PRIMARY east", "TARGET leaf")
	east.wait()

	leaf.exec("ALTER SERVER leaf CONFIG compress = 5", "STOP REPLICATION")
	leaf.refuses("ALTER SERVER hub CONFIG compress = 5", 75)
	east.exec("ALTER SERVER leaf CONFIG lock-wait = 1m")
	leaf.want("SELECT name, value FROM syscdrconfig WHERE source = 'ALTER SERVER' ORDER BY 1", "compress|5\nlock-wait|1m0s")
	east.db.exec("INSERT INTO item VALUES (-1)")
	hub.await("SELECT k.servname, f.servname FROM syscdrsend_txn, syscdrs k, syscdrs f WHERE k.servid = ctkeyserverid AND f.servid = ctfromid", "east|east")
	hub.want("SELECT servername, name, bytesqueued = (SELECT SUM(cbsize) FROM syscdrsend_buf) FROM syscdrqueued", "leaf|item|1")

	hub.exec("STOP REPLICATION")
	leaf.exec("START REPLICATION")
	east.await("SELECT state, reason FROM syscdrlag", "HELD|replication is stopped at server hub")
	leaf.want("SELECT COUNT(*) FROM syscdrats", "0")
	hub.exec("START REPLICATION")

	// The leaf's history reaches the root, and marks come back. It learns none of the others'.
	const refusal = "SELECT errorserv, reviewed FROM syscdrerror WHERE errornum = 114"
	east.await(refusal, "leaf|N")
	leaf.kill()
	east.exec("REVIEW ERRORS")
	east.want("SELECT COUNT(*) FROM syscdraudit WHERE servername = 'leaf'", "4")
	leaf.start()
	leaf.await(refusal, "leaf|Y")
	leaf.want("SELECT DISTINCT servername FROM syscdraudit", "leaf")

	leaf.db.exec("ALTER TABLE item DROP CONSTRAINT fussy")
	leaf.exec("RETRY TRANSACTION ALL")
	east.wait()
	east.db.wantSame(leaf.db)

	// What a forwarder holds while it is away is not known.
	leaf.exec("STOP REPLICATION")
	east.db.exec(insert("item", 900, 900))
	hub.await("SELECT COUNT(*) FROM syscdrsend_txn", "1")
	hub.kill()
	east.refuses("DROP REPLICATE item", 30, "hub", "FORCE")
}

func TestConfig(t *testing.T) {
	t.Parallel()
	p := connect(t, newDatabase(t, sources), newDatabase(t, targets), "--queue-max", "1MB", "--lock-wait", "1h")
	p.both(createItem)
	p.source.exec(insert("item", 1, 10))
	p.replicate()
	const settings = "SELECT name, value, source, live FROM syscdrconfig WHERE name IN ('name', 'compress', 'queue-max', 'queue-mem', 'retry-max', 'db', 'join') ORDER BY 1"
	p.west.want(settings, "compress|1|default|Y\nname|west|flag|N\nqueue-max|1MB|flag|Y\nqueue-mem|256MB|default|Y\nretry-max|250ms|environment|Y")
	p.east.refuses("ALTER SERVER west CONFIG compress = 10", 110, "-1 to 9")
	p.east.refuses("ALTER SERVER west CONFIG db = 'shop=postgres://u:hunter2@h/d'", 110, "queue-max")
	p.east.refuses("ALTER SERVER north CONFIG compress = 1", 37)

	// A higher cap lets a full queue go on.
	p.fillQueue()
	p.east.exec("ALTER SERVER east CONFIG queue-max = 1GB", "ALTER SERVER west CONFIG CDR_NIFCOMPRESS=-1", "ALTER SERVER west CONFIG Queue_Max = '2 gb'")
	p.east.await("SELECT COUNT(*) FROM syscdrsend_txn", "600")
	p.west.exec("RESET STATISTICS")
	p.source.exec("INSERT INTO item SELECT n, repeat('x', 1500) FROM generate_series(2001, 6000) n")
	p.east.await("SELECT COUNT(*) FROM syscdrsend_txn", "601")
	plain := p.east.query("SELECT SUM(cbsize) FROM syscdrsend_buf")
	p.resume()
	p.east.wait()
	p.west.want("SELECT value >= "+plain+" FROM syscdrstat WHERE topic = 'nif' AND name = 'bytes_received'", "1")

	// An applier that would have waited an hour for a lock gives up sooner.
	_, commit := p.target.begin("SELECT FROM item WHERE id = 1 FOR UPDATE")
	p.source.exec("UPDATE item SET name = 'locked' WHERE id = 1")
	p.target.superuser.await("SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'", "1")
	within(t, 20*time.Second, "a shorter lock-wait", func() {
		p.east.exec("ALTER SERVER west CONFIG lock-wait = 50ms")
		p.east.await("SELECT COUNT(*) FROM syscdrlag WHERE reason LIKE '%lock%'", "1")
	})
	commit()

	wantParts(t, p.east.query("ALTER SERVER west CONFIG CDR_QUEUEMEM = 131072"), "next start")
	p.east.exec("ALTER SERVER west CONFIG log-level = error", "ALTER SERVER west CONFIG retry-max = 0.1", "ALTER SERVER west CONFIG queue-max = DEFAULT")
	if strings.Contains(p.west.Log(), "retry-max") || !strings.Contains(p.west.Log(), "queue-mem") || strings.Contains(p.west.everything(), "hunter2") {
		t.Errorf("the log level has not changed, or a password shows:\n%s", p.west.Log())
	}
	p.west.kill()
	p.east.refuses("ALTER SERVER west CONFIG compress = 2", 5)
	p.west.start()
	p.west.want(settings, "compress|-1|ALTER SERVER|Y\nname|west|flag|N\nqueue-max|1MB|flag|Y\nqueue-mem|128MB|ALTER SERVER|Y\nretry-max|100ms|ALTER SERVER|Y")
	p.wantEqual()
}

func TestDirectories(t *testing.T) {
	t.Parallel()
	top := t.TempDir()
	dir := func(name string) string {
		sandboxtest.Must(t, os.MkdirAll(filepath.Join(top, name), 0o700))
		return filepath.Join(top, name)
	}
	p := fussyPair(t, "ATS")
	for option, code := range map[string]int{"ATS": 78, "RIS": 79, "SEND": 32, "RECEIVE": 32} {
		p.east.refuses("ALTER SERVER west "+option+" DIRECTORY '"+top+"/none'", code, "server west", "no such file")
		p.east.refuses("CREATE SERVER north "+option+" DIRECTORY 'relative'", code, "absolute")
	}
	const places = "SELECT sendqueueloc, rcvqueueloc, atsdir, risdir FROM syscdrserver WHERE servername = 'west'"
	queue, spool := filepath.Join(p.west.DataDir(), "queue"), dir("spool files")
	wantParts(t, p.east.query("ALTER SERVER west ATS DIRECTORY '"+spool+"' RIS DIRECTORY '"+spool+"' RECEIVE DIRECTORY '"+dir("in")+"' SEND DIRECTORY '"+dir("out")+"'"), "next start")
	p.east.want(places, strings.Join([]string{queue, queue, spool, spool}, "|"))

	// The lane halts, so that the queues hold something when they move.
	p.source.exec("INSERT INTO item VALUES (1, 'bad')", oneByOne(2, 41, "INSERT INTO item VALUES (n)"))
	p.west.await("SELECT COUNT(*) FROM syscdrrecv_txn", "40")
	p.awaitLane("HELD")
	if files, _ := filepath.Glob(spool + "/ats.west.east.*"); len(files) != 1 {
		t.Error("the ATS file is not in its directory")
	}
	moved := func(send, receive string) {
		t.Helper()
		crash(p.west)
		p.west.want(places, strings.Join([]string{send, receive, spool, spool}, "|"))
		p.west.await("SELECT COUNT(*) FROM syscdrrecv_txn", "40")
	}
	moved(dir("out"), dir("in"))
	if _, err := os.Stat(queue); err == nil {
		t.Error("the old queue is still there")
	}

	p.west.stop()
	wantParts(t, p.east.query("ALTER SERVER west RECEIVE DIRECTORY '"+top+"/later'"), "not checked")
	for _, name := range []string{"in", "out"} {
		sandboxtest.Must(t, os.Rename(filepath.Join(top, name), filepath.Join(top, name+".unmounted")))
		if err := p.west.Start(t.Context()); err == nil || !strings.Contains(p.west.Log(), "belongs in "+filepath.Join(top, name)) {
			t.Fatalf("a server without its queue: %v", err)
		}
		sandboxtest.Must(t, os.Rename(filepath.Join(top, name+".unmounted"), filepath.Join(top, name)))
	}
	p.west.start()
	p.east.awaitLink(p.west, "C")
	p.west.await("SELECT COUNT(*) FROM syscdraudit WHERE statement LIKE '%later%'", "1")
	p.east.exec("ALTER SERVER west SEND DIRECTORY ''")
	moved(dir("out"), dir("in"))
	p.east.awaitError(32)
	dir("later")
	moved(queue, dir("later"))

	p.target.exec(allowBadRows)
	p.east.exec("RETRY TRANSACTION ALL")
	p.source.exec(insert("item", 100, 200))
	p.wantCaughtUp()
}
