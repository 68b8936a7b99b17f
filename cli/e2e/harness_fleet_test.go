package e2e

import (
	"fmt"
	"testing"
	"time"
)

const (
	createJob  = "CREATE TABLE job (id int PRIMARY KEY, store int, note text)"
	createRate = "CREATE TABLE rate (id int PRIMARY KEY, amount int NOT NULL)"
	allJobs    = "SELECT id, store, note FROM job ORDER BY id"
	allRates   = "SELECT id, amount FROM rate ORDER BY id"
)

// fleet is a head office, hq, with the tables job and rate, and its devices.
type fleet struct {
	t  *testing.T
	hq site
}

// device is a leaf with the tag till.
type device struct {
	server
	db     anyDatabase
	parent string
}

func newFleet(t *testing.T, flags ...string) fleet {
	db := newDatabase(t, sources)
	db.exec(createJob, createRate)
	return fleet{t, site{found(t, serving("hq", db, flags...)), db}}
}

// define makes the group field, in which job is sliced by store.
func (f fleet) define(members, options string) {
	f.t.Helper()
	f.hq.exec("CREATE GROUP field FOR TABLES 'public.*' ON "+members+" CREATE TABLES "+options, "ALTER GROUP field SLICE 'job' WHERE 'store = :store'", "START GROUP field")
}

func (f fleet) invite(name, parent, clauses string) (token string) {
	f.t.Helper()
	return f.hq.invite(name, "LEAF PARENT "+parent+" TAG till", clauses)
}

// join starts a device with an empty database.
func (f fleet) join(name, parent, token, engine string) device {
	f.t.Helper()
	db := newAnyDatabase(f.t, engine)
	config := db.serving(name)
	config.Join = token
	return device{newServer(f.t, config), db, parent}
}

func (f fleet) admitUnder(parent, name string, store int, engine string) device {
	f.t.Helper()
	return f.join(name, parent, f.invite(name, parent, fmt.Sprint("SET store = ", store)), engine)
}

func (f fleet) admit(name string, store int) device {
	f.t.Helper()
	return f.admitUnder("hq", name, store, onSQLite)
}

// apart runs write while the devices' links are closed.
func (f fleet) apart(write func(), devices ...device) {
	f.t.Helper()
	for _, d := range devices {
		d.exec("ALTER SERVER " + d.parent + " DISCONNECT")
	}
	write()
	for _, d := range devices {
		d.exec("ALTER SERVER " + d.parent + " CONNECT")
	}
}

// wantSlice fails unless a device holds all rates, and the jobs of a store.
func (f fleet) wantSlice(d device, store int) {
	f.t.Helper()
	d.db.want(allJobs, f.hq.db.query(fmt.Sprintf("SELECT id, store, note FROM job WHERE store = %d ORDER BY id", store)))
	d.db.want(allRates, f.hq.db.query(allRates))
}

// tick makes the next write later than the last by SQLite's clock too, which counts milliseconds.
func tick() { time.Sleep(2 * time.Millisecond) }
