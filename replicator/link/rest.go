package link

import (
	"context"
	"time"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/queue"
	"cdr.example/cdr/replicator/retry"
	"cdr.example/cdr/replicator/status"
	"cdr.example/cdr/replicator/store"
)

const (
	closedPrefix = "closed/"
	// idlePoll is how often the queues are looked at for a reason to end an idle time.
	idlePoll = 200 * time.Millisecond
	// idleBytes is how much an idle link may hold in a queue that is of no use behind it.
	idleBytes = 16 << 20
)

// closure says which ends have closed a link by command. Each end stores both.
type closure struct {
	Here, There bool
	// told is what the other end last heard of Here.
	told bool
}

func (c closure) any() bool { return c.Here || c.There }

func (p *peer) closure() closure {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.closed
}

// setClosure stores a change to the closure, and then acts on it.
func (p *peer) setClosure(change func(*closure)) error {
	p.mu.Lock()
	defer p.mu.Unlock()
	next := p.closed
	if change(&next); next.Here == p.closed.Here && next.There == p.closed.There {
		p.closed = next
		return nil
	}
	put := queue.Put{Key: closedPrefix + p.id.String()}
	if next.any() {
		put = queue.JSON(put.Key, next)
	}
	if err := p.mesh.Store.Write(put); err != nil {
		return err
	}
	p.closed, p.use.here = next, time.Now()
	p.enter(status.Link{})
	p.poke()
	return nil
}

// use says when each end of a link last had a reason to keep it open.
type use struct {
	here, there time.Time
	// calls counts those under way.
	calls int
}

// touch keeps the link from being idle for a whole time-out.
func (p *peer) touch() {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.use.here = time.Now(); p.link.Idle {
		p.poke()
	}
}

// engage keeps the link from being idle until release is called.
func (p *peer) engage() (release func()) {
	add := func(n int) {
		p.mu.Lock()
		p.use.calls += n
		p.mu.Unlock()
		p.touch()
	}
	add(1)
	return func() { add(-1) }
}

// unused returns how long this end has had no use for the link.
func (p *peer) unused() time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.use.calls > 0 {
		return 0
	}
	return time.Since(p.use.here)
}

// hear takes what the other end says of the link.
func (p *peer) hear(theirs offer) error {
	p.mu.Lock()
	if p.use.there = time.Now().Add(-theirs.Unused); p.link.Idle {
		p.poke()
	}
	p.mu.Unlock()
	return p.setClosure(func(c *closure) { c.There = theirs.Closed })
}

// idle reports whether neither end has used the link for the shorter of their time-outs.
func (p *peer) idle() bool {
	timeout := p.look().idleTimeout
	if timeout == 0 {
		return false
	}
	if p.pending() {
		p.touch()
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.use.calls == 0 && time.Since(p.use.here) > timeout && time.Since(p.use.there) > timeout
}

// pending reports whether a queue holds something that the neighbour should take.
func (p *peer) pending() bool {
	outlook := p.look()
	for origin, open := range outlook.outlets {
		stream, err := p.mesh.Store.Stream(origin)
		if open && (err != nil || p.owed(outlook, origin, stream)) {
			return true
		}
	}
	return false
}

func (p *peer) owed(o *outlook, origin catalog.Site, stream store.Stream) bool {
	reader, replicates := store.ServerReader(p.id), o.replicates
	if cursor, _ := stream.Cursor(reader); o.leaf != nil && !p.mesh.sorterOf(origin, stream).mayHold(p.id, cursor) {
		replicates = nil // their changes are all for others
	}
	return stream.Owes(reader, replicates, min(idleBytes, p.mesh.QueueMax()/4))
}

// rest returns once there is something to say to the neighbour.
func (p *peer) rest(ctx context.Context) error {
	for {
		_, link := p.state()
		closed := p.closure()
		if closed.Here != closed.told || !closed.any() && (!link.Idle || !p.idle()) {
			return nil
		}
		if err := retry.Sleep(ctx, idlePoll, p.poked); err != nil {
			return err
		}
	}
}

// Connect reopens the link to a neighbour, or with disconnect closes it until then.
// It returns once the neighbour has heard, if that answers.
func (m *Mesh) Connect(ctx context.Context, server catalog.Server, disconnect bool) error {
	p, err := m.neighbour(ctx, server)
	if err != nil {
		return err
	}
	_, link := p.state()
	switch closed := p.closure(); {
	case disconnect && closed.Here:
		return catalog.Errorf(catalog.CodeServerState, "the link to %s is already closed: ALTER SERVER %[1]s CONNECT reopens it", server.Name)
	case disconnect || closed.Here:
		return p.command(ctx, disconnect)
	case closed.There:
		return catalog.Errorf(catalog.CodeServerState, "the link was closed at %s: run ALTER SERVER %s CONNECT there", server.Name, m.Store.Name())
	case link.Connected:
		return catalog.Errorf(catalog.CodeAlreadyConnected, "the link to %s is already open", server.Name)
	}
	defer p.engage()()
	if _, err := p.reach(ctx); err != nil {
		return catalog.Errorf(catalog.CodeCannotConnect, "server %s is unreachable (%v): check that it runs; the link is tried again unaided", server.Name, err)
	}
	return nil
}

func (m *Mesh) neighbour(ctx context.Context, server catalog.Server) (*peer, error) {
	cat, self := m.Store.Catalog(), m.Store.Self()
	if server.ID == self {
		return nil, catalog.Errorf(catalog.CodeConnectToSelf, "%s is this server: name the one at the other end of the link", server.Name)
	}
	if hop := cat.NextHop(self, server.ID); hop != server.ID {
		return nil, catalog.Errorf(catalog.CodeServerState, "server %s has no link to %s, which it reaches through %s: name a neighbour", m.Store.Name(), server.Name, cat.Server(hop).Name)
	}
	if p := m.peer(ctx, server.ID); p != nil {
		return p, nil
	}
	return nil, catalog.Errorf(catalog.CodeServerState, "server %s has not joined, so there is no link to it: start it with --join and its token", server.Name)
}

// command closes or reopens this end, and waits a little for the effect.
func (p *peer) command(ctx context.Context, closed bool) error {
	if err := p.setClosure(func(c *closure) { c.Here = closed }); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, refreshTimeout)
	defer cancel()
	for p.closure().told != closed && retry.Sleep(ctx, idlePoll/10, nil) == nil {
	}
	if !closed {
		_, _ = p.reach(ctx) // if it is down, that shows like any other link's failure
	}
	return nil
}
