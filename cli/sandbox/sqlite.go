package sandbox

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"net/url"
	"os/exec"
	"path/filepath"
	"strings"

	_ "modernc.org/sqlite" // the driver
)

// SQLite is a database file, with its application's connections. Those wait for locks.
type SQLite struct {
	*sql.DB
	Path string
}

// CreateSQLite makes an empty database in a folder. Pragmas are written as in "synchronous(off)".
func CreateSQLite(ctx context.Context, dir, name string, pragmas ...string) (*SQLite, error) {
	path := filepath.Join(dir, name+".db")
	query := url.Values{"_txlock": {"immediate"}, "_pragma": append([]string{"busy_timeout(30000)"}, pragmas...)}
	db, err := sql.Open("sqlite", (&url.URL{Scheme: "file", Path: path, RawQuery: query.Encode()}).String())
	if err != nil {
		return nil, fmt.Errorf("create %s: %w", path, err)
	}
	if _, err := db.ExecContext(ctx, "VACUUM"); err != nil {
		return nil, errors.Join(fmt.Errorf("create %s: %w", path, err), db.Close())
	}
	return &SQLite{db, path}, nil
}

// URL is its address in --db.
func (db *SQLite) URL() string { return "sqlite:" + db.Path }

// LocalAs offers the database to a server under a name.
func (db *SQLite) LocalAs(name string) LocalDatabase { return LocalDatabase{Name: name, URL: db.URL()} }

// Shell feeds a script to the real sqlite3 shell, and returns what it prints. The first failed statement ends it with an error.
func (db *SQLite) Shell(ctx context.Context, script string) (string, error) {
	shell, err := exec.LookPath("sqlite3")
	if err != nil {
		return "", fmt.Errorf("find the sqlite3 shell: %w; install it (Debian and Ubuntu: apt-get install sqlite3)", err)
	}
	cmd := exec.CommandContext(ctx, shell, "-init", "/dev/null", "-batch", "-bail", "-cmd", ".timeout 30000", db.Path)
	cmd.Env, cmd.Stdin = environment(), strings.NewReader(script)
	return output(cmd)
}
