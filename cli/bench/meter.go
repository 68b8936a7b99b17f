package bench

import (
	"context"
	"net"
	"sync"
	"sync/atomic"

	"cdr.example/cdr/cli/sandbox"
)

// meter stands before a server's peer port, and counts the bytes that cross it either way, TLS included.
type meter struct {
	listener net.Listener
	server   atomic.Pointer[sandbox.Server]
	bytes    atomic.Int64
	running  sync.WaitGroup
	hangUp   context.CancelFunc
}

func startMeter(ctx context.Context) (*meter, error) {
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp4", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	m := &meter{listener: listener}
	ctx, m.hangUp = context.WithCancel(ctx)
	m.running.Go(func() {
		for caller, err := listener.Accept(); err == nil; caller, err = listener.Accept() {
			m.running.Go(func() { m.relay(ctx, caller) })
		}
	})
	return m, nil
}

// relay turns callers away until the server is known. They dial again.
func (m *meter) relay(ctx context.Context, caller net.Conn) {
	defer caller.Close()
	if server := m.server.Load(); server != nil {
		sandbox.Relay(ctx, caller, server.PeerAddr(), m)
	}
}

func (m *meter) Write(p []byte) (int, error) {
	m.bytes.Add(int64(len(p)))
	return len(p), nil
}

func (m *meter) Close() error {
	defer m.running.Wait()
	m.hangUp()
	return m.listener.Close()
}

// startMetered starts the two servers, each behind a meter. Crossed gives the bytes on their link so far.
func (t *trial) startMetered(ctx context.Context, target *sandbox.Database) (s *servers, crossed func() int64, err error) {
	s = &servers{source: t.source, target: target, patience: t.scale.patience()}
	var meters [2]*meter
	for i, config := range []sandbox.ServerConfig{t.serverConfig("a", t.source), t.serverConfig("b", target)} {
		if meters[i], err = startMeter(ctx); err != nil {
			return nil, nil, err
		}
		t.started, config.Flags = append(t.started, meters[i]), append([]string{"--advertise", meters[i].listener.Addr().String()}, config.Flags...)
		start := sandbox.StartServer
		if i > 0 {
			start = s.domain[0].Admit
		}
		server, err := start(ctx, config)
		if err != nil {
			return nil, nil, err
		}
		meters[i].server.Store(server)
		if t.started, s.domain = append(t.started, server), append(s.domain, server); i == 0 {
			if err := server.Found(ctx); err != nil {
				return nil, nil, err
			}
		}
	}
	s.a, s.b = s.domain[0], s.domain[1]
	return s, func() int64 { return meters[0].bytes.Load() + meters[1].bytes.Load() }, s.domain.AwaitConnected(ctx)
}
