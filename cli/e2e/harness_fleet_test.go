package e2e

import (
	"fmt"
	"testing"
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

// device is a leaf of hq with the tag till.
type device struct {
	server
	db client
}

func newFleet(t *testing.T) fleet { return fleet{t, foundSite(t, "hq", createJob, createRate)} }

// define makes the group field, in which job is sliced by store.
func (f fleet) define(members, options string) {
	f.t.Helper()
	f.hq.exec("CREATE GROUP field FOR TABLES 'public.*' ON "+members+" CREATE TABLES "+options, "ALTER GROUP field SLICE 'job' WHERE 'store = :store'", "START GROUP field")
}

func (f fleet) invite(name, clauses string) (token string) {
	f.t.Helper()
	return f.hq.invite(name, "LEAF PARENT hq TAG till", clauses)
}

// join starts a device with an empty database.
func (f fleet) join(name, token string) device {
	f.t.Helper()
	db := newDatabase(f.t, sources)
	config := serving(name, db)
	config.Join = token
	return device{newServer(f.t, config), db.client}
}

func (f fleet) admit(name string, store int) device {
	f.t.Helper()
	return f.join(name, f.invite(name, fmt.Sprint("SET store = ", store)))
}

// apart runs write while the devices' links are closed.
func (f fleet) apart(write func(), devices ...device) {
	f.t.Helper()
	for _, d := range devices {
		d.exec("ALTER SERVER hq DISCONNECT")
	}
	write()
	for _, d := range devices {
		d.exec("ALTER SERVER hq CONNECT")
	}
}

// wantSlice fails unless a device holds all rates, and the jobs of a store.
func (f fleet) wantSlice(d device, store int) {
	f.t.Helper()
	d.db.want(allJobs, f.hq.db.query(fmt.Sprintf("SELECT id, store, note FROM job WHERE store = %d ORDER BY id", store)))
	d.db.want(allRates, f.hq.db.query(allRates))
}
