package replicator

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/queue"
	"cdr.example/cdr/replicator/retry"
	"cdr.example/cdr/replicator/status"
	"cdr.example/cdr/replicator/store"
)

const dutyPrefix = "duty/"

type dutyKind string

const (
	captureDuty dutyKind = "capture"
	receiveDuty dutyKind = "receive"
	applyDuty   dutyKind = "apply"
	deskDuty    dutyKind = "clients"
)

// duty is one thing that a server does for the catalog. Only an applyDuty's route has a target.
type duty struct {
	Kind  dutyKind
	Route catalog.Route
}

func (d duty) key() string {
	return fmt.Sprintf("%s%s/%s/%s", dutyPrefix, d.Kind, store.SiteKey(d.Route.Source), store.SiteKey(d.Route.Target))
}

// dutiesOf lists what the catalog asks of a server.
func dutiesOf(cat *catalog.Catalog, self catalog.ID) map[duty]bool {
	duties := map[duty]bool{}
	for _, route := range cat.Routes() {
		origin := catalog.Route{Source: route.Source}
		if route.Source.Server == self {
			duties[duty{captureDuty, origin}] = true
		} else if cat.Passes(route, self) {
			duties[duty{receiveDuty, origin}] = true
		}
		if route.Target.Server == self {
			duties[duty{applyDuty, route}] = true
		}
	}
	for _, client := range cat.Clients() {
		if client.Site.Server == self {
			duties[duty{deskDuty, catalog.Route{Source: client.Site}}] = true
		}
	}
	return duties
}

// stage carries out a duty.
type stage interface {
	// run works until ctx is done.
	run(ctx context.Context)
	// remove deletes what run has left in databases and queues.
	remove(ctx context.Context) error
	report(*status.Report)
}

// worker runs a duty's stage or, once the duty is no longer wanted, removes it.
type worker struct {
	duty   duty
	wanted bool
	cancel context.CancelFunc
	done   chan struct{}
	// turn is the latest run of its stage.
	turn atomic.Pointer[turn]

	mu sync.Mutex
	// stage is nil until the duty's previous worker has ended.
	stage stage
	// removing says what is being removed, and why that is not done yet.
	removing status.Cleanup
}

func (w *worker) current() stage {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.stage
}

func (w *worker) report(report *status.Report) {
	w.mu.Lock()
	stage, removing := w.stage, w.removing
	w.mu.Unlock()
	if !w.wanted {
		report.Cleanups = append(report.Cleanups, removing)
	} else if stage != nil {
		stage.report(report)
	}
}

// supervise keeps a worker for each duty.
func (n *Node) supervise(ctx context.Context) error {
	var running sync.WaitGroup
	defer running.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	for {
		changed := n.Store.Changed.Next()
		if err := n.match(ctx, &running); err != nil {
			return err
		}
		if err := retry.Await(ctx, changed); err != nil {
			return err
		}
	}
}

func (n *Node) match(ctx context.Context, running *sync.WaitGroup) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	stored, err := store.LoadAll[duty](n.Store, dutyPrefix)
	if err != nil {
		return err
	}
	editor := n.Store.Editor()
	duties := dutiesOf(editor.Catalog, editor.Self)
	for _, d := range stored {
		if !duties[d] {
			duties[d] = false
		}
	}
	for d, wanted := range duties {
		if err := n.setReaders(d.Route.Source); err != nil {
			return err
		}
		old := n.workers[d]
		if old != nil && old.wanted == wanted {
			continue
		}
		if err := n.Store.Write(queue.JSON(d.key(), d)); err != nil {
			return err
		}
		ctx, cancel := context.WithCancel(ctx)
		w := &worker{duty: d, wanted: wanted, cancel: cancel, done: make(chan struct{}), removing: status.Cleanup{What: d.removal()}}
		n.workers[d] = w
		running.Go(func() {
			defer close(w.done)
			defer cancel()
			if old != nil {
				old.cancel()
				<-old.done
			}
			n.work(ctx, w)
		})
	}
	n.matched = editor.Catalog
	n.progressed.Raise()
	return nil
}

func (d duty) removal() string {
	switch d.Kind {
	case captureDuty:
		return "removing the slot and publication from database " + d.Route.Source.Database
	case deskDuty:
		return "removing the table of entries from database " + d.Route.Source.Database
	case applyDuty:
		return "removing progress from database " + d.Route.Target.Database
	}
	return "removing a receive queue"
}

func (n *Node) work(ctx context.Context, w *worker) {
	stage := n.newStage(w.duty)
	w.mu.Lock()
	w.stage = stage
	w.mu.Unlock()
	if n.progressed.Raise(); w.wanted {
		n.awaitTables(ctx, w.duty)
		n.runTurns(ctx, w, stage)
		return
	}
	for backoff := (retry.Backoff{Max: n.config.Tuning.RetryMax}); ; {
		err := stage.remove(ctx)
		if err == nil {
			err = n.forget(w)
		}
		if err == nil || ctx.Err() != nil {
			return
		}
		trouble := n.Store.Raise(w.duty.removal(), 0, err)
		w.mu.Lock()
		w.removing.Trouble = trouble
		w.mu.Unlock()
		if backoff.Wait(ctx, nil) != nil {
			return
		}
	}
}

// forget deletes a duty that has been removed, unless it is wanted again.
func (n *Node) forget(w *worker) error {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.workers[w.duty] != w {
		return nil
	}
	delete(n.workers, w.duty)
	return n.Store.Write(queue.Put{Key: w.duty.key()})
}

// setReaders gives a stream a reader for each local database that applies it
// and for each neighbour behind which another does.
func (n *Node) setReaders(origin catalog.Site) error {
	n.readers.Lock()
	defer n.readers.Unlock()
	editor := n.Store.Editor()
	var names []string
	for _, route := range editor.Routes() {
		if route.Source != origin {
			continue
		}
		if name := readerOf(editor, route); name != "" {
			names = append(names, name)
		}
	}
	stream, err := n.Store.Stream(origin)
	if err != nil {
		return err
	}
	return stream.SetReaders(names)
}

// readerOf names the reader that serves a route here, or returns "" if it does not come this way.
func readerOf(e catalog.Editor, route catalog.Route) string {
	switch {
	case route.Target.Server == e.Self:
		return store.DatabaseReader(route.Target)
	case e.Passes(route, e.Self):
		return store.ServerReader(e.NextHop(e.Self, route.Target.Server))
	}
	return ""
}

// stageOf returns the running stage of a duty, once it has started. It returns
// nil if the catalog does not ask for the duty.
func (n *Node) stageOf(ctx context.Context, d duty) (found stage, err error) {
	err = n.progressed.Until(ctx, func() bool {
		n.mu.Lock()
		defer n.mu.Unlock()
		w := n.workers[d]
		if n.matched != n.Store.Catalog() {
			return false
		}
		if w == nil || !w.wanted {
			return true
		}
		found = w.current()
		return found != nil
	})
	return found, err
}

// currentStage returns the stage of a duty, or nil if it is not running just now.
func (n *Node) currentStage(d duty) stage {
	n.mu.Lock()
	defer n.mu.Unlock()
	if w := n.workers[d]; w != nil && w.wanted {
		return w.current()
	}
	return nil
}
