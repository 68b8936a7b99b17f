package demo

import (
	"bufio"
	"errors"
	"io"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"cdr.example/cdr/cli/sandbox/sandboxtest"
)

// demoCommand gives the demo a temporary folder of its own, and fails the test
// if anything is left in it.
func demoCommand(t *testing.T, flags ...string) *exec.Cmd {
	t.Helper()
	cmd := exec.CommandContext(t.Context(), sandboxtest.Binary(t), append([]string{"demo"}, flags...)...)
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

func wantStory(t *testing.T, out string) {
	t.Helper()
	for _, want := range []string{"office> START REPLICATE orders;", "lag_ms", "DISCARDED", "| Oak bar stool", "The copies are equal"} {
		if !strings.Contains(out, want) {
			t.Errorf("the output lacks %q:\n%s", want, out)
		}
	}
}

// readTo returns the output up to a line that holds some text.
func readTo(lines *bufio.Scanner, text string) (out string) {
	for !strings.Contains(lines.Text(), text) && lines.Scan() {
		out += lines.Text() + "\n"
	}
	return out
}

func TestCommandNeedsNothingInstalledAndCanKeepItsSites(t *testing.T) {
	t.Parallel()
	cmd := demoCommand(t, "--duration", "100ms", "--keep")
	cmd.Env, cmd.Stderr = append(cmd.Env, "PATH=", "CDR_PG_BIN="), t.Output()
	stdout, err := cmd.StdoutPipe()
	sandboxtest.Must(t, err)
	sandboxtest.Must(t, cmd.Start())
	out := readTo(bufio.NewScanner(stdout), "press Ctrl-C")
	wantStory(t, out)

	login := regexp.MustCompile("CDR_SERVER=.* sql").FindString(out)
	answer, err := exec.CommandContext(t.Context(), "sh", "-c", "echo 'SHOW LAG;' | "+login).CombinedOutput()
	if err != nil || !strings.Contains(string(answer), "van") {
		t.Errorf("%s gives %v: %s", login, err, answer)
	}
	sandboxtest.Must(t, cmd.Process.Signal(os.Interrupt))
	_, err = io.Copy(io.Discard, stdout)
	sandboxtest.Must(t, errors.Join(err, cmd.Wait()))
}

func TestCommandRunsOnPostgreSQL(t *testing.T) {
	t.Parallel()
	out, err := demoCommand(t, "--duration", "100ms", "--engine", "postgres").CombinedOutput()
	if err != nil {
		t.Fatalf("cdr demo: %v\n%s", err, out)
	}
	wantStory(t, string(out))
}

func TestCommandCleansUpWhenInterrupted(t *testing.T) {
	t.Parallel()
	cmd := demoCommand(t, "--duration", "1h")
	var complaints strings.Builder
	cmd.Stderr = &complaints
	stdout, err := cmd.StdoutPipe()
	sandboxtest.Must(t, err)
	sandboxtest.Must(t, cmd.Start())
	readTo(bufio.NewScanner(stdout), "watch the lag")
	sandboxtest.Must(t, cmd.Process.Signal(os.Interrupt))
	_, err = io.Copy(io.Discard, stdout)
	sandboxtest.Must(t, err)
	if err := cmd.Wait(); err == nil || !strings.Contains(complaints.String(), "interrupted") {
		t.Errorf("got exit %v and message %q, want a failure that says interrupted", err, &complaints)
	}
}
