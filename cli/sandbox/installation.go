package sandbox

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
)

const installHint = "install PostgreSQL 14 or later (Debian and Ubuntu: apt-get install postgresql), " +
	"or set CDR_PG_BIN to the folder that holds initdb and postgres"

// installation is a database's programs and the account that runs them.
type installation struct {
	bin   string
	owner *syscall.Credential // nil for our own account
}

func findInstallation(ctx context.Context) (installation, error) {
	bin, err := findBinaries(ctx)
	if err != nil {
		return installation{}, fmt.Errorf("find PostgreSQL: %w; %s", err, installHint)
	}
	owner, err := unprivilegedAccount()
	return installation{bin: bin, owner: owner}, err
}

func findBinaries(ctx context.Context) (string, error) {
	if dir := os.Getenv("CDR_PG_BIN"); dir != "" {
		if !holdsServer(dir) {
			return "", fmt.Errorf("CDR_PG_BIN is %s, which lacks initdb or postgres", dir)
		}
		return filepath.Abs(dir)
	}
	if dir := newestVersion("/usr/lib/postgresql"); dir != "" {
		return dir, nil
	}
	if out, err := output(exec.CommandContext(ctx, "pg_config", "--bindir")); err == nil {
		if dir := strings.TrimSpace(out); holdsServer(dir) {
			return dir, nil
		}
	}
	initdb, err := exec.LookPath("initdb")
	if err != nil {
		return "", err
	}
	return filepath.Dir(initdb), nil
}

// newestVersion picks from root/VERSION/bin, passing over client-only versions.
func newestVersion(root string) (bin string) {
	entries, _ := os.ReadDir(root) // a missing folder holds no versions
	newest := 0
	for _, entry := range entries {
		dir := filepath.Join(root, entry.Name(), "bin")
		if version, err := strconv.Atoi(entry.Name()); err == nil && version > newest && holdsServer(dir) {
			newest, bin = version, dir
		}
	}
	return bin
}

func holdsServer(dir string) bool {
	_, noInitdb := os.Stat(filepath.Join(dir, "initdb"))
	_, noPostgres := os.Stat(filepath.Join(dir, "postgres"))
	return noInitdb == nil && noPostgres == nil
}

// unprivilegedAccount picks who runs PostgreSQL, which refuses to run as root.
func unprivilegedAccount() (*syscall.Credential, error) {
	if os.Geteuid() != 0 {
		return nil, nil
	}
	account, err := user.Lookup("postgres")
	if err != nil {
		account, err = user.Lookup("nobody")
	}
	if err != nil {
		return nil, fmt.Errorf("find an account to run PostgreSQL (postgres or nobody): %w", err)
	}
	uid, badUID := strconv.Atoi(account.Uid)
	gid, badGID := strconv.Atoi(account.Gid)
	if err := errors.Join(badUID, badGID); err != nil {
		return nil, fmt.Errorf("read account %s: %w", account.Username, err)
	}
	return &syscall.Credential{Uid: uint32(uid), Gid: uint32(gid)}, nil
}

// serverCommand prepares a program to run in dir as the cluster's owner.
func (in installation) serverCommand(ctx context.Context, dir, program string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, filepath.Join(in.bin, program), args...)
	cmd.Dir = dir
	cmd.Env = environment("LC_ALL=C")
	cmd.SysProcAttr = &syscall.SysProcAttr{Credential: in.owner}
	return cmd
}

// tempDir makes a folder that only the cluster's owner may enter.
func (in installation) tempDir() (string, error) {
	dir, err := os.MkdirTemp("", "cdr-db-")
	if err != nil {
		return "", fmt.Errorf("make cluster folder: %w", err)
	}
	if err := in.handOver(dir); err != nil {
		return "", errors.Join(err, os.Remove(dir))
	}
	return dir, nil
}

// handOver gives one file or folder to the cluster's owner.
func (in installation) handOver(path string) error {
	if in.owner == nil {
		return nil
	}
	return os.Lchown(path, int(in.owner.Uid), int(in.owner.Gid))
}

func (in installation) writeFile(path string, content []byte) error {
	if err := os.WriteFile(path, content, 0o600); err != nil {
		return err
	}
	return in.handOver(path)
}
