package capture

import (
	"slices"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/replicator/change"
)

// onward is what a flow passes on of the changes that one source's lanes write to its table.
type onward struct {
	// cat is the catalog that it follows from.
	cat     *catalog.Catalog
	takes   bool
	outlets []*outlet
}

// carries reports whether a feed takes the current transaction's changes.
func (s *sink) carries(f *flow) bool { return s.txn.cat == nil || s.onward(f).takes }

// outletsOf returns those that get them.
func (s *sink) outletsOf(f *flow) []*outlet {
	if s.txn.cat == nil {
		return f.outlets
	}
	return s.onward(f).outlets
}

func (s *sink) onward(f *flow) *onward {
	if o := f.onward[s.txn.from]; o != nil && o.cat == s.txn.cat {
		return o
	}
	takes, except := s.txn.cat.Onward(f.Replicate, s.c.Site, s.txn.from)
	feed := f.Feed
	feed.Receivers = slices.DeleteFunc(slices.Clone(feed.Receivers), func(r change.Receiver) bool { return slices.Contains(except, r.Site) })
	if f.onward == nil {
		f.onward = map[catalog.Site]*onward{}
	}
	f.onward[s.txn.from] = &onward{s.txn.cat, takes, newFlow(feed).outlets}
	return f.onward[s.txn.from]
}
