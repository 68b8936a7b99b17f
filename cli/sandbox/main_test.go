package sandbox_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"os/signal"
	"slices"
	"syscall"
	"testing"

	"cdr.example/cdr/cli/sandbox"
)

// TestMain lets the test binary play the child processes that some tests need.
func TestMain(m *testing.M) {
	switch {
	case slices.Contains(os.Args, "serve"):
		standInServer()
	case slices.Contains(os.Args, "hold-cluster"):
		holdCluster()
	default:
		m.Run()
	}
}

// standInServer has the outline of `cdr serve`, and misbehaves on request.
func standInServer() {
	fmt.Println("arguments:", os.Args[1:])
	if slices.Contains(os.Args, "--fail-at-start") {
		log.Fatal("refusing to start")
	}
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, syscall.SIGTERM)
	http.HandleFunc("/healthz", func(http.ResponseWriter, *http.Request) {})
	go func() { log.Fatal(http.ListenAndServe(os.Args[slices.Index(os.Args, "--http")+1], nil)) }()
	<-stop
	if slices.Contains(os.Args, "--fail-at-stop") {
		log.Fatal("refusing to stop cleanly")
	}
}

// holdCluster prints a new cluster's data directory and waits for the end of input.
func holdCluster() {
	cluster, err := sandbox.StartCluster(context.Background(), sandbox.NoFsync())
	if err != nil {
		log.Fatal(err)
	}
	defer cluster.Close()
	fmt.Println(cluster.DataDir())
	_, _ = io.Copy(io.Discard, os.Stdin)
}
