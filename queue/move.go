package queue

import (
	"bytes"
	"errors"
	"fmt"
	"os"

	"github.com/cockroachdb/pebble/v2"
	"github.com/cockroachdb/pebble/v2/vfs"
)

// copyBytes is about the size of a batch of CopyLogs.
const copyBytes = 8 << 20

// logSpaces are those whose keys begin with a log's name.
var logSpaces = []byte{spaceCursor, spaceEntry, spaceHead, spaceTally}

// privateFS keeps other users out of the folders that Pebble makes.
type privateFS struct{ vfs.FS }

func (p privateFS) MkdirAll(dir string, _ os.FileMode) error { return p.FS.MkdirAll(dir, 0o700) }

// Size returns the bytes that the queue takes on disk.
func (q *Queue) Size() int64 { return int64(q.db.Metrics().DiskSpaceUsage()) }

// FreeAt returns the bytes that are free on the disk of a folder.
func (q *Queue) FreeAt(dir string) (int64, error) {
	usage, err := q.fs.GetDiskUsage(dir)
	return int64(usage.AvailBytes), err
}

// CopyTo makes a durable copy of the queue in a folder that does not exist yet. On the same disk it links the files.
func (q *Queue) CopyTo(dir string) error {
	if err := q.db.Checkpoint(dir, pebble.WithFlushedWAL()); err != nil {
		return fmt.Errorf("copy queue: %w", err)
	}
	return nil
}

// logNames lists the logs that have ever had an entry or a reader, and that match.
func (q *Queue) logNames(match func(name string) bool) (names []string, err error) {
	seen := map[string]bool{}
	for _, space := range []byte{spaceHead, spaceCursor} {
		err = errors.Join(err, q.scan([]byte{space}, []byte{space + 1}, func(key, _ []byte) error {
			if name, _, _ := bytes.Cut(key[1:], []byte{0}); !seen[string(name)] && match(string(name)) {
				seen[string(name)], names = true, append(names, string(name))
			}
			return nil
		}))
	}
	return names, err
}

// CopyLogs durably copies the logs that match, with their readers, to a queue that lacks them. None may be open there.
func (q *Queue) CopyLogs(to *Queue, match func(name string) bool) error {
	names, err := q.logNames(match)
	for _, name := range names {
		// Heads and cursors go first, so that DropLogs finds what a crash has left.
		for _, space := range []byte{spaceHead, spaceCursor, spaceEntry, spaceTally} {
			if err == nil {
				err = q.copyKeys(to, (&Log{name: name}).prefix(space))
			}
		}
	}
	if err != nil {
		return err
	}
	return to.Write()
}

func (q *Queue) copyKeys(to *Queue, prefix []byte) error {
	for start := prefix; start != nil; {
		from := start
		start = nil
		err := to.commit(pebble.NoSync, func(b *pebble.Batch) error {
			return q.scan(from, prefixEnd(prefix), func(key, value []byte) error {
				if b.Len() >= copyBytes {
					start = bytes.Clone(key)
					return ErrEnough
				}
				return b.Set(key, value, nil)
			})
		})
		if err != nil {
			return err
		}
	}
	return nil
}

// DropLogs deletes all trace of the logs that match. None may be open.
func (q *Queue) DropLogs(match func(name string) bool) error {
	names, err := q.logNames(match)
	if err != nil || len(names) == 0 {
		return err
	}
	return q.commit(pebble.Sync, func(b *pebble.Batch) (err error) {
		for _, name := range names {
			for _, space := range logSpaces {
				prefix := (&Log{name: name}).prefix(space)
				err = errors.Join(err, b.DeleteRange(prefix, prefixEnd(prefix), nil))
			}
		}
		return err
	})
}
