package replicator

import (
	"context"
	"slices"
	"sync"
	"time"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/replicator/link"
	"cdr.example/cdr/replicator/retry"
	"cdr.example/cdr/replicator/status"
	"cdr.example/cdr/replicator/store"
)

// Share folds entries into a server's copy of the error and audit logs. The reply
// differs after each start of that server, which may have come with an older data folder, or none.
const Share link.Method[status.History, catalog.ID] = "history"

// compareHistory returns those of the caller's pages that differ at a server.
const compareHistory link.Method[[]store.Page, []store.Page] = "compare"

const (
	// shareRest gathers a burst of entries into one call, and shareEvery is how often links are looked at.
	shareRest  = 20 * time.Millisecond
	shareEvery = 500 * time.Millisecond
	// shareTimeout bounds a call, which holds at most shareEntries entries.
	shareTimeout = 15 * time.Second
	shareEntries = 1000
)

// follower is a neighbour, which has the history up to a revision.
type follower struct {
	// busy is held while it is being told.
	busy     sync.Mutex
	revision store.Revision
	// run is its last reply, and linked when the link came up over which that came.
	run    catalog.ID
	linked time.Time
}

func (n *Node) answerShare() {
	run := store.NewID()
	Share.Handle(n.Mesh, func(_ context.Context, news status.History) (catalog.ID, error) {
		return run, n.Store.MergeHistory(news)
	})
	Share.Quiet(n.Mesh)
	compareHistory.Handle(n.Mesh, func(_ context.Context, pages []store.Page) ([]store.Page, error) {
		return n.Store.Differing(pages), nil
	})
	compareHistory.Quiet(n.Mesh)
}

// shareHistory passes what is new in the error and audit logs on to each neighbour, until ctx is done.
func (n *Node) shareHistory(ctx context.Context) error {
	var telling sync.WaitGroup
	defer telling.Wait()
	for followers := map[catalog.ID]*follower{}; ; {
		noted, editor := n.Store.Noted.Next(), n.Store.Editor()
		links := n.Mesh.Links()
		for _, server := range editor.Neighbours(editor.Self) {
			if followers[server] == nil {
				followers[server] = new(follower)
			}
			if f, l := followers[server], links[server]; l.Connected && f.busy.TryLock() {
				telling.Go(func() {
					defer f.busy.Unlock()
					n.tell(ctx, server, f, l.Since)
				})
			}
		}
		if err := retry.Sleep(ctx, shareEvery, noted); err != nil {
			return err
		}
		_ = retry.Sleep(ctx, shareRest, nil) // the next round sees the same
	}
}

// tell leaves what fails to the next round. The link reports its own errors.
func (n *Node) tell(ctx context.Context, server catalog.ID, f *follower, linked time.Time) {
	mention := func(news status.History) (catalog.ID, error) {
		ctx, cancel := context.WithTimeout(ctx, shareTimeout)
		defer cancel()
		return Share.Mention(ctx, n.Mesh, server, news)
	}
	if !f.linked.Equal(linked) {
		run, err := mention(status.History{})
		if err != nil {
			return
		}
		if f.linked = linked; run != f.run {
			f.run, f.revision = run, store.Revision{}
		}
	}
	news, revision := n.Store.History(f.revision, n.historyOf(server))
	// After a start at either end all is news, though the neighbour may well have most of it.
	if f.revision == (store.Revision{}) && revision != f.revision {
		bounded, cancel := context.WithTimeout(ctx, shareTimeout)
		differing, err := compareHistory.Mention(bounded, n.Mesh, server, store.Pages(news))
		if cancel(); err != nil {
			return
		}
		news = store.OnPages(news, differing)
	}
	for _, part := range parts(news) {
		if _, err := mention(part); err != nil {
			return
		}
	}
	f.revision = revision
}

// historyOf picks the servers whose entries a server keeps: a leaf has only its own.
func (n *Node) historyOf(keeper catalog.ID) func(catalog.ID) bool {
	if self := n.Store.Self(); n.Store.Catalog().IsLeaf(self) {
		keeper = self // and so has no others to give
	}
	leaf := n.Store.Catalog().IsLeaf(keeper)
	return func(server catalog.ID) bool { return server == keeper || !leaf && server != 0 }
}

func parts(news status.History) (parts []status.History) {
	for part := range slices.Chunk(news.Errors, shareEntries) {
		parts = append(parts, status.History{Errors: part})
	}
	for part := range slices.Chunk(news.Audit, shareEntries) {
		parts = append(parts, status.History{Audit: part})
	}
	return parts
}

// MarkErrors stores entries with new marks, and hands them to the servers that can be
// reached in d. The others get them from a neighbour when they return.
func (n *Node) MarkErrors(ctx context.Context, d status.Domain, marked []status.Error) error {
	if err := n.Store.MergeHistory(status.History{Errors: marked}); err != nil {
		return err
	}
	var telling sync.WaitGroup
	defer telling.Wait()
	for _, s := range d.Catalog.Servers() {
		if keeps := n.historyOf(s.ID); s.ID != d.Self && d.Reachable(s.ID) {
			theirs := slices.DeleteFunc(slices.Clone(marked), func(e status.Error) bool { return !keeps(e.Server) })
			if len(theirs) > 0 {
				telling.Go(func() { _, _ = Share.Call(ctx, n.Mesh, s.ID, status.History{Errors: theirs}) })
			}
		}
	}
	return nil
}

// history returns the error and audit logs, with what fresh reports add to them.
func (n *Node) history(d status.Domain) status.History {
	keeps := n.historyOf(d.Self)
	for server, report := range d.Reports {
		if report.Journal == nil || server == d.Self || !keeps(server) {
			continue
		}
		if err := n.Store.MergeHistory(report.Journal.History); err != nil {
			n.config.Log.Error("store the history of another server", "err", err)
		}
	}
	all, _ := n.Store.History(store.Revision{}, store.Everyone)
	return all
}
