package sandbox

import (
	"context"
	"os"
	"os/signal"
	"syscall"
)

// Interruptible is for a command that must live to close its sites. Until stop is
// called, Ctrl-C, SIGTERM and a lost terminal only end the returned context, and
// a closed standard output only fails the write.
func Interruptible(parent context.Context) (ctx context.Context, stop func()) {
	ctx, cancel := signal.NotifyContext(parent, os.Interrupt, syscall.SIGTERM, syscall.SIGHUP)
	// SIGPIPE must not end ctx: a write to a killed server's socket raises it too.
	brokenPipes := make(chan os.Signal, 1)
	signal.Notify(brokenPipes, syscall.SIGPIPE)
	return ctx, func() {
		cancel()
		signal.Stop(brokenPipes)
	}
}
