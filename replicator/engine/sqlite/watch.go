package sqlite

import (
	"context"
	"sync/atomic"
	"time"

	"github.com/fsnotify/fsnotify"

	"cdr.example/cdr/replicator/retry"
)

// Nothing tells of another process's commit. The system can tell that the WAL is being written, which comes a little
// earlier. So the log looks for a commit after pauses of a quarter of the time since it last heard of a write.
const (
	minPause = time.Millisecond
	// maxPause is the longest, and maxDeafPause that for a process to which the system has refused a watch.
	maxPause     = 5 * time.Second
	maxDeafPause = 250 * time.Millisecond
)

// lookout paces the search for commits. It is safe for concurrent use.
type lookout struct {
	// stirred is when it last heard of a write, in Unix nanoseconds.
	stirred  atomic.Int64
	watching atomic.Bool
}

func (l *lookout) stir() { l.stirred.Store(time.Now().UnixNano()) }

func (l *lookout) pause() time.Duration {
	longest := maxDeafPause
	if l.watching.Load() {
		longest = maxPause
	}
	return min(max(minPause, time.Since(time.Unix(0, l.stirred.Load()))/4), longest)
}

// watch raises written when a WAL is, until ctx is done or the watch is lost.
func (l *lookout) watch(ctx context.Context, wal string, written *retry.Signal) {
	watcher, err := fsnotify.NewWatcher()
	if err != nil {
		return
	}
	defer func() { _ = watcher.Close() }() // it has only been read
	if watcher.Add(wal) != nil {
		return
	}
	l.watching.Store(true)
	defer l.watching.Store(false)
	for {
		select {
		case event := <-watcher.Events:
			if event.Has(fsnotify.Remove | fsnotify.Rename) {
				return
			}
		case <-watcher.Errors: // events were lost
		case <-ctx.Done():
			return
		}
		l.stir()
		written.Raise()
		// The system joins the events of a busy file meanwhile.
		_ = retry.Sleep(ctx, minPause, nil) // the next turn sees ctx
	}
}
