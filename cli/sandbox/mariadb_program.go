package sandbox

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

const mariaSuperuser = "admin"

// mysqld is a MariaDB or MySQL server program, in an installation's folder.
type mysqld struct {
	installation
	name  string
	mysql bool
}

// findMysqld takes $CDR_MYSQLD, else the mariadbd on the PATH or in /usr/sbin.
func findMysqld(ctx context.Context) (mysqld, error) {
	path, err := exec.LookPath("mariadbd")
	if named := os.Getenv("CDR_MYSQLD"); named != "" {
		path, err = exec.LookPath(named)
	} else if err != nil {
		path, err = exec.LookPath("/usr/sbin/mariadbd")
	}
	if err != nil {
		return mysqld{}, fmt.Errorf("find MariaDB: %w; install it (Debian and Ubuntu: apt-get install mariadb-server-core), or set CDR_MYSQLD to the server program", err)
	}
	version, err := output(exec.CommandContext(ctx, path, "--no-defaults", "--version"))
	if err != nil {
		return mysqld{}, err
	}
	owner, err := unprivilegedAccount()
	return mysqld{installation{filepath.Dir(path), owner}, filepath.Base(path), !strings.Contains(version, "MariaDB")}, err
}

func (p mysqld) path() string { return filepath.Join(p.bin, p.name) }

// command prepares the server to run on the folder data in dir.
func (p mysqld) command(ctx context.Context, dir string, options ...string) *exec.Cmd {
	common := []string{"--no-defaults", "--basedir=" + filepath.Dir(p.bin), "--datadir=" + filepath.Join(dir, "data"), "--tmpdir=" + dir, "--innodb-log-file-size=16M"}
	if p.mysql {
		common[len(common)-1] = "--innodb-redo-log-capacity=16M"
	}
	return p.serverCommand(ctx, dir, p.name, slices.Concat(common, options)...)
}

// initialize makes a data directory in which only the superuser can log in.
func (p mysqld) initialize(ctx context.Context) (_ template, err error) {
	dir, err := p.tempDir()
	if err != nil {
		return template{}, err
	}
	defer func() { err = errors.Join(err, os.RemoveAll(dir)) }()

	password, data := rand.Text(), filepath.Join(dir, "data")
	account := fmt.Sprintf("CREATE USER %[1]s IDENTIFIED BY '%s';\nGRANT ALL ON *.* TO %[1]s WITH GRANT OPTION;\n", mariaSuperuser, password)
	if err := errors.Join(os.Mkdir(data, 0o700), p.handOver(data)); err != nil {
		return template{}, err
	}
	if p.mysql {
		err = p.initializeMySQL(ctx, dir, account)
	} else {
		err = p.bootstrap(ctx, dir, account)
	}
	if err != nil {
		return template{}, err
	}
	return newTemplate(data, password)
}

// bootstrap does the needful part of mariadb-install-db, which is slower and does not run from an unpacked package alone.
func (p mysqld) bootstrap(ctx context.Context, dir, account string) error {
	found, _ := filepath.Glob(filepath.Join(filepath.Dir(p.bin), "share", "m*", "m*_system_tables.sql")) // no match is dealt with below
	if len(found) == 0 {
		return fmt.Errorf("find the script that makes the system tables of %s", p.path())
	}
	tables, err := os.ReadFile(found[0])
	if err != nil {
		return err
	}
	cmd := p.command(ctx, dir, "--bootstrap")
	cmd.Stdin = strings.NewReader("CREATE DATABASE mysql;\nUSE mysql;\n" + string(tables) + "\nFLUSH PRIVILEGES;\n" + account)
	_, err = output(cmd)
	return err
}

func (p mysqld) initializeMySQL(ctx context.Context, dir, account string) error {
	script := filepath.Join(dir, "account.sql")
	if err := p.writeFile(script, []byte(account)); err != nil {
		return err
	}
	if _, err := output(p.command(ctx, dir, "--initialize", "--init-file="+script)); err != nil {
		return err
	}
	// Each copy then makes a server_uuid of its own.
	return os.Remove(filepath.Join(dir, "data", "auto.cnf"))
}
