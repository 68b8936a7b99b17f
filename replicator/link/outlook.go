package link

import (
	"hash/fnv"
	"sync"
	"time"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/replicator/store"
)

// outlook is what one catalog means for one link.
type outlook struct {
	cat  *catalog.Catalog
	self catalog.ID
	// replicates holds those in which a server at or behind the neighbour takes part.
	replicates map[catalog.ID]bool
	// batched is set if any of them has a BATCH.
	batched bool
	// outlets holds the streams that go to the neighbour: true unless suspended.
	outlets map[catalog.Site]bool
	// seen lists the servers of which the neighbour hears through this one, this one included.
	seen        []catalog.ID
	idleTimeout time.Duration
	// leaf is nil unless the neighbour is one.
	leaf *leafView
}

// leafView is the catalog of a leaf.
type leafView struct {
	*catalog.Catalog
	// name differs between views.
	name uint64
}

// survey is what the outlooks of one catalog share.
type survey struct {
	mu     sync.Mutex
	cat    *catalog.Catalog
	beyond map[catalog.ID]map[catalog.ID]bool
}

// look returns the outlook of the current catalog.
func (p *peer) look() *outlook {
	if o := p.outlook.Load(); o != nil && o.cat == p.mesh.Store.Catalog() {
		return o
	}
	shared := &p.mesh.survey
	shared.mu.Lock()
	defer shared.mu.Unlock()
	e := p.mesh.Store.Editor()
	if o := p.outlook.Load(); o != nil && o.cat == e.Catalog {
		return o
	}
	if shared.cat != e.Catalog {
		shared.cat, shared.beyond = e.Catalog, e.Beyond(e.Self)
	}
	o := &outlook{cat: e.Catalog, self: e.Self, replicates: shared.beyond[p.id], outlets: e.Outlets(e.Self, p.id)}
	for id := range o.replicates {
		r, _ := e.Replicate(id)
		o.batched = o.batched || r.Options.Batch != 0
	}
	ours, theirs := e.IdleTimeout(e.Self), e.IdleTimeout(p.id)
	if o.idleTimeout = min(ours, theirs); o.idleTimeout == 0 {
		o.idleTimeout = max(ours, theirs)
	}
	known := e.Catalog
	if e.IsLeaf(p.id) {
		o.leaf = newLeafView(e.RecordsFor(p.id))
		known = o.leaf.Catalog
	}
	for _, s := range known.Servers() {
		if e.NextHop(p.id, s.ID) == e.Self {
			o.seen = append(o.seen, s.ID)
		}
	}
	p.outlook.Store(o)
	return o
}

func newLeafView(records catalog.Records) *leafView {
	hash := fnv.New64a()
	hash.Write(store.JSON(records))
	view, _ := new(catalog.Catalog).Merge(records)
	return &leafView{view, max(1, hash.Sum64())}
}

// news reports whether the catalog has changed in a way that concerns the neighbour.
func (p *peer) news() bool {
	leaf := p.look().leaf
	return leaf == nil || leaf.name != p.told.Load()
}
