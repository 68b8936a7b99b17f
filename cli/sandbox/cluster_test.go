package sandbox_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"cdr.example/cdr/cli/sandbox"
	"cdr.example/cdr/cli/sandbox/sandboxtest"
)

func wantAnswer(t *testing.T, db sandbox.Querier, query, want string) {
	t.Helper()
	if got := sandboxtest.Query(t, db, query); got != want {
		t.Errorf("%s: got %q, want %q", query, got, want)
	}
}

func wantError(t *testing.T, err error, part string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), part) {
		t.Errorf("got error %v, want one with %q", err, part)
	}
}

func TestClusterDefaults(t *testing.T) {
	t.Parallel()
	cluster, err := sandbox.StartCluster(t.Context(), sandbox.Setting("work_mem", "7MB"))
	sandboxtest.Must(t, err)
	defer cluster.Close()
	wantAnswer(t, cluster.Superuser, `SELECT current_setting('fsync'), current_setting('wal_level'),
		current_setting('listen_addresses'), current_setting('work_mem')`, "on|logical|127.0.0.1|7MB")
	wantAnswer(t, cluster.Superuser, "SELECT DISTINCT auth_method FROM pg_hba_file_rules", "scram-sha-256")

	stranger, err := cluster.Login("postgres", "postgres", "postgres")
	sandboxtest.Must(t, err)
	wantError(t, stranger.PingContext(t.Context()), "password authentication failed")

	sandboxtest.Must(t, cluster.Close())
	if _, err := os.Stat(filepath.Dir(cluster.DataDir())); !os.IsNotExist(err) {
		t.Errorf("after Close, the folder is still there (error %v)", err)
	}
}

func TestStartErrorsNameTheCause(t *testing.T) {
	_, err := sandbox.StartCluster(t.Context(), sandbox.Setting("no_such_setting", "1"))
	wantError(t, err, "no_such_setting")

	t.Setenv("CDR_PG_BIN", t.TempDir())
	_, err = sandbox.StartCluster(t.Context())
	wantError(t, err, "apt-get install postgresql")
}

func TestKillThenRecover(t *testing.T) {
	t.Parallel()
	cluster := sandboxtest.Cluster(t)
	db := sandboxtest.Database(t, cluster, "shop")
	sandboxtest.Exec(t, db.App, "CREATE TABLE t AS SELECT 1 AS n")
	open, err := db.App.BeginTx(t.Context(), nil)
	sandboxtest.Must(t, err)
	defer open.Rollback()
	sandboxtest.Exec(t, open, "INSERT INTO t VALUES (2)")

	sandboxtest.Must(t, cluster.Kill())
	sandboxtest.Must(t, cluster.Start(t.Context()))
	wantAnswer(t, db.App, "TABLE t", "1")
	if !strings.Contains(cluster.Log(), "automatic recovery in progress") {
		t.Error("the cluster did not go through crash recovery")
	}
}

func TestBackupAndRestore(t *testing.T) {
	t.Parallel()
	cluster := sandboxtest.Cluster(t)
	db := sandboxtest.Database(t, cluster, "shop")
	sandboxtest.Exec(t, db.App, "CREATE TABLE t AS SELECT 1 AS n")
	_, err := cluster.Backup()
	wantError(t, err, "stop it first")

	sandboxtest.Must(t, cluster.Stop())
	backup, err := cluster.Backup()
	sandboxtest.Must(t, err)
	sandboxtest.Must(t, cluster.Start(t.Context()))
	sandboxtest.Exec(t, db.App, "INSERT INTO t VALUES (2)")

	sandboxtest.Must(t, cluster.Stop())
	sandboxtest.Must(t, cluster.Restore(backup))
	sandboxtest.Must(t, cluster.Start(t.Context(), sandbox.Setting("wal_level", "replica")))
	wantAnswer(t, db.App, "SELECT n, current_setting('wal_level') FROM t", "1|replica")
}

func TestDatabaseRoles(t *testing.T) {
	t.Parallel()
	cluster := sandboxtest.Cluster(t)
	db := sandboxtest.Database(t, cluster, `My "shop"/?'`, sandbox.Encoding("LATIN1"))
	const rights = "SELECT rolsuper, rolreplication FROM pg_roles WHERE rolname = current_user"
	wantAnswer(t, db.App, rights, "false|false")
	wantAnswer(t, db.CDR, rights, fmt.Sprint(cluster.Version < 15, "|true"))
	wantAnswer(t, db.App, "SHOW server_encoding", "LATIN1")

	sandboxtest.Exec(t, db.App, "CREATE TABLE t (n int PRIMARY KEY)")
	sandboxtest.Exec(t, db.CDR, "CREATE SCHEMA cdr", "CREATE PUBLICATION p FOR TABLE t",
		"SELECT pg_create_logical_replication_slot('s', 'pgoutput')",
		"SET session_replication_role = replica; INSERT INTO t VALUES (1)")
	wantAnswer(t, db.App, "TABLE t", "1")
}

func TestDatabasesInParallel(t *testing.T) {
	t.Parallel()
	cluster := sandboxtest.Cluster(t)
	var group errgroup.Group
	for i := range 6 {
		group.Go(func() error {
			_, err := cluster.CreateDatabase(t.Context(), fmt.Sprint("db", i))
			return err
		})
	}
	sandboxtest.Must(t, group.Wait())
	wantAnswer(t, cluster.Superuser, "SELECT count(*) FROM pg_database WHERE datname LIKE 'db_'", "6")
}

func TestClientPrograms(t *testing.T) {
	t.Parallel()
	db := sandboxtest.Database(t, sandboxtest.Cluster(t), "shop")
	script := filepath.Join(t.TempDir(), "load.sql")
	sandboxtest.Must(t, os.WriteFile(script, []byte("CREATE TABLE t AS SELECT 'é'; SELECT 1/0; DROP TABLE t;"), 0o600))
	wantError(t, db.App.RunFile(t.Context(), script), "division by zero")
	wantAnswer(t, db.App, "TABLE t", "é")

	_, err := db.App.Pgbench(t.Context(), "--initialize", "--init-steps=dt")
	sandboxtest.Must(t, err)
	wantAnswer(t, db.App, "SELECT count(*) FROM pgbench_accounts", "0")
}
