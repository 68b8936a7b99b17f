package sandbox_test

import (
	"context"
	"errors"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"cdr.example/cdr/cli/sandbox"
	"cdr.example/cdr/cli/sandbox/sandboxtest"
)

func standInConfig(flags ...string) sandbox.ServerConfig {
	return sandbox.ServerConfig{
		Binary:    os.Args[0],
		Name:      "a",
		Databases: []sandbox.LocalDatabase{{Name: "shop", URL: "postgres://app:secret@127.0.0.1/shop"}},
		Flags:     flags,
	}
}

func TestServerRestarts(t *testing.T) {
	t.Parallel()
	server := sandboxtest.Server(t, standInConfig())
	wantError(t, server.Start(t.Context()), "it is running")
	sandboxtest.Must(t, server.Kill())
	sandboxtest.Must(t, server.Start(t.Context()))
	sandboxtest.Must(t, server.Pause())
	sandboxtest.Must(t, server.Stop())

	log := server.Log()
	if starts := strings.Count(log, "--sql "+server.SQLAddr()); starts != 2 {
		t.Errorf("the log shows %d starts on the same port, want 2", starts)
	}
	if strings.Contains(log, "secret") || strings.Contains(log, server.Password) {
		t.Error("a password is on the command line")
	}
}

func TestServerFailuresShowTheLog(t *testing.T) {
	t.Parallel()
	_, err := sandbox.StartServer(t.Context(), standInConfig("--fail-at-start"))
	wantError(t, err, "refusing to start")
	wantError(t, sandboxtest.Server(t, standInConfig("--fail-at-stop")).Stop(), "refusing to stop cleanly")
}

func TestReservedPortsAreDistinctAndFree(t *testing.T) {
	t.Parallel()
	seen := map[int]bool{}
	for range 500 { // enough for random choices to collide
		port, err := sandbox.ReservePort()
		sandboxtest.Must(t, err)
		t.Cleanup(func() { sandboxtest.Must(t, port.Close()) })
		if seen[port.Number()] {
			t.Fatalf("port %d was given twice", port.Number())
		}
		seen[port.Number()] = true
		listener, err := net.Listen("tcp", port.Addr())
		sandboxtest.Must(t, err)
		sandboxtest.Must(t, listener.Close())
	}
}

func TestUntil(t *testing.T) {
	t.Parallel()
	notYet := errors.New("not yet")
	err := sandbox.Until(t.Context(), 20*time.Millisecond, func(context.Context) error { return notYet })
	if !errors.Is(err, notYet) || !errors.Is(err, context.DeadlineExceeded) {
		t.Errorf("after the time-out: got %v", err)
	}
	err = sandbox.Until(t.Context(), time.Hour, func(context.Context) error { return sandbox.GiveUp(notYet) })
	if !errors.Is(err, notYet) {
		t.Errorf("after giving up: got %v", err)
	}
}
