package catalog

import (
	"testing"
	"time"
)

func TestRevokedKeyNeverComesBack(t *testing.T) {
	a := domain(t)
	a.self = a.Servers()[0].ID
	b := a.Servers()[1].ID
	renew := func(e Editor) (Records, error) {
		return e.RenewServer("b", Invite{Issuer: a.self, SecretHash: "secret", Expires: a.now.Add(time.Hour)})
	}
	admit := func(key string) func(Editor) (Records, error) {
		return func(e Editor) (Records, error) { return e.Admit(b, "secret", key, "here") }
	}
	a.must(t, renew)
	a.must(t, admit("old"))

	// The old server, which is cut off and whose clock is ahead, changes its own record.
	old := &site{a.Catalog, b, a.now.Add(time.Hour), a.ids}
	old.must(t, func(e Editor) (Records, error) { return e.Advertise("there"), nil })
	a.must(t, renew)
	a.must(t, admit("new"))

	for _, pair := range [][2]*site{{a, old}, {old, a}} {
		merged, _ := pair[0].Merge(pair[1].Records())
		if _, revoked := merged.Revoked("old"); !revoked || merged.ServerWithKey("old").ID != 0 || merged.ServerWithKey("new").ID != b {
			t.Errorf("the server is %+v", merged.Server(b))
		}
	}
}
