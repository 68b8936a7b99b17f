package sandbox_test

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"cdr.example/cdr/cli/sandbox"
	"cdr.example/cdr/cli/sandbox/sandboxtest"
)

// footprint is what a running cluster holds outside its folder.
type footprint struct {
	processes []string // their folders in /proc
	segment   int      // System V shared memory
	mappings  []string // files in /dev/shm
}

func footprintOf(t *testing.T, dataDir string) footprint {
	t.Helper()
	lockFile, err := os.ReadFile(filepath.Join(dataDir, "postmaster.pid"))
	sandboxtest.Must(t, err)
	lines := strings.Split(string(lockFile), "\n")
	var f footprint
	f.segment, err = strconv.Atoi(strings.Fields(lines[6])[1])
	sandboxtest.Must(t, err)

	processes, err := filepath.Glob("/proc/[0-9]*")
	sandboxtest.Must(t, err)
	for _, process := range processes {
		status, _ := os.ReadFile(process + "/status")
		if process == "/proc/"+lines[0] || strings.Contains(string(status), "\nPPid:\t"+lines[0]+"\n") {
			f.processes = append(f.processes, process)
		}
	}
	// Without CAP_SYS_PTRACE, root cannot read another user's mappings.
	maps, _ := os.ReadFile("/proc/" + lines[0] + "/maps")
	for field := range strings.FieldsSeq(string(maps)) {
		if strings.HasPrefix(field, "/dev/shm/") {
			f.mappings = append(f.mappings, field)
		}
	}
	if len(f.processes) < 3 {
		t.Fatalf("found only %v of a running cluster", f.processes)
	}
	return f
}

// remains reports anything that is left. A zombie holds nothing.
func (f footprint) remains(context.Context) (err error) {
	for _, process := range f.processes {
		if status, gone := os.ReadFile(process + "/status"); gone == nil && !strings.Contains(string(status), "(zombie)") {
			err = errors.Join(err, errors.New(process+" still runs"))
		}
	}
	for _, path := range f.mappings {
		if _, gone := os.Stat(path); gone == nil {
			err = errors.Join(err, errors.New(path+" is left"))
		}
	}
	if _, gone := unix.SysvShmCtl(f.segment, unix.IPC_STAT, &unix.SysvShmDesc{}); gone == nil {
		err = errors.Join(err, fmt.Errorf("shared memory %d is left", f.segment))
	}
	return err
}

func TestKillLeavesNothing(t *testing.T) {
	t.Parallel()
	cluster := sandboxtest.Cluster(t)
	before := footprintOf(t, cluster.DataDir())
	sandboxtest.Must(t, cluster.Kill())
	sandboxtest.Must(t, before.remains(t.Context()))
}

func TestClusterEndsWithItsParent(t *testing.T) {
	t.Parallel()
	parent := exec.CommandContext(t.Context(), os.Args[0], "hold-cluster")
	parent.Stderr = os.Stderr
	_, err := parent.StdinPipe()
	sandboxtest.Must(t, err)
	stdout, err := parent.StdoutPipe()
	sandboxtest.Must(t, err)
	sandboxtest.Must(t, parent.Start())
	dataDir, err := bufio.NewReader(stdout).ReadString('\n')
	sandboxtest.Must(t, err)
	dataDir = strings.TrimSpace(dataDir)
	defer os.RemoveAll(filepath.Dir(dataDir))

	before := footprintOf(t, dataDir)
	sandboxtest.Must(t, parent.Process.Kill())
	wantError(t, parent.Wait(), "killed")
	sandboxtest.Eventually(t, before.remains)
}

func TestClusterOutlivesTheThreadThatAskedForIt(t *testing.T) {
	t.Parallel()
	var cluster *sandbox.Cluster
	var thread int
	started := make(chan error)
	go func() {
		runtime.LockOSThread() // never unlocked, so the thread ends with the goroutine
		thread = unix.Gettid()
		var err error
		cluster, err = sandbox.StartCluster(t.Context(), sandbox.NoFsync())
		started <- err
	}()
	sandboxtest.Must(t, <-started)
	defer cluster.Close()
	sandboxtest.Eventually(t, func(context.Context) error {
		// Go parks the main thread instead of ending it.
		if _, err := os.Stat(fmt.Sprint("/proc/self/task/", thread)); err == nil && thread != os.Getpid() {
			return errors.New("the thread still runs")
		}
		return nil
	})
	wantAnswer(t, sandboxtest.Database(t, cluster, "shop").App, "SELECT 1", "1")
}

func TestServerUsage(t *testing.T) {
	t.Parallel()
	server := sandboxtest.Server(t, standInConfig())
	memory, err := server.PeakRSS()
	sandboxtest.Must(t, err)
	cpu, err := server.CPUTime()
	sandboxtest.Must(t, err)
	if memory < 1<<20 || memory > 1<<30 || cpu <= 0 || cpu > sandboxtest.Timeout {
		t.Errorf("implausible usage: %d bytes, %v", memory, cpu)
	}
}
