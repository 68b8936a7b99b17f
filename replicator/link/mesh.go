package link

import (
	"context"
	"crypto/ed25519"
	"crypto/tls"
	"fmt"
	"maps"
	"net"
	"os"
	"sync"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/keepalive"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/replicator/retry"
	"cdr.example/cdr/replicator/status"
	"cdr.example/cdr/replicator/store"
)

// Config is what a Mesh works with.
type Config struct {
	Store  *store.Store
	Listen string
	// Advertise is the address that others dial. If empty, it follows from Listen.
	Advertise string
	// Report describes this server.
	Report func(status.Detail) status.Report
	// Reported is raised when another server's report arrives.
	Reported *retry.Signal
	// Compress is -1 for never, or this server's wish from 0 to 9.
	Compress int
	QueueMax int64
	RetryMax time.Duration
}

// Mesh is this server's links to all others. It is safe for concurrent use.
type Mesh struct {
	Config
	certificate tls.Certificate
	listener    net.Listener
	handlers    map[string]handler
	// linked is raised when a link comes up or goes down, or an attempt fails.
	linked retry.Signal

	mu      sync.Mutex
	peers   map[catalog.ID]*peer
	reports map[catalog.ID]status.Report
}

// Listen makes a Mesh, which answers once it runs.
func Listen(config Config) (*Mesh, error) {
	m := &Mesh{Config: config, peers: map[catalog.ID]*peer{}, reports: map[catalog.ID]status.Report{}}
	m.handlers = map[string]handler{streamMethod: {serve: m.send}, string(exchange): public(exchange.handler(m.answerExchange)), string(join): public(join.handler(m.admit))}
	var err error
	if m.certificate, err = certificate(config.Store.Key()); err != nil {
		return nil, err
	}
	if m.listener, err = net.Listen("tcp", config.Listen); err != nil {
		return nil, fmt.Errorf("listen for peers (choose another address with --peer): %w", err)
	}
	if m.Advertise == "" {
		m.Advertise = dialable(m.listener.Addr().(*net.TCPAddr))
	}
	return m, nil
}

func public(h handler) handler {
	h.public = true
	return h
}

// dialable puts the machine's name in place of an address that means all of them.
func dialable(address *net.TCPAddr) string {
	host, err := os.Hostname()
	if !address.IP.IsUnspecified() || err != nil {
		return address.String()
	}
	return net.JoinHostPort(host, fmt.Sprint(address.Port))
}

// Fingerprint identifies this server's key.
func (m *Mesh) Fingerprint() string { return fingerprint(m.Store.Key().Public().(ed25519.PublicKey)) }

// Close stops listening. It is needed only if Run is never called.
func (m *Mesh) Close() { _ = m.listener.Close() } // fails only if Run has closed it

// Run answers other servers, and keeps a link to each, until ctx is done.
func (m *Mesh) Run(ctx context.Context) error {
	server := grpc.NewServer(
		grpc.Creds(serverCredentials(m.certificate)), grpc.ForceServerCodecV2(bytesCodec{}), grpc.UnknownServiceHandler(m.serve),
		grpc.MaxRecvMsgSize(maxRequest), grpc.WaitForHandlers(true),
		grpc.KeepaliveParams(keepalive.ServerParameters{Time: exchangeTimeout, Timeout: exchangeTimeout}))
	var running sync.WaitGroup
	defer running.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	running.Go(func() {
		defer server.Stop()
		for {
			changed := m.Store.Changed.Next()
			m.matchCatalog(ctx, &running)
			if retry.Await(ctx, changed) != nil {
				return
			}
		}
	})
	if err := server.Serve(m.listener); ctx.Err() == nil {
		return fmt.Errorf("serve peers: %w", err)
	}
	return nil
}

// matchCatalog keeps a link to each member, and has each pass the catalog's news on.
func (m *Mesh) matchCatalog(ctx context.Context, running *sync.WaitGroup) {
	if m.Store.Self() != 0 {
		if _, err := m.Store.Edit(func(e catalog.Editor) (catalog.Records, error) { return e.Advertise(m.Advertise), nil }); err != nil {
			m.Store.Raise("advertise "+m.Advertise, 0, err)
		}
	}
	cat := m.Store.Catalog()
	m.mu.Lock()
	defer m.mu.Unlock()
	for id, p := range m.peers {
		if p.poke(); !cat.Member(id) {
			p.stop()
			delete(m.peers, id)
			delete(m.reports, id)
		}
	}
	for _, s := range cat.Servers() {
		if s.ID != m.Store.Self() && s.Joined() && m.peers[s.ID] == nil {
			ctx, stop := context.WithCancel(ctx)
			p := &peer{mesh: m, id: s.ID, stop: stop, poked: make(chan struct{}, 1), link: status.Link{Since: time.Now().UTC()}}
			m.peers[s.ID] = p
			running.Go(func() { p.run(ctx) })
		}
	}
	m.linked.Raise()
}

// Known returns the other servers' latest reports, and the state of the links to them.
func (m *Mesh) Known() (map[catalog.ID]status.Report, map[catalog.ID]status.Link) {
	m.mu.Lock()
	defer m.mu.Unlock()
	links := map[catalog.ID]status.Link{}
	for id, p := range m.peers {
		links[id] = p.link
	}
	return maps.Clone(m.reports), links
}
