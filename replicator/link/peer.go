package link

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	grpcstatus "google.golang.org/grpc/status"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/replicator/retry"
	"cdr.example/cdr/replicator/status"
)

const (
	exchangeEvery = time.Second
	// exchangeTimeout is how long a server may be silent before its link counts as down.
	exchangeTimeout = 15 * time.Second
	// reachWait is how long a call waits for a link that is down to be tried again.
	reachWait = time.Second
	// refreshTimeout is how long Refresh waits before it makes do with older reports.
	refreshTimeout = 2 * time.Second
	// quietFor is how long a link may be down before that is an error. Servers
	// restart, and one that has just joined is not yet known everywhere.
	quietFor = 3 * time.Second
	// maxRequest bounds what a caller sends: at most a catalog or a report.
	maxRequest = 256 << 20
)

// peer is the link to one server.
type peer struct {
	mesh  *Mesh
	id    catalog.ID
	stop  context.CancelFunc
	poked chan struct{}
	// announce is set if the next exchange should carry our report.
	announce atomic.Bool

	// The rest is guarded by the mesh's lock. conn is nil while the link is down.
	conn     *grpc.ClientConn
	link     status.Link
	failures int
}

func (p *peer) poke() {
	select {
	case p.poked <- struct{}{}:
	default:
	}
}

func (p *peer) run(ctx context.Context) {
	for backoff := (retry.Backoff{Max: p.mesh.RetryMax}); ; {
		err := p.connect(ctx)
		if ctx.Err() != nil {
			return
		}
		if link := p.set(nil, describe(err)); time.Since(link.Since) > quietFor {
			p.mesh.Store.Raise("link to server "+p.mesh.Store.Catalog().Server(p.id).Name, p.id, catalog.Errorf(catalog.CodeCannotConnect, "%s", link.Error))
		}
		if backoff.Wait(ctx, p.poked) != nil {
			return
		}
	}
}

// connect keeps one connection until an exchange fails. Closing it ends all its calls.
func (p *peer) connect(ctx context.Context) error {
	server := p.mesh.Store.Catalog().Server(p.id)
	conn, err := p.mesh.dial(server.Address, server.Key)
	if err != nil {
		return err
	}
	defer func() { _ = conn.Close() }() // fails only if already closed
	// A server that has come back must hear our requests, and one that has moved our address.
	p.announce.Store(true)
	for {
		if err := p.mesh.exchange(ctx, conn, exchangeTimeout, p.announce.Swap(false), 0); err != nil {
			return err
		}
		p.set(conn, "")
		if err := retry.Sleep(ctx, exchangeEvery, p.poked); err != nil {
			return err
		}
	}
}

func (p *peer) set(conn *grpc.ClientConn, failure string) status.Link {
	p.mesh.mu.Lock()
	defer p.mesh.mu.Unlock()
	if conn != nil && p.conn == conn && p.link.Connected {
		return p.link
	}
	if p.link.Connected != (conn != nil) {
		p.link.Since = time.Now().UTC()
	}
	if p.conn, p.link.Connected, p.link.Error = conn, conn != nil, failure; conn == nil {
		p.failures++
	}
	p.mesh.linked.Raise()
	return p.link
}

func (m *Mesh) dial(address, key string) (*grpc.ClientConn, error) {
	return grpc.NewClient("passthrough:///"+address,
		grpc.WithTransportCredentials(clientCredentials(m.certificate, key)), grpc.WithNoProxy(), grpc.WithDisableRetry(),
		grpc.WithStaticStreamWindowSize(window), grpc.WithStaticConnWindowSize(4*window), grpc.WithReadBufferSize(256<<10),
		grpc.WithDefaultCallOptions(grpc.ForceCodecV2(bytesCodec{}), grpc.MaxCallRecvMsgSize(maxMessage)))
}

// reach returns the connection to a server. If the link is down it is tried
// once more, since the server may just have come back.
func (m *Mesh) reach(ctx context.Context, server catalog.ID) (conn *grpc.ClientConn, err error) {
	if !m.Store.Catalog().Server(server).Joined() {
		return nil, errors.New("it has not joined")
	}
	ctx, cancel := context.WithTimeout(ctx, reachWait)
	defer cancel()
	failures, cause := -1, "it does not answer"
	_ = m.linked.Until(ctx, func() bool { // a time-out leaves conn nil
		m.mu.Lock()
		defer m.mu.Unlock()
		p := m.peers[server]
		if p == nil {
			return false
		}
		if p.conn != nil && !p.link.Connected {
			return true
		}
		if conn = p.conn; conn == nil && failures < 0 {
			failures = p.failures
			p.poke()
		}
		if p.link.Error != "" {
			cause = p.link.Error
		}
		return conn != nil || p.failures > failures
	})
	if conn == nil {
		return nil, errors.New(cause)
	}
	return conn, nil
}

// awaitLink returns the connection to a server once the link is up.
func (m *Mesh) awaitLink(ctx context.Context, server catalog.ID) (conn *grpc.ClientConn, err error) {
	err = m.linked.Until(ctx, func() bool {
		m.mu.Lock()
		defer m.mu.Unlock()
		if p := m.peers[server]; p != nil {
			conn = p.conn
		}
		return conn != nil
	})
	return conn, err
}

// Announce sends this server's report to another now, or when the link is next up.
func (m *Mesh) Announce(server catalog.ID) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if p := m.peers[server]; p != nil && p.conn != nil {
		p.announce.Store(true)
		p.poke()
	}
}

// Refresh fetches new reports from all the servers that answer.
func (m *Mesh) Refresh(ctx context.Context, detail status.Detail) {
	timeout := refreshTimeout
	if detail != 0 {
		timeout = exchangeTimeout
	}
	var asking sync.WaitGroup
	defer asking.Wait()
	for _, s := range m.Store.Catalog().Servers() {
		if s.ID == m.Store.Self() {
			continue
		}
		asking.Go(func() {
			// After a failure the link is tried again, so that its state is as fresh as the reports.
			for range 2 {
				conn, err := m.reach(ctx, s.ID)
				if err != nil {
					return
				}
				if err = m.exchange(ctx, conn, timeout, false, detail); grpcstatus.Code(err) == codes.DeadlineExceeded && ctx.Err() == nil {
					m.silent(s.ID)
					return
				}
				if err == nil || !m.doubt(ctx, s.ID, conn) {
					return
				}
			}
		})
	}
}

// silent shows a server as unreachable until it next answers. Its connection may only be slow, and is kept.
func (m *Mesh) silent(server catalog.ID) {
	m.mu.Lock()
	defer m.mu.Unlock()
	if p := m.peers[server]; p != nil && p.link.Connected {
		p.link = status.Link{Since: time.Now().UTC(), Error: "it does not answer"}
	}
}

// doubt has a link checked, and reports whether its connection was soon given up.
func (m *Mesh) doubt(ctx context.Context, server catalog.ID, conn *grpc.ClientConn) bool {
	ctx, cancel := context.WithTimeout(ctx, reachWait/4)
	defer cancel()
	return m.linked.Until(ctx, func() bool {
		m.mu.Lock()
		defer m.mu.Unlock()
		p := m.peers[server]
		if p != nil && p.conn == conn {
			p.poke()
		}
		return p == nil || p.conn != conn
	}) == nil
}
