package capture

import (
	"maps"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/queue"
	"cdr.example/cdr/replicator/engine"
	"cdr.example/cdr/replicator/store"
)

// state is what is stored beside the frames. It is never changed in place.
type state struct {
	head
	feeds map[catalog.ID]Feed
}

// head is how far the log has been read.
type head struct {
	// Attached is set while the database keeps its log from Checkpoint on.
	Attached   bool
	Checkpoint engine.Checkpoint
	// Open is set if the last frame ends inside a transaction.
	Open bool `json:",omitempty"`
	// Gap, if not empty, says why changes are missing before the next frame.
	Gap string `json:",omitempty"`
}

// Feed is a replicate as the last marker that was read left it.
type Feed struct {
	Replicate catalog.ID
	Run       catalog.Run
	Table     engine.Published `json:",omitzero"`
	// Frame carries the start or stop.
	Frame uint64 `json:",omitempty"`
	// Lost, if not empty, says why the run's changes have ended.
	Lost string `json:",omitempty"`
	// Dropped is set in the marker that makes the stream forget the replicate.
	Dropped bool `json:",omitempty"`
}

// Flowing reports whether the stream carries the replicate's changes.
func (f Feed) Flowing() bool { return f.Run.Active && f.Lost == "" }

func (c *Capture) prefix() string { return "capture/" + store.SiteKey(c.Site) + "/" }

func (c *Capture) feedKey(replicate catalog.ID) string {
	return c.prefix() + "feed/" + replicate.String()
}

// KeyPrefix returns where others may keep keys that are to be deleted with a replicate's feed.
func (c *Capture) KeyPrefix(replicate catalog.ID) string {
	return c.prefix() + "with/" + replicate.String() + "/"
}

func (c *Capture) load() error {
	if _, err := c.Store.Load(c.prefix()+"head", &c.stored.head); err != nil {
		return err
	}
	feeds, err := store.LoadAll[Feed](c.Store, c.prefix()+"feed/")
	c.stored.feeds = map[catalog.ID]Feed{}
	for _, feed := range feeds {
		c.stored.feeds[feed.Replicate] = feed
	}
	return err
}

func (c *Capture) snapshot() state {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.stored
}

// Feed returns a replicate's feed, as stored.
func (c *Capture) Feed(replicate catalog.ID) Feed { return c.snapshot().feeds[replicate] }

// save stores frames with the state that they lead to, in one batch.
func (c *Capture) save(entries []queue.Entry, h head, changed []Feed, puts []queue.Put) error {
	next := state{h, c.snapshot().feeds}
	if len(changed) > 0 {
		next.feeds = maps.Clone(next.feeds)
	}
	for _, feed := range changed {
		if !feed.Dropped {
			next.feeds[feed.Replicate] = feed
			puts = append(puts, queue.JSON(c.feedKey(feed.Replicate), feed))
			continue
		}
		delete(next.feeds, feed.Replicate)
		deletions, err := c.Store.Deletions(c.KeyPrefix(feed.Replicate))
		if err != nil {
			return err
		}
		puts = append(append(puts, deletions...), queue.Put{Key: c.feedKey(feed.Replicate)})
	}
	if err := c.Stream.Append(entries, append(puts, queue.JSON(c.prefix()+"head", h))...); err != nil {
		return err
	}
	c.mu.Lock()
	c.stored = next
	c.mu.Unlock()
	if len(changed) > 0 {
		c.Changed.Raise()
	}
	return nil
}
