package sandbox

import (
	"context"
	"io"
	"net"
	"sync"
)

// Relay joins a caller to an address until either hangs up or ctx is done, and copies all
// that passes to tap, from two goroutines. It reports no errors: the servers see a broken link.
func Relay(ctx context.Context, caller net.Conn, address string, tap io.Writer) {
	var copying sync.WaitGroup
	defer copying.Wait()
	defer caller.Close()
	callee, err := new(net.Dialer).DialContext(ctx, "tcp4", address)
	if err != nil {
		return
	}
	defer callee.Close()
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	for _, ends := range [][2]net.Conn{{caller, callee}, {callee, caller}} {
		copying.Go(func() {
			_, _ = io.Copy(ends[0], io.TeeReader(ends[1], tap))
			hangUp()
		})
	}
	<-ctx.Done()
}
