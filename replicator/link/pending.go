package link

import (
	"sync"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/queue"
	"cdr.example/cdr/replicator/change"
	"cdr.example/cdr/replicator/status"
)

const confirmedPrefix = "confirmed/"

// known is what a neighbour is known to have heard from this server.
type known struct {
	mu sync.Mutex
	// catalog is the last that it was seen to hold. After a restart only that catalog's clock is known.
	catalog *catalog.Catalog
	// report is the last of ours that it has taken.
	report status.Report
	// acked holds the last frame of each stream that it was told is stored, and
	// stored the last that ended a transaction.
	acked  map[catalog.Site]uint64
	stored map[catalog.Site]status.Queued
}

// owed is the catalog that the neighbour should hold, and the digest by which it would say so.
func (o *outlook) owed() (*catalog.Catalog, uint64) {
	if o.leaf != nil {
		return o.leaf.Catalog, o.leaf.name
	}
	return o.cat, o.cat.Digest()
}

// confirm takes the digest of the neighbour's catalog.
func (p *peer) confirm(digest uint64) error {
	cat, ours := p.look().owed()
	p.known.mu.Lock()
	defer p.known.mu.Unlock()
	if digest != ours || p.known.catalog == cat {
		return nil
	}
	p.known.catalog = cat
	return p.mesh.Store.Stage(queue.JSON(confirmedPrefix+p.id.String(), cat.Clock()))
}

// delivered takes the reports that the neighbour has answered for.
func (p *peer) delivered(reports []status.Report) {
	p.known.mu.Lock()
	defer p.known.mu.Unlock()
	for _, report := range reports {
		if report.Server == p.mesh.Store.Self() {
			p.known.report = report
		}
	}
}

// store notes a frame of the neighbour's that ends transactions, once it is durable.
func (k *known) store(origin catalog.Site, frame *change.Frame) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.stored == nil {
		k.stored = map[catalog.Site]status.Queued{}
	}
	k.stored[origin] = status.Queued{Origin: origin.Server, Position: frame.Last.Position, Time: frame.Last.When(), Frame: frame.Number}
}

func (k *known) acknowledged(origin catalog.Site, frame uint64) {
	k.mu.Lock()
	defer k.mu.Unlock()
	if k.acked == nil {
		k.acked = map[catalog.Site]uint64{}
	}
	k.acked[origin] = frame
}

// neighbours returns the links, in the catalog's order.
func (m *Mesh) neighbours(d status.Domain) (peers []*peer) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, s := range d.Catalog.Servers() {
		if p := m.peers[s.ID]; p != nil {
			peers = append(peers, p)
		}
	}
	return peers
}

// Unconfirmed lists the changes to the catalog that each neighbour has not been seen to hold.
func (m *Mesh) Unconfirmed(d status.Domain) (queued []status.Queued) {
	if d.Catalog.IsLeaf(d.Self) {
		return nil
	}
	for _, p := range m.neighbours(d) {
		owed, _ := p.look().owed()
		p.known.mu.Lock()
		held := p.known.catalog
		p.known.mu.Unlock()
		if held == owed {
			continue
		}
		records, after := owed.Records(), int64(0)
		if held != nil {
			_, records = held.Merge(records)
		} else {
			_, _ = m.Store.Load(confirmedPrefix+p.id.String(), &after) // without it, nothing is confirmed
		}
		queued = append(queued, d.Changes(p.id, records, after)...)
	}
	return queued
}

// Unacknowledged lists what this server has yet to say of transactions: for each stream that they
// are stored, and for each lane that they are applied. One word covers all that came before.
func (m *Mesh) Unacknowledged(d status.Domain) (queued []status.Queued) {
	for _, p := range m.neighbours(d) {
		p.known.mu.Lock()
		for origin, last := range p.known.stored {
			if last.Frame > p.known.acked[origin] {
				last.From, last.To, last.Index, last.Pieces = d.Self, p.id, 1, []status.Piece{{Size: ackSize}}
				queued = append(queued, last)
			}
		}
		queued = append(queued, d.Unreported(p.id, p.known.report)...)
		p.known.mu.Unlock()
	}
	return queued
}

// ResetTraffic zeroes the links' counters.
func (m *Mesh) ResetTraffic() {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, p := range m.peers {
		p.count(func(t *status.Traffic) { *t = status.Traffic{} })
	}
}
