package refresh

import (
	"maps"
	"slices"
	"testing"

	"pgregory.net/rapid"

	"cdr.example/cdr/replicator/change"
	"cdr.example/cdr/replicator/engine"
)

var shape = &change.Shape{Columns: []change.Column{{Name: "key"}, {Name: "small"}, {Name: "large"}}, KeyLen: 1}

// rows maps a one-byte key to its row.
type rows map[byte]change.Row

func keyOf(row change.Row) byte { key, _ := row.Cut(); return key.Value()[0] }

// world is a source and a target, with a copy between them.
type world struct {
	source, target rows
	window         *window
	// lacking holds the keys whose rows the target will ask for, having missed a move.
	lacking map[byte]bool
}

// write changes the source at random. The window and the target see the change.
func (w *world) write(t *rapid.T) {
	key, other := rapid.ByteRange(0, 9).Draw(t, "key"), rapid.ByteRange(0, 9).Draw(t, "other")
	value := func() []byte { return []byte{rapid.Byte().Draw(t, "value")} }
	old, exists := w.source[key]
	c := change.Change{Op: change.Update}
	switch op := rapid.IntRange(0, 3).Draw(t, "op"); {
	case !exists:
		c.Op = change.Insert
	case op == 0:
		c = change.Change{Op: change.Delete, Old: old.Prefix(1)}
	case op == 1 && w.source[other] == nil:
		c.Old, key = old.Prefix(1), other
	}
	if c.Op != change.Delete {
		if c.New = (change.Row{}).Append([]byte{key}).Append(value()); exists && rapid.Bool().Draw(t, "partial") {
			c.New = c.New.AppendUnchanged()
		} else {
			c.New = c.New.Append(value())
		}
	}
	w.window.Observe(1, shape, c)
	apply(w.source, c)
	w.deliver(c)
}

func (w *world) deliver(c change.Change) {
	if len(c.Old) > 0 {
		delete(w.lacking, keyOf(c.Old))
	}
	if !apply(w.target, c) && len(c.Old) > 0 {
		w.lacking[keyOf(c.New)] = true
	}
}

// apply reports false if the change needs a row that is missing.
func apply(table rows, c change.Change) bool {
	from := c.Old
	if len(from) == 0 {
		from = c.New
	}
	old := table[keyOf(from)]
	if delete(table, keyOf(from)); c.New.Partial() && old == nil {
		return false
	}
	if c.New.Partial() {
		c.New = c.New.Over(old)
	}
	if c.Op != change.Delete {
		table[keyOf(c.New)] = c.New
	}
	return true
}

// copyChunk copies the rows with the keys that pick chooses, while the source is being written.
func (w *world) copyChunk(t *rapid.T, pick func(keys []byte) []byte) {
	writes := func() {
		for range rapid.IntRange(0, 4).Draw(t, "writes") {
			w.write(t)
		}
	}
	w.window.reset()
	writes()
	chunk := engine.Chunk{Shape: shape}
	for _, key := range pick(slices.Sorted(maps.Keys(w.source))) {
		chunk.Rows = append(chunk.Rows, w.source[key])
	}
	writes()
	err := w.window.merge(chunk, func(c change.Change) error {
		if c.Op == change.Insert && w.target[keyOf(c.New)] != nil {
			t.Fatalf("key %d is sent as new, and the target has it", keyOf(c.New))
		}
		w.deliver(c)
		return nil
	})
	if err != nil || !w.window.fits(chunk) {
		t.Fatalf("the chunk was not merged: %v", err)
	}
	for key, row := range w.target {
		if !slices.Equal(row, w.source[key]) {
			t.Fatalf("key %d is %v on the target, and %v at the source", key, row, w.source[key])
		}
	}
}

func TestTheTargetHoldsOnlyTheSourcesRowsAndInTheEndAll(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := &world{source: rows{}, target: rows{}, window: newWindow(true), lacking: map[byte]bool{}}
		for _, key := range rapid.SliceOf(rapid.ByteRange(0, 9)).Draw(t, "keys") {
			w.source[key] = (change.Row{}).Append([]byte{key}).Append([]byte("small")).Append([]byte("large"))
		}
		for after, more := -1, true; more; {
			w.copyChunk(t, func(keys []byte) []byte {
				keys = slices.DeleteFunc(keys, func(key byte) bool { return int(key) <= after })
				if more = len(keys) >= 2; more {
					keys, after = keys[:2], int(keys[1])
				}
				return keys
			})
		}
		for key := range w.source {
			if w.target[key] == nil && !w.lacking[key] {
				t.Fatalf("key %d was neither copied nor asked for", key)
			}
		}
	})
}

func TestAChunkIsReadAgainIfTheWindowCannotBeMerged(t *testing.T) {
	row := (change.Row{}).Append([]byte{1}).AppendNull().AppendNull()
	for name, observe := range map[string]func(*window){
		"truncate":      func(w *window) { w.Observe(1, new(change.Shape), change.Change{Op: change.Truncate}) },
		"another shape": func(w *window) { w.Observe(1, &change.Shape{KeyLen: 1}, change.Change{Op: change.Insert, New: row}) },
		"too much": func(w *window) {
			for range maxWindowBytes/entryOverhead + 2 {
				w.Observe(1, shape, change.Change{Op: change.Update, New: row})
			}
		},
	} {
		w := newWindow(true)
		if observe(w); w.fits(engine.Chunk{Shape: shape}) {
			t.Errorf("%s: the chunk fits", name)
		}
		if txns, _ := w.reset(); !w.fits(engine.Chunk{Shape: shape}) || !slices.Equal(txns, []engine.TxnID{1}) {
			t.Errorf("%s: the next chunk does not fit, or waits for %v", name, txns)
		}
	}
}
