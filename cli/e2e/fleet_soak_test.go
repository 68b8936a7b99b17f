//go:build soak

package e2e

import (
	"fmt"
	"testing"
)

// More devices write at once than their hub gives connections to.
func TestSoakManyDevicesWrite(t *testing.T) {
	const devices, writes = 40, 20
	f := newFleet(t)
	f.define("'shop@hq', 'shop@tag:till'", "")
	all := make([]device, devices)
	for store := range all {
		all[store] = f.admit(fmt.Sprint("till", store), store)
	}
	f.hq.wait()
	for i := range writes {
		for store, d := range all {
			d.db.exec(fmt.Sprintf("INSERT INTO job VALUES (%d, %d, 'new')", i*devices+store, store))
		}
		if i == writes/2 {
			crash(f.hq.server)
		}
	}
	f.hq.wait()
	f.hq.db.want("SELECT count(*) FROM job", fmt.Sprint(devices*writes))
	f.hq.db.superuser.want(f.hq.db.expand("SELECT count(*) < 32 FROM pg_stat_activity WHERE usename = '{cdr}'"), "true")
	for store, d := range all {
		f.wantSlice(d, store)
	}
}
