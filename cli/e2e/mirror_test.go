package e2e

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"cdr.example/cdr/cli/sandbox"
	"cdr.example/cdr/cli/sandbox/sandboxtest"
)

// mirrors runs cdr mirror between two databases.
type mirrors struct {
	t              *testing.T
	source, target database
	// temporary is the processes' $TMPDIR.
	temporary string
}

func newMirrors(t *testing.T) mirrors {
	return mirrors{t, newDatabase(t, sources), newDatabase(t, targets), t.TempDir()}
}

// mirror is one process.
type mirror struct {
	mirrors
	*exec.Cmd
	outputPath string
}

func (m mirrors) start(flags ...string) mirror {
	return m.startLine(append([]string{"mirror", m.source.CDR.URL(), m.target.CDR.URL()}, flags...))
}

func (m mirrors) startLine(args []string) mirror {
	m.t.Helper()
	ctx, cancel := context.WithTimeout(m.t.Context(), sandboxtest.Timeout)
	p := mirror{m, exec.CommandContext(ctx, sandboxtest.Binary(m.t), args...), filepath.Join(m.t.TempDir(), "output")}
	output, err := os.Create(p.outputPath)
	sandboxtest.Must(m.t, err)
	defer output.Close()
	p.Stdout, p.Stderr, p.Env = output, output, append(os.Environ(), "TMPDIR="+m.temporary)
	sandboxtest.Must(m.t, p.Start())
	m.t.Cleanup(func() {
		cancel()
		_ = p.Wait() // it has usually been waited for
		m.t.Logf("cdr mirror %s:\n%s", args[3:], p.output())
	})
	return p
}

func (p mirror) output() string {
	text, err := os.ReadFile(p.outputPath)
	sandboxtest.Must(p.t, err)
	return string(text)
}

func (p mirror) await(text string) mirror {
	p.t.Helper()
	sandboxtest.Eventually(p.t, func(context.Context) error {
		switch output := p.output(); {
		case strings.Contains(output, text):
			return nil
		case strings.Contains(output, "command failed"):
			return sandbox.GiveUp(errors.New("the mirror failed"))
		}
		return fmt.Errorf("it has not printed %q", text)
	})
	return p
}

func (p mirror) signal(s syscall.Signal) mirror {
	sandboxtest.Must(p.t, p.Process.Signal(s))
	return p
}

// exits checks the exit status, and that the output has some texts and no password.
func (p mirror) exits(code int, texts ...string) {
	p.t.Helper()
	if err := p.Wait(); p.ProcessState.ExitCode() != code {
		p.t.Fatalf("it ended with %v, want %d", err, code)
	}
	for _, text := range texts {
		if !strings.Contains(p.output(), text) {
			p.t.Fatalf("it did not print %q", text)
		}
	}
	if strings.Contains(p.output(), p.source.CDR.Password) || strings.Contains(p.output(), p.target.CDR.Password) {
		p.t.Fatal("it printed a password")
	}
}

func (m mirrors) wantNoTrace() {
	m.t.Helper()
	m.source.want(tracesOfCDR, "")
	m.target.want(tracesOfCDR, "")
	if left, err := os.ReadDir(m.temporary); err != nil || len(left) > 0 {
		m.t.Fatalf("the temporary folder holds %v, %v", left, err)
	}
}

func TestMirrorOfTheReadme(t *testing.T) {
	t.Parallel()
	m := newMirrors(t)
	m.source.exec(createItem, insert("item", 1, 1000), `CREATE SCHEMA "Sales"`, `CREATE TABLE "Sales".log (line text, n serial)`)
	readme, err := os.ReadFile("../../README.md")
	sandboxtest.Must(t, err)
	line := strings.Fields(regexp.MustCompile(`(?m)^    cdr mirror .*`).FindString(string(readme)))
	line[2], line[3] = m.source.CDR.URL(), m.target.CDR.URL()

	p := m.startLine(line[1:]).await("Caught up")
	m.source.wantSame(m.target)
	p.await("to target: OK, lag")
	m.source.exec("CREATE TABLE late AS SELECT 1 AS n")
	sandboxtest.AwaitEqual(t, m.source.Database, m.target.Database)
	m.source.exec(insert("item", 1001, 1010), `INSERT INTO "Sales".log VALUES ('last')`)
	p.signal(syscall.SIGINT).exits(0, "Mirroring 2 tables")
	m.source.wantSame(m.target)
	m.wantNoTrace()

	m.target.want(`SELECT nextval('"Sales".log_n_seq') > 1`, "true")

	// Later runs meet a target that has rows.
	m.start("--once").exits(0, "Caught up")
	m.source.exec("DELETE FROM item WHERE id < 10")
	m.start("--once").exits(115, "public.item: 0 missing, 9 extra", "--overwrite")
	m.target.want("SELECT count(*) FROM item", "1010")
	m.wantNoTrace()
	m.start("--once", "--overwrite").exits(0, "Caught up")
	m.source.wantSame(m.target)
	m.wantNoTrace()
}

func TestMirrorResumes(t *testing.T) {
	t.Parallel()
	m, data := newMirrors(t), "--data="+filepath.Join(t.TempDir(), "new")
	m.source.exec(createItem, insert("item", 1, 100), "CREATE UNLOGGED TABLE scratch ()")
	m.start(data, "--tables=missing").exits(29, "public.missing")
	p := m.start(data, "--tables=item").await("Caught up")
	m.start(data, "--tables=item").exits(100, "another")
	p.signal(syscall.SIGKILL).exits(-1)

	m.source.exec(insert("item", 101, 200), "DELETE FROM item WHERE id < 50")
	m.source.exec("ALTER TABLE item ADD COLUMN added serial")
	m.start(data, "--once").exits(53, "--tables 'public.item', one way")
	mirrors{t, m.target, m.source, m.temporary}.start(data, "--tables=item").exits(53, "whose source has another")
	m.start(data, "--once", "--tables", "public.item").exits(0, "Resuming 1 table.", "--remove")
	m.source.wantSame(m.target, "item")

	m.target.exec("ALTER TABLE item ADD CONSTRAINT small CHECK (id <= 200)")
	m.source.exec(insert("item", 201, 201))
	m.start(data, "--once", "--tables=item").exits(114, "constraint small")
	m.target.exec("ALTER TABLE item DROP CONSTRAINT small")
	m.start(data, "--once", "--tables=item").exits(0, "Applied 1 transaction")
	m.source.wantSame(m.target, "item")

	m.source.exec("DELETE FROM item WHERE id > 150")
	m.source.superuser.exec("SELECT pg_drop_replication_slot('" + m.source.releasedSlot() + "')")
	m.start(data, "--once", "--tables=item").exits(115, "--overwrite")
	m.start(data, "--once", "--tables=item", "--overwrite").exits(0)
	m.start(data, "--once", "--tables=item").exits(0)
	m.source.wantSame(m.target, "item")

	m.start(data, "--remove").exits(0, "Removed")
	m.wantNoTrace()
	m.start(data, "--remove").exits(11, "holds no mirror")
}

func TestMirrorBothWays(t *testing.T) {
	t.Parallel()
	m := newMirrors(t)
	m.source.exec(createItem, insert("item", 1, 100), "CREATE TABLE keyless (n int)")
	m.start("--both-ways").exits(18, "keyless")
	p := m.start("--both-ways", "--except=keyless").await("Caught up")
	m.source.exec("DELETE FROM item WHERE id <= 10")
	m.target.exec(insert("item", 101, 120))
	p.await("to source: OK").signal(syscall.SIGHUP).exits(0)
	m.source.want("SELECT count(*) FROM item", "110")
	m.source.wantSame(m.target, "item")
	m.source.want("SELECT relreplident FROM pg_class WHERE relname = 'item'", "d")
	m.wantNoTrace()

	m.target.exec("DELETE FROM item WHERE id > 50")
	m.start("--both-ways", "--except=keyless", "--once", "--overwrite").exits(0)
	m.target.want("SELECT count(*) FROM item", "110")
	m.source.wantSame(m.target, "item")
}

func TestMirrorNamesAllThatIsMissing(t *testing.T) {
	t.Parallel()
	m := newMirrors(t)
	m.start().exits(29, "has no tables")
	m.source.exec(createItem, "CREATE UNLOGGED TABLE scratch ()", "CREATE UNLOGGED TABLE spare ()", "CREATE TABLE price (n numeric PRIMARY KEY)")
	m.target.exec("CREATE TABLE price (n int PRIMARY KEY)")
	m.start().exits(101, "scratch", "spare", "price", "nothing was changed")
	mirrors{t, m.source, m.source, m.temporary}.start("--tables=item,price").exits(20, "own table")

	m.source = ownDatabase(t, sandbox.Setting("wal_level", "replica"))
	m.source.exec(createItem)
	m.source.alter("ALTER ROLE {cdr} NOSUPERUSER NOREPLICATION")
	m.target.alter("ALTER ROLE {cdr} NOSUPERUSER", "REVOKE CREATE ON DATABASE {db} FROM {cdr}", "REVOKE {app} FROM {cdr}")
	m.start().exits(7, "wal_level = logical", m.source.expand("ALTER ROLE {cdr} REPLICATION"), m.target.expand("GRANT CREATE ON DATABASE {db}"))

	m.source.stop()
	wrong := strings.Replace(m.target.CDR.URL(), "@", "x@", 1)
	m.startLine([]string{"mirror", m.source.CDR.URL(), wrong}).exits(5, "cannot connect to database source", "cannot connect to database target")
	m.startLine([]string{"mirror", m.source.CDR.URL(), wrong + "&port=none"}).exits(6, "target")
	m.source.start()
	m.target.want("SELECT tablename FROM pg_tables WHERE schemaname = 'public'", "price")
	m.wantNoTrace()
}
