package translate

import (
	"context"
	"slices"

	"cdr.example/cdr/replicator/store"
)

// The pieces of a large transaction are void if capture is interrupted, and it is read again from
// its beginning. So what they change is stored with the values before, until the last has come.

func (t *Translator) undoKey() string { return "undo/" + store.SiteKey(t.Site) + "/" }

// set changes a key. A nil value deletes it.
func (l *ledger) set(key string, value []byte) {
	if l.open && l.get(l.undoKey()+key) == nil {
		l.changed[l.undoKey()+key] = append([]byte{0}, l.get(key)...)
	}
	l.changed[key] = value
}

// endUndo forgets the values before, and with restore puts them back.
func (l *ledger) endUndo(restore bool) error {
	return l.Store.ScanAfter(l.undoKey(), "", func(key string, before []byte) error {
		if l.changed[l.undoKey()+key] = nil; restore && len(before) == 1 {
			l.changed[key] = nil
		} else if restore {
			l.changed[key] = slices.Clone(before[1:])
		}
		return nil
	})
}

// Rewind must be called before capture reads on from its last whole transaction.
func (t *Translator) Rewind(ctx context.Context) error {
	defer func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		clear(t.asked) // an id that was learnt meanwhile may be unknown again
	}()
	return t.withLedger(ctx, func(l *ledger) error { return l.endUndo(true) })
}
