package sandboxtest

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
)

// Binary returns the cdr program: $CDR_BIN if that is set, and otherwise a build
// of this source tree, made once per test process.
func Binary(t testing.TB) string {
	t.Helper()
	if path := os.Getenv("CDR_BIN"); path != "" {
		return path
	}
	path, err := buildOnce()
	Must(t, err)
	return path
}

var buildOnce = sync.OnceValues(build)

// build writes to the tree's ignored bin folder, because a test process has no
// hook at which it could remove a temporary file. There the go command also
// skips the link when nothing has changed.
func build() (string, error) {
	module, err := goCommand("", "list", "-m", "-f", "{{.Dir}}")
	if err != nil {
		return "", err
	}
	dir := filepath.Join(strings.TrimSpace(module), "bin", "test")
	held, err := lock(dir)
	if err != nil {
		return "", fmt.Errorf("lock %s: %w", dir, err)
	}
	defer held.Close()
	path := filepath.Join(dir, "cdr")
	_, err = goCommand(dir, "build", "-buildvcs=false", "-tags", "gms_pure_go", "-o", path, "cdr.example/cdr/cli/cdr")
	return path, err
}

// lock keeps the tests of other packages from building into dir, until the
// returned file is closed.
func lock(dir string) (*os.File, error) {
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return nil, err
	}
	file, err := os.Open(dir)
	if err != nil {
		return nil, err
	}
	if err := syscall.Flock(int(file.Fd()), syscall.LOCK_EX); err != nil {
		return nil, errors.Join(err, file.Close())
	}
	return file, nil
}

func goCommand(dir string, args ...string) (string, error) {
	var complaints strings.Builder
	cmd := exec.Command("go", args...)
	cmd.Dir = dir
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0")
	cmd.Stderr = &complaints
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("go %s: %w\n%s", args[0], err, complaints.String())
	}
	return string(out), nil
}
