package demo

import (
	"bufio"
	"io"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"

	"cdr.example/cdr/cli/sandbox/sandboxtest"
)

func TestShoppersCountWhatTheyCommit(t *testing.T) {
	t.Parallel()
	db := sandboxtest.Database(t, sandboxtest.Cluster(t), "shop")
	sandboxtest.Exec(t, db.App, shopScript)
	s := startShoppers(t.Context(), db.App)
	sandboxtest.Must(t, s.await(t.Context(), 150))
	sandboxtest.Must(t, s.stop())
	got := sandboxtest.Query(t, db.App, "SELECT max(id) - 20000 FROM orders")
	if want := strconv.FormatInt(s.orders.Load(), 10); got != want {
		t.Errorf("the shop took %s orders, but the shoppers count %s", got, want)
	}

	counts, err := countRows(t.Context(), db, db)
	sandboxtest.Must(t, err)
	var out strings.Builder
	sandboxtest.Must(t, (&narrator{out: &out}).table(counts))
	if want := "| products    | 500           | 500            |"; !strings.Contains(out.String(), want) {
		t.Errorf("the table lacks %q:\n%s", want, &out)
	}
}

// demoCommand gives the demo a temporary folder of its own, and fails the test
// if anything is left in it.
func demoCommand(t *testing.T, duration string) *exec.Cmd {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), sandboxtest.Binary(t), "demo", "--duration", duration)
	dir, err := os.MkdirTemp("", "demo-") // t.TempDir is closed to PostgreSQL's user
	sandboxtest.Must(t, err)
	t.Cleanup(func() {
		if err := os.Remove(dir); err != nil {
			t.Errorf("the demo left files behind: %v", err)
			sandboxtest.Must(t, os.RemoveAll(dir))
		}
	})
	sandboxtest.Must(t, os.Chmod(dir, 0o711))
	cmd.Env = append(os.Environ(), "TMPDIR="+dir)
	return cmd
}

func TestCommandEndsWithEqualCopies(t *testing.T) {
	t.Parallel()
	out, err := demoCommand(t, "300ms").CombinedOutput()
	if err != nil {
		t.Fatalf("cdr demo: %v\n%s", err, out)
	}
	for _, want := range []string{"store> START GROUP shop;", "lag_ms", "The copies are equal"} {
		if !strings.Contains(string(out), want) {
			t.Errorf("the output lacks %q:\n%s", want, out)
		}
	}
}

func TestCommandCleansUpWhenInterrupted(t *testing.T) {
	t.Parallel()
	cmd := demoCommand(t, "1h")
	var complaints strings.Builder
	cmd.Stderr = &complaints
	stdout, err := cmd.StdoutPipe()
	sandboxtest.Must(t, err)
	sandboxtest.Must(t, cmd.Start())
	for lines := bufio.NewScanner(stdout); lines.Scan(); {
		if strings.Contains(lines.Text(), "Watch the lag") {
			sandboxtest.Must(t, cmd.Process.Signal(os.Interrupt))
			break
		}
	}
	_, err = io.Copy(io.Discard, stdout)
	sandboxtest.Must(t, err)
	if err := cmd.Wait(); err == nil || !strings.Contains(complaints.String(), "interrupted") {
		t.Errorf("got exit %v and message %q, want a failure that says interrupted", err, &complaints)
	}
}
