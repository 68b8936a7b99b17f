package sandbox

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"
)

const (
	// startTimeout allows for crash recovery on a busy machine.
	startTimeout = 2 * time.Minute
	// stopTimeout allows for a last checkpoint on a busy machine.
	stopTimeout = 2 * time.Minute
)

// process is a running or finished child.
type process struct {
	cmd  *exec.Cmd
	done chan struct{} // closed once the child has been reaped
	err  error         // the result of Wait; valid after done
}

// startProcess starts cmd in its own process group, so that Ctrl-C reaches only
// the parent, which then cleans up in order. The child receives orphanSignal if
// the parent dies.
func startProcess(cmd *exec.Cmd, orphanSignal syscall.Signal) (*process, error) {
	if cmd.SysProcAttr == nil {
		cmd.SysProcAttr = &syscall.SysProcAttr{}
	}
	cmd.SysProcAttr.Setpgid = true
	signalWhenOrphaned(cmd.SysProcAttr, orphanSignal)

	p := &process{cmd: cmd, done: make(chan struct{})}
	started := make(chan error)
	go func() {
		// The kernel sends the signal when the starting thread ends, not the
		// process, so this goroutine holds its thread for the child's life.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		started <- err
		if err == nil {
			p.err = cmd.Wait()
			close(p.done)
		}
	}()
	if err := <-started; err != nil {
		return nil, fmt.Errorf("start %s: %w", filepath.Base(cmd.Path), err)
	}
	return p, nil
}

// startLogged is startProcess with the child's output appended to a file.
func startLogged(cmd *exec.Cmd, logPath string, orphanSignal syscall.Signal) (*process, error) {
	log, err := os.OpenFile(logPath, os.O_WRONLY|os.O_CREATE|os.O_APPEND, 0o600)
	if err != nil {
		return nil, fmt.Errorf("open log: %w", err)
	}
	defer log.Close()
	cmd.Stdout, cmd.Stderr = log, log
	return startProcess(cmd, orphanSignal)
}

// output runs cmd to its end and returns its standard output. A failure carries
// the standard error.
func output(cmd *exec.Cmd) (string, error) {
	var stdout, stderr bytes.Buffer
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	p, err := startProcess(cmd, syscall.SIGKILL)
	if err != nil {
		return "", err
	}
	<-p.done
	if p.err != nil {
		return stdout.String(), fmt.Errorf("run %s: %w: %s",
			filepath.Base(cmd.Path), p.err, bytes.TrimSpace(stderr.Bytes()))
	}
	return stdout.String(), nil
}

func (p *process) pid() int { return p.cmd.Process.Pid }

// running is false for a nil process.
func (p *process) running() bool {
	if p == nil {
		return false
	}
	select {
	case <-p.done:
		return false
	default:
		return true
	}
}

// signal does nothing to a child that has ended.
func (p *process) signal(sig syscall.Signal) error {
	if err := p.cmd.Process.Signal(sig); err != nil && !errors.Is(err, os.ErrProcessDone) {
		return fmt.Errorf("signal process %d: %w", p.pid(), err)
	}
	return nil
}

// pause returns once all the child's threads have stopped. The signal alone leaves
// them running until one of them has had its turn on a processor.
func (p *process) pause() error {
	if err := p.signal(syscall.SIGSTOP); err != nil {
		return err
	}
	var status syscall.WaitStatus
	for {
		switch _, err := syscall.Wait4(p.pid(), &status, syscall.WUNTRACED, nil); {
		case errors.Is(err, syscall.EINTR):
		case err != nil:
			return fmt.Errorf("pause process %d: %w", p.pid(), err)
		case status.Exited() || status.Signaled():
			return fmt.Errorf("pause process %d: it has ended", p.pid())
		default:
			return nil
		}
	}
}

// end sends sig, wakes the child in case it is paused, and waits for it. A child
// that outstays stopTimeout is killed, and that is an error. The child's own
// exit status is left in p.err.
func (p *process) end(sig syscall.Signal) error {
	if err := errors.Join(p.signal(sig), p.signal(syscall.SIGCONT)); err != nil {
		return err
	}
	select {
	case <-p.done:
		return nil
	case <-time.After(stopTimeout):
		if err := p.signal(syscall.SIGKILL); err != nil {
			return err
		}
		<-p.done
		return fmt.Errorf("process %d still ran %v after signal %q", p.pid(), stopTimeout, sig)
	}
}

// awaitReady waits until ready succeeds, and fails early if the child exits.
func (p *process) awaitReady(ctx context.Context, ready func(context.Context) error) error {
	return Until(ctx, startTimeout, func(ctx context.Context) error {
		if !p.running() {
			return GiveUp(fmt.Errorf("process ended: %v", p.cmd.ProcessState))
		}
		return ready(ctx)
	})
}

// environment is ours plus extra, without the variables by which a user's shell
// would point a child at some other database or server.
func environment(extra ...string) []string {
	env := slices.DeleteFunc(os.Environ(), func(v string) bool {
		return strings.HasPrefix(v, "PG") || strings.HasPrefix(v, "CDR_") || strings.HasPrefix(v, "MYSQL_")
	})
	return append(env, extra...)
}

// logTail returns the end of a log file, or why it cannot be read.
func logTail(path string) string {
	const limit = 16 << 10
	file, err := os.Open(path)
	if err != nil {
		return err.Error()
	}
	defer file.Close()
	info, err := file.Stat()
	if err != nil {
		return err.Error()
	}
	tail := make([]byte, min(info.Size(), limit))
	if _, err := file.ReadAt(tail, info.Size()-int64(len(tail))); err != nil {
		return err.Error()
	}
	return string(tail)
}
