package sandbox_test

import (
	"testing"

	"cdr.example/cdr/cli/sandbox/sandboxtest"
)

func TestDomainOfRealServers(t *testing.T) {
	t.Parallel()
	db := sandboxtest.Database(t, sandboxtest.Cluster(t), "shop")
	domain := sandboxtest.Domain(t, sandboxtest.Config(t, "a", db), sandboxtest.Config(t, "b"))
	joiner := domain[1]
	sandboxtest.Must(t, joiner.Stop())
	sandboxtest.Must(t, joiner.Start(t.Context()))

	out, err := joiner.MariaDB(t.Context(), "SELECT servername FROM syscdrserver ORDER BY 1;")
	sandboxtest.Must(t, err)
	if want := "servername\na\nb\n"; out != want {
		t.Errorf("the client printed %q, want %q", out, want)
	}
	_, err = joiner.MariaDB(t.Context(), "START REPLICATE nothing;")
	wantError(t, err, "30031")
}
