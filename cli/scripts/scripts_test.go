package scripts

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"

	"cdr.example/cdr/cli/sandbox"
	"cdr.example/cdr/cli/sandbox/sandboxtest"
)

func TestScripts(t *testing.T) {
	binary, cluster := sandboxtest.Binary(t), sandboxtest.Cluster(t, sandbox.Setting("max_connections", "300"))
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Setup: func(env *testscript.Env) error {
			env.Values[worldKey{}] = &world{t: t, binary: binary, cluster: cluster, sites: map[string]site{}}
			env.Setenv("PATH", filepath.Join(env.WorkDir, ".bin")+string(os.PathListSeparator)+env.Getenv("PATH"))
			env.Setenv("CDR_PASSWORD_DIR", env.WorkDir)
			env.Setenv("TZ", "UTC")
			return errors.Join(os.Mkdir(filepath.Join(env.WorkDir, ".bin"), 0o700), os.Symlink(binary, filepath.Join(env.WorkDir, ".bin", "cdr")))
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"serve": command(1, (*world).serve), "kill-server": command(1, (*world).kill), "restart": command(1, (*world).restart),
			"remember": command(1, (*world).remember),
			"cluster":  command(1, (*world).startCluster),
			"pg":       command(2, (*world).pg), "pg-admin": command(2, (*world).pgAdmin), "equal": command(2, (*world).equal),
			"cdr": command(0, (*world).cdr), "fails": command(1, (*world).fails), "await": command(2, (*world).await),
		},
	})
}

type worldKey struct{}

func command(least int, run func(*world, *testscript.TestScript, []string)) func(*testscript.TestScript, bool, []string) {
	return func(ts *testscript.TestScript, negated bool, args []string) {
		if negated || len(args) < least {
			ts.Fatalf("bad usage: see doc.go")
		}
		run(ts.Value(worldKey{}).(*world), ts, args)
	}
}

func (*world) cdr(ts *testscript.TestScript, args []string) { ts.Check(ts.Exec("cdr", args...)) }

func (*world) remember(ts *testscript.TestScript, args []string) {
	ts.Setenv(args[0], strings.TrimSpace(ts.ReadFile("stdout")))
}

func (*world) fails(ts *testscript.TestScript, args []string) {
	code, err := args[0], ts.Exec("cdr", args[1:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); !ok || fmt.Sprint(exit.ExitCode()) != code {
		ts.Fatalf("got %v, want exit status %s", err, code)
	}
	if !regexp.MustCompile(`(?ms)^command failed -- \S.* \(` + code + `\)\n\z`).MatchString(ts.ReadFile("stderr")) {
		ts.Fatalf("the message is not that of code %s", code)
	}
}

func (w *world) await(ts *testscript.TestScript, args []string) {
	pattern := regexp.MustCompile("(?m)" + args[0])
	ts.Check(sandbox.Until(w.t.Context(), sandboxtest.Timeout, func(context.Context) error {
		if err := ts.Exec("cdr", args[1:]...); err != nil {
			return sandbox.GiveUp(err)
		}
		if !pattern.MatchString(ts.ReadFile("stdout")) {
			return fmt.Errorf("no match for %s", pattern)
		}
		return nil
	}))
}

func (w *world) pg(ts *testscript.TestScript, args []string) {
	w.query(ts, args, func(db *sandbox.Database) *sandbox.Login { return db.App })
}

func (w *world) pgAdmin(ts *testscript.TestScript, args []string) {
	w.query(ts, args, func(db *sandbox.Database) *sandbox.Login { return db.Superuser })
}

func (w *world) query(ts *testscript.TestScript, args []string, as func(*sandbox.Database) *sandbox.Login) {
	for name := range strings.SplitSeq(args[0], ",") {
		for _, statement := range args[1:] {
			result, err := sandbox.Query(w.t.Context(), as(w.site(ts, name).database), statement)
			ts.Check(err)
			fmt.Fprintln(ts.Stdout(), result)
		}
	}
}

func (w *world) equal(ts *testscript.TestScript, args []string) {
	w.cdr(ts, []string{"sql", "-c", args[0], "-e", "WAIT FOR REPLICATION"})
	for _, name := range args[1:] {
		ts.Check(sandbox.Compare(w.t.Context(), w.site(ts, args[0]).database, w.site(ts, name).database))
	}
}
