package e2e

import (
	"math/rand/v2"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"cdr.example/cdr/cli/sandbox/sandboxtest"
)

// Devices that come and go, and their two hubs, write the same few rows. One device is behind a forwarder.
func TestFleetConverges(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	standby := f.hq.admitSite("standby", "")
	f.hq.db.exec("INSERT INTO job SELECT i, 1 + i % 2, '' FROM generate_series(1, 6) i", "INSERT INTO rate VALUES (1, 0), (2, 0)")
	f.hq.admit(forwarder(t, "region", "NONROOT PARENT hq"))
	devices, stores := []device{f.admit("one", 1), f.admitUnder("standby", "twin", 1, onPostgres), f.admitUnder("region", "two", 2, onSQLite)}, []int{1, 1, 2}
	const members = " ON 'shop@hq', 'shop@standby', 'shop@tag:till' CREATE TABLES "
	f.hq.exec("CREATE GROUP field FOR TABLES 'public.job'"+members+"BATCH 3", "ALTER GROUP field SLICE 'job' WHERE 'store = :store'", "START GROUP field",
		"CREATE GROUP counts FOR TABLES 'public.rate'"+members+"DELTA (amount)", "START GROUP counts")
	f.hq.wait()

	const rounds, writes = 6, 30
	random := seeded(t)
	databases := []client{devices[0].db.client, devices[1].db.client, devices[2].db.client, f.hq.db.client, standby.db.client}
	for round := range rounds {
		f.apart(func() {
			for range writes {
				at := random.IntN(len(databases))
				databases[at].exec(randomJobWrite(random, stores[min(at, len(stores)-1)], at >= len(devices)), "UPDATE rate SET amount = amount + 1 WHERE id = 1")
			}
		}, devices[random.IntN(len(devices))])
		if round == rounds/2 {
			crash(f.hq.server)
		}
	}
	f.hq.wait()
	f.hq.wantNoSpools()
	f.hq.db.wantSame(standby.db)
	for i, d := range devices {
		f.wantSlice(d, stores[i])
	}
	f.hq.db.want("SELECT amount FROM rate WHERE id = 1", strconv.Itoa(rounds*writes))
}

// randomJobWrite keeps a job with its store, or the devices would be held. Only the core writes those of any.
func randomJobWrite(random *rand.Rand, store int, core bool) string {
	if core {
		store = 1 + random.IntN(2)
	}
	values := strings.NewReplacer("{id}", strconv.Itoa(2*random.IntN(3)+3-store), "{store}", strconv.Itoa(store), "{note}", strconv.Itoa(random.Int()))
	return values.Replace([]string{
		"INSERT INTO job VALUES ({id}, {store}, '{note}') ON CONFLICT (id) DO UPDATE SET note = excluded.note",
		"UPDATE job SET note = '{note}' WHERE store = {store} AND id >= {id}",
		"DELETE FROM job WHERE id = {id}",
	}[random.IntN(3)])
}

// An absent device costs the others nothing, and loses none of its own writes when it is shed.
func TestAbsentDevices(t *testing.T) {
	t.Parallel()
	f := newFleet(t, smallQueues...)
	f.define("'shop@hq', 'shop@tag:till'", "")
	away, idle := f.admit("away", 1), f.admit("idle", 2)
	f.hq.exec("ALTER SERVER idle IDLE TIMEOUT '1s'")
	f.hq.wait()
	away.stop()
	away.db.exec("INSERT INTO job VALUES (1, 1, 'written while away')")

	f.hq.awaitLink(idle.server, "T")
	since := f.hq.query(serverColumns("connstate, connstatechange", "idle"))
	f.hq.db.exec("INSERT INTO job VALUES (2, 1, 'for the absent')")
	f.hq.await(laneColumns("queued_txns > 0", "hq", "away"), "1")
	time.Sleep(time.Second) // an idle link looks at its queue five times meanwhile
	f.hq.want(serverColumns("connstate, connstatechange", "idle"), since)

	f.hq.db.exec(oneByOne(100, 250, "INSERT INTO job VALUES (n, 2, "+noise(20_000)+")"))
	f.hq.awaitShed("away")
	late := f.admit("late", 1)
	f.hq.exec("WAIT FOR REPLICATION ON idle, late")
	f.wantSlice(idle, 2)
	f.wantSlice(late, 1)

	away.start()
	f.hq.wait()
	away.db.want(allJobs, "1|1|written while away\n2|1|for the absent")
	f.wantSlice(away, 1)
	f.wantSlice(late, 1)
}

// A device's file is made for it, and is not missed before.
func TestDeviceWithoutAFile(t *testing.T) {
	t.Parallel()
	f := newFleet(t)
	f.define("'shop@hq', 'shop@tag:till'", "")
	config := servingURL(t, "one", "sqlite:"+filepath.Join(t.TempDir(), "new.db"))
	config.Join = f.invite("one", "hq", "SET store = 1")
	one := newServer(t, config)
	f.hq.wait()
	one.want("SELECT errorstmnt FROM syscdrerror", "")
}

// A PostgreSQL device has no use for the name of its hub's one schema. It may get its tag back before it has cleaned up.
func TestDeviceOfAnotherEngine(t *testing.T) {
	t.Parallel()
	head, db := newAnyDatabase(t, onSQLite), newAnyDatabase(t, onPostgres)
	head.exec(createJob, "INSERT INTO job VALUES (1, 1, 'first')")
	hq := found(t, head.serving("hq"))
	config := db.serving("one")
	config.Join = hq.invite("one", "LEAF PARENT hq TAG till")
	newServer(t, config)
	hq.exec("CREATE GROUP field FOR TABLES '*.*' ON 'shop@hq', 'shop@tag:till' CREATE TABLES", "START GROUP field")
	hq.wait()
	db.want("SELECT id FROM public.job", "1")

	// A reader keeps the table from getting its replica identity back, or leaving the publication.
	reader, err := db.app.BeginTx(t.Context(), nil)
	sandboxtest.Must(t, err)
	_, err = reader.Exec("LOCK job IN SHARE UPDATE EXCLUSIVE MODE")
	sandboxtest.Must(t, err)
	hq.exec("ALTER SERVER one DROP TAG till")
	db.await("SELECT count(*) FROM pg_replication_slots WHERE database = current_database()", "0")
	hq.exec("ALTER SERVER one TAG till")
	sandboxtest.Must(t, reader.Rollback())
	hq.wait()
	db.exec("INSERT INTO job VALUES (2, 1, 'second')")
	hq.wait()
	head.wantSame(db, "job")
	hq.want("SELECT errorstmnt FROM syscdrerror WHERE errornum = 115", "")
}
