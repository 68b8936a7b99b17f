package sandbox_test

import (
	"os"
	"path/filepath"
	"testing"

	"cdr.example/cdr/cli/sandbox/sandboxtest"
)

func TestMariaDB(t *testing.T) {
	t.Parallel()
	server := sandboxtest.MariaDB(t)
	db := sandboxtest.MariaDatabase(t, server, "shop")
	wantAnswer(t, db.App, "SELECT @@bind_address, @@log_bin, @@binlog_format", "127.0.0.1|1|ROW")
	root, err := server.Login("root", "", "")
	sandboxtest.Must(t, err)
	wantError(t, root.PingContext(t.Context()), "Access denied")

	sandboxtest.Exec(t, db.App, "CREATE TABLE t (n int); INSERT INTO t VALUES (1)")
	sandboxtest.Must(t, server.Kill())
	backup, err := server.Backup()
	sandboxtest.Must(t, err)
	sandboxtest.Must(t, server.Start(t.Context()))
	sandboxtest.Exec(t, db.App, "INSERT INTO t VALUES (2)")
	sandboxtest.Must(t, server.Stop())
	sandboxtest.Must(t, server.Restore(backup))
	sandboxtest.Must(t, server.Start(t.Context()))
	wantAnswer(t, db.App, "SELECT n FROM t", "1")

	sandboxtest.Must(t, server.Close())
	if _, err := os.Stat(filepath.Dir(server.DataDir())); !os.IsNotExist(err) || server.Running() {
		t.Errorf("after Close, the folder or the process is still there (error %v)", err)
	}
}
