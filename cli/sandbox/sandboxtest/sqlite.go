package sandboxtest

import (
	"testing"

	"cdr.example/cdr/cli/sandbox"
)

// SQLite makes an empty file, whose application does not wait for the disk.
func SQLite(t testing.TB) *sandbox.SQLite {
	t.Helper()
	db, err := sandbox.CreateSQLite(t.Context(), t.TempDir(), "shop", "synchronous(off)")
	Must(t, err)
	t.Cleanup(func() { Must(t, db.Close()) })
	return db
}
