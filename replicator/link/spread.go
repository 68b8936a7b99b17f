package link

import (
	"context"
	"slices"
	"sync"

	"cdr.example/cdr/catalog"
)

const spread Method[catalog.Records, struct{}] = "spread"

// Spread merges records here, and hands them along the tree to every server that
// answers before ctx is done. The others get them with their next exchange.
func (m *Mesh) Spread(ctx context.Context, records catalog.Records) error {
	return m.spread(ctx, m.Store.Self(), records)
}

func (m *Mesh) answerSpread(ctx context.Context, from caller, records catalog.Records) (struct{}, error) {
	if !m.Store.Catalog().KnowsServersOf(records) {
		s, err := from.peer.reach(ctx)
		if err == nil {
			err = from.peer.exchange(ctx, s.conn, offer{})
		}
		if err != nil {
			return struct{}{}, err
		}
	}
	return struct{}{}, m.spread(ctx, from.server.ID, records)
}

func (m *Mesh) spread(ctx context.Context, from catalog.ID, records catalog.Records) error {
	var leaving, staying []*peer
	for _, p := range m.onward(ctx, from) {
		if slices.ContainsFunc(records.Servers, func(s catalog.Server) bool { return s.Deleted && (s.ID == p.id || s.ID == m.Store.Self()) }) {
			leaving = append(leaving, p)
		} else {
			staying = append(staying, p)
		}
	}
	// Once the records are merged here, the links that they end are cut.
	each(leaving, func(p *peer) { p.hand(ctx, records, true) })
	if err := m.Store.Merge(records); err != nil {
		return err
	}
	each(staying, func(p *peer) { p.hand(ctx, records, false) })
	return nil
}

// hand gives a neighbour records or, if it is a leaf that stays, its new view.
func (p *peer) hand(ctx context.Context, records catalog.Records, leaving bool) {
	leaf := p.look().leaf != nil
	if leaf && leaving {
		records = catalog.Records{Servers: records.Servers}
	} else if !p.news() {
		return
	}
	if leaving && p.closure().any() {
		p.part(ctx, records)
		return
	}
	defer p.engage()()
	switch s, err := p.reach(ctx); {
	case err != nil:
	case leaf && !leaving:
		_ = p.exchange(ctx, s.conn, offer{}) // a later exchange makes up for it
	default:
		_, _ = spread.call(ctx, s.conn, records) // likewise
	}
}

// part hands over the records that end a link which is closed by command. The
// other end would otherwise wait for ever for it to be reopened.
func (p *peer) part(ctx context.Context, records catalog.Records) {
	if l, err := p.open(ctx); err == nil {
		defer l.hangUp(errTunnelBroken)
		// One that is down dials when it starts, and is told then.
		_, _ = exchange.call(ctx, l.conn, offer{Closed: p.closure().Here, Records: records})
	}
}

func each(peers []*peer, do func(*peer)) {
	var doing sync.WaitGroup
	defer doing.Wait()
	for _, p := range peers {
		doing.Go(func() { do(p) })
	}
}
