package capture

import (
	"cdr.example/cdr/catalog"
	"cdr.example/cdr/replicator/change"
	"cdr.example/cdr/replicator/engine"
)

// feeds is what the stream carries at the point being read.
type feeds struct {
	all     map[catalog.ID]Feed
	flowing map[engine.TableRef][]*flow
	// tables finds a published table by its own ref or a partition's.
	tables map[engine.TableRef]*engine.Published
	// shared is set if any table is.
	shared bool
}

// flow is a feed whose changes are carried.
type flow struct {
	Feed
	// canonical and delta are for shape, the last that a versioned change had.
	shape     *change.Shape
	canonical engine.Canonical
	delta     []int
}

func (f *flow) table(shape *change.Shape) change.Table {
	return change.Table{Replicate: f.Replicate, Generation: f.Run.Generation, Versioned: len(f.Key) > 0, Shape: shape}
}

func newFeeds(all map[catalog.ID]Feed) feeds {
	f := feeds{all: all, flowing: map[engine.TableRef][]*flow{}, tables: map[engine.TableRef]*engine.Published{}}
	newest := map[engine.TableRef]catalog.Generation{}
	for _, feed := range all {
		if !feed.Flowing() {
			continue
		}
		ref := feed.Table.Ref
		if f.flowing[ref], f.shared = append(f.flowing[ref], &flow{Feed: feed}), f.shared || feed.Shared; feed.Generation < newest[ref] {
			continue
		}
		newest[ref], f.tables[ref] = feed.Generation, &feed.Table
		for _, part := range feed.Table.Parts {
			f.tables[part] = &feed.Table
		}
	}
	return f
}

// update takes a feed from a marker, and returns it as it now is, if that is news.
func (f *feeds) update(feed Feed) (now Feed, news bool) {
	switch old, known := f.all[feed.Replicate]; {
	case feed.Dropped && known:
		delete(f.all, feed.Replicate)
	case feed.Lost != "" && feed.Run == old.Run && old.Flowing():
		old.Lost, old.Previous = feed.Lost, old.Generation
		feed, f.all[feed.Replicate] = old, old
	case feed.Lost == "" && feed.Generation > old.Generation:
		// Only a new run of its own mends a feed that is lost.
		if feed.Previous = old.Generation; feed.Run == old.Run {
			feed.Lost = old.Lost
		}
		f.all[feed.Replicate] = feed
	default:
		return feed, false
	}
	*f = newFeeds(f.all)
	return feed, true
}
