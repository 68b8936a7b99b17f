package e2e

import (
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"time"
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
