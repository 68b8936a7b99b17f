package e2e

import (
	"context"
	"io"
	"net"
	"sync"
	"testing"

	"cdr.example/cdr/cli/sandbox"
	"cdr.example/cdr/cli/sandbox/sandboxtest"
)

// proxy stands before a server's peer port, so that a test can cut the links that
// others have dialled to it. It starts out cut.
type proxy struct {
	listener net.Listener
	running  sync.WaitGroup

	mu      sync.Mutex
	address string
	open    context.Context // the connections end with it
	end     context.CancelFunc
}

func newProxy(t *testing.T) *proxy {
	t.Helper()
	listener, err := net.Listen("tcp4", "127.0.0.1:0")
	sandboxtest.Must(t, err)
	p := &proxy{listener: listener}
	p.open, p.end = context.WithCancel(context.Background())
	p.cut()
	p.running.Go(p.accept)
	t.Cleanup(func() {
		sandboxtest.Must(t, listener.Close())
		p.cut()
		p.running.Wait()
	})
	return p
}

// flags make a server tell the others to dial the proxy.
func (p *proxy) flags() []string { return []string{"--advertise", p.listener.Addr().String()} }

// forwardTo lets connections through to a server. The proxy must be cut.
func (p *proxy) forwardTo(s server) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.address = s.PeerAddr()
	p.open, p.end = context.WithCancel(context.Background())
}

// cut breaks all connections, and turns new ones away.
func (p *proxy) cut() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.end()
}

func (p *proxy) accept() {
	for {
		caller, err := p.listener.Accept()
		if err != nil {
			return // the test is over
		}
		p.mu.Lock()
		open, address := p.open, p.address
		p.mu.Unlock()
		p.running.Go(func() { sandbox.Relay(open, caller, address, io.Discard) })
	}
}
