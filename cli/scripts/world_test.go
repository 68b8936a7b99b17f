package scripts

import (
	"fmt"
	"io"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"cdr.example/cdr/cli/sandbox"
)

// world is the sites of one script. Scripts share a cluster, unless they ask for their own.
type world struct {
	t       *testing.T
	binary  string
	cluster *sandbox.Cluster
	sites   map[string]site
	hosts   string
}

type site struct {
	server   *sandbox.Server
	database *sandbox.Database
}

func (w *world) site(ts *testscript.TestScript, name string) site {
	s, found := w.sites[name]
	if !found {
		ts.Fatalf("no server %s", name)
	}
	return s
}

func (w *world) startCluster(ts *testscript.TestScript, args []string) {
	name, value, _ := strings.Cut(args[0], "=")
	option := sandbox.Setting(name, value)
	if name == "clock" {
		offset, err := time.ParseDuration(value)
		ts.Check(err)
		option, err = sandbox.ClockOffset(offset)
		ts.Check(err)
	}
	cluster, err := sandbox.StartCluster(w.t.Context(), sandbox.NoFsync(), option)
	ts.Check(err)
	w.closeAtEnd(ts, cluster)
	w.cluster = cluster
}

func (w *world) closeAtEnd(ts *testscript.TestScript, started io.Closer) {
	ts.Defer(func() {
		if err := started.Close(); err != nil {
			w.t.Errorf("script %s: %v", ts.Name(), err)
		}
	})
}

// serve also sets $NAME_sql to the server's address.
func (w *world) serve(ts *testscript.TestScript, args []string) {
	name := args[0]
	db, err := w.cluster.CreateDatabase(w.t.Context(), ts.Name()+"_"+name)
	ts.Check(err)
	server, err := sandbox.StartServer(w.t.Context(), sandbox.ServerConfig{
		Binary: w.binary, Name: "g_" + name, Databases: []sandbox.LocalDatabase{db.LocalAs("stores")}, Flags: args[1:],
	})
	ts.Check(err)
	w.closeAtEnd(ts, server)
	ts.Defer(func() { ts.Logf("log of server %s:\n%s", server.Name, server.Log()) })
	w.sites[name] = site{server, db}
	ts.Setenv(name+"_sql", server.SQLAddr())
	w.publish(ts, name, server)
}

// publish numbers the servers 10, 20 and so on.
func (w *world) publish(ts *testscript.TestScript, name string, server *sandbox.Server) {
	host, port, err := net.SplitHostPort(server.SQLAddr())
	ts.Check(err)
	w.hosts += fmt.Sprintf("g_%s group - - i=%d\n%[1]s onsoctcp %[3]s %s g=g_%[1]s\n", name, 10*len(w.sites), host, port)
	ts.Check(os.WriteFile(ts.MkAbs("sqlhosts"), []byte(w.hosts), 0o600))
	ts.Check(os.WriteFile(ts.MkAbs(server.Name+".password"), []byte(server.Password+"\n"), 0o600))
	if len(w.sites) == 1 {
		ts.Setenv("INFORMIXSQLHOSTS", ts.MkAbs("sqlhosts"))
		ts.Setenv("INFORMIXSERVER", name)
	}
}

func (w *world) kill(ts *testscript.TestScript, args []string) {
	ts.Check(w.site(ts, args[0]).server.Kill())
}

func (w *world) restart(ts *testscript.TestScript, args []string) {
	ts.Check(w.site(ts, args[0]).server.Start(w.t.Context()))
}
