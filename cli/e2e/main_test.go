package e2e

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"runtime"
	"strconv"
	"testing"

	"cdr.example/cdr/cli/sandbox"
)

// The shared clusters.
var sources, targets *sandbox.Cluster

func TestMain(m *testing.M) {
	if err := runWithClusters(m); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
}

func runWithClusters(m *testing.M) (err error) {
	// The tests mostly wait, so more run at once than there are cores, though few
	// enough for the clusters' connections. The command line overrides this.
	if err := flag.Set("test.parallel", strconv.Itoa(min(2*runtime.GOMAXPROCS(0), 8))); err != nil {
		return err
	}
	for _, cluster := range []**sandbox.Cluster{&sources, &targets} {
		*cluster, err = sandbox.StartCluster(context.Background(), sandbox.NoFsync(),
			sandbox.Setting("log_line_prefix", "%m [%p] <%d> "), sandbox.Setting("max_connections", "500"))
		if err != nil {
			return err
		}
		defer func() { err = errors.Join(err, (*cluster).Close()) }()
	}
	if m.Run(); startedMaria != nil {
		return startedMaria.Close()
	}
	return nil
}
