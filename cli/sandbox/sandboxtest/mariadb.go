package sandboxtest

import (
	"fmt"
	"slices"
	"testing"

	"cdr.example/cdr/cli/sandbox"
)

// MariaOptions suit a test: no fsync, and leave for an ordinary account to make triggers on MySQL.
var MariaOptions = slices.Concat(sandbox.MariaNoFsync, []string{"--log-bin-trust-function-creators"})

// MariaDB starts a MariaDB server with MariaOptions, and then the given ones.
func MariaDB(t testing.TB, options ...string) *sandbox.MariaDB {
	t.Helper()
	server, err := sandbox.StartMariaDB(t.Context(), slices.Concat(MariaOptions, options)...)
	Must(t, err)
	closeAtEnd(t, fmt.Sprint("MariaDB on port ", server.Port()), server)
	return server
}

// MariaDatabase creates a database in a server.
func MariaDatabase(t testing.TB, server *sandbox.MariaDB, name string) *sandbox.MariaDatabase {
	t.Helper()
	db, err := server.CreateDatabase(t.Context(), name)
	Must(t, err)
	return db
}
