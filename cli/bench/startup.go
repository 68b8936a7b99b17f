package bench

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"time"

	"cdr.example/cdr/cli/sandbox"
)

const startupRuns = 21

// measureStartup times whole commands: one that needs no server, and one that
// logs in and lists a domain of two.
func measureStartup(ctx context.Context, t *trial) (figures []figure, err error) {
	domain, err := sandbox.StartDomain(ctx, t.serverConfig("a", t.source), sandbox.ServerConfig{Binary: t.binary, Name: "b", Flags: t.serveFlags})
	if err != nil {
		return nil, err
	}
	t.started = append(t.started, domain)
	for _, args := range [][]string{{"version"}, {"list", "server"}} {
		f := figure{name: t.name() + " " + args[0], unit: milliseconds, goal: under(100)}
		if f.values[cdrSide], err = t.timeCommand(ctx, domain[0], args); err != nil {
			return nil, err
		}
		figures = append(figures, f)
	}
	return figures, nil
}

// timeCommand gives the median of the milliseconds from a command's start to its exit.
func (t *trial) timeCommand(ctx context.Context, server *sandbox.Server, args []string) (float64, error) {
	times := make([]float64, startupRuns)
	for i := range times {
		cmd := exec.CommandContext(ctx, t.binary, args...)
		cmd.Env = append(os.Environ(), "CDR_SERVER="+server.SQLAddr(), "CDR_PASSWORD="+server.Password)
		start := time.Now()
		if out, err := cmd.CombinedOutput(); err != nil {
			return 0, fmt.Errorf("run cdr %s: %w: %s", args[0], err, out)
		}
		times[i] = time.Since(start).Seconds() * 1000
	}
	return quantile(times, 0.5), nil
}
