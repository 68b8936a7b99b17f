package refresh

import (
	"context"
	"hash/maphash"
	"slices"
	"sync"

	"cdr.example/cdr/replicator/change"
	"cdr.example/cdr/replicator/engine"
)

// What a window remembers is bounded. Past a bound it answers more cautiously.
const (
	maxWindowBytes = 16 << 20
	entryOverhead  = 64
	maxTxns        = 1 << 18
	maxTouched     = 1 << 20
)

// window notes a table's changes while a chunk is on its way into the stream.
type window struct {
	mu sync.Mutex
	// txns lists the transactions seen since the last reset; all of them if allTxns.
	txns    []engine.TxnID
	allTxns bool

	// resend is set if a changed row goes in its chunk all the same, as it then is.
	resend bool

	shape *change.Shape
	// rows holds the changed keys. The value is nil if the changes have given the
	// target the whole row or removed it, and otherwise the fields that they set.
	rows map[string]change.Row
	size int
	// spoiled is set if the changes cannot be merged into a chunk.
	spoiled bool

	// touched holds the hash of each key that changes may have put on the target.
	// It is nil if any key may be there.
	touched map[uint64]struct{}
	seed    maphash.Seed
}

// newWindow starts a window. Empty says that the target has none of the rows.
func newWindow(empty bool) *window {
	w := &window{rows: map[string]change.Row{}, seed: maphash.MakeSeed()}
	if empty {
		w.touched = map[uint64]struct{}{}
	}
	return w
}

// reset forgets the changes so far. The next chunk must be read under a snapshot
// that sees them: those of txns or, unless complete, of any earlier transaction.
func (w *window) reset() (txns []engine.TxnID, complete bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	txns, complete = w.txns, w.allTxns
	w.txns, w.allTxns, w.shape, w.size, w.spoiled = nil, true, nil, 0, false
	clear(w.rows)
	return txns, complete
}

// settle opens the window anew, once snapshots see all that came before it. A
// database may log a commit some time before it shows it.
func (w *window) settle(ctx context.Context, source engine.Reader, table engine.Published, waiting func(reason string)) error {
	txns, complete := w.reset()
	if complete {
		return source.AwaitVisible(ctx, txns)
	}
	defer waiting("")
	return source.AwaitWriters(ctx, table, waiting)
}

func (w *window) Observe(txn engine.TxnID, shape *change.Shape, c change.Change) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if n := len(w.txns); n >= maxTxns {
		w.allTxns = false
	} else if n == 0 || w.txns[n-1] != txn {
		w.txns = append(w.txns, txn)
	}
	if c.Op == change.Truncate || c.Op == change.Recopy {
		w.spoiled = true
		return
	}
	if w.shape == nil {
		w.shape = shape
	}
	if c.Op != change.Delete && w.touched != nil {
		if w.touched[maphash.Bytes(w.seed, shape.Identity(c.New))] = struct{}{}; len(w.touched) > maxTouched {
			w.touched = nil
		}
	}
	if w.spoiled = w.spoiled || !w.shape.Equal(shape) || w.size > maxWindowBytes; !w.spoiled {
		w.note(c)
	}
}

func (w *window) note(c change.Change) {
	if len(c.Old) > 0 {
		w.set(c.Old, nil)
	}
	if c.Op == change.Delete {
		return
	}
	key := w.shape.Identity(c.New)
	// A target that lacks a row which moves asks for it again, so a move covers its key.
	switch earlier, seen := w.rows[string(key)]; {
	case !w.resend && (len(c.Old) > 0 || !c.New.Partial()):
		w.set(key, nil)
	case !seen || !c.New.Partial():
		w.set(key, slices.Clone(c.New))
	case earlier != nil:
		w.set(key, c.New.Over(earlier))
	}
}

func (w *window) set(key, fields change.Row) {
	w.rows[string(key)] = fields
	w.size += len(key) + len(fields) + entryOverhead
}

// quiet reports whether the table has not changed since the last reset.
func (w *window) quiet() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return len(w.txns) == 0
}

// changed reports whether the row with a key has changed since the last reset.
func (w *window) changed(key change.Row) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	_, changed := w.rows[string(key)]
	return changed
}

// keys lists the keys that have changed since the last reset, if they are known and are keys of a shape.
func (w *window) keys(shape *change.Shape) (keys []change.Row, format change.Format, known bool) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.shape == nil || w.spoiled {
		return nil, shape.Format, !w.spoiled
	}
	for key := range w.rows {
		keys = append(keys, change.Row(key))
	}
	return keys, w.shape.Format, slices.Equal(w.shape.KeyOnly().Columns, shape.KeyOnly().Columns)
}

// fits reports whether a chunk can be merged. If not, it must be read again.
func (w *window) fits(chunk engine.Chunk) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	return !w.spoiled && (w.shape == nil || w.shape.Equal(chunk.Shape))
}

// merge yields the changes that give the target a chunk's rows as they are now.
// A row that the target is sure to lack is an insert, which is the cheapest to apply.
func (w *window) merge(chunk engine.Chunk, yield func(change.Change) error) error {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, row := range chunk.Rows {
		c := change.Change{Op: change.Insert, New: row}
		if w.touched == nil || len(w.touched)+len(w.rows) > 0 {
			key := chunk.Shape.Identity(row)
			if fields, changed := w.rows[string(key)]; fields != nil {
				c.New = fields.Over(row)
			} else if changed {
				continue
			}
			if _, touched := w.touched[maphash.Bytes(w.seed, key)]; touched || w.touched == nil {
				c.Op = change.Update
			}
		}
		if err := yield(c); err != nil {
			return err
		}
	}
	return nil
}
