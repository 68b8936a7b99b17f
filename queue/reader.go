package queue

import (
	"encoding/binary"
	"errors"
	"maps"
	"slices"
	"strings"

	"github.com/cockroachdb/pebble/v2"
)

// trimBytes is how much readers pass between two trims. Each trim leaves a range
// tombstone, and many small ones would slow every read.
const trimBytes = 1 << 20

// Tally is a set of amounts whose keys mean something only to the writer.
type Tally []Amount

// Amount is one element of a Tally.
type Amount struct {
	Key uint64
	N   int64
}

// Backlog sums the entries that a reader has yet to pass.
type Backlog struct {
	Bytes   int64
	Amounts map[uint64]int64
}

type reader struct {
	cursor uint64
	// skipped is the last entry that it was made to pass unread.
	skipped uint64
	// passed is what the log's total was at its cursor. It is never changed in place.
	passed Backlog
}

// backlog returns what a reader has yet to pass.
func (l *Log) backlog(r *reader) Backlog {
	b := l.total.clone()
	b.Bytes -= r.passed.Bytes
	for key, n := range r.passed.Amounts {
		b.add(0, Tally{{key, n}}, -1)
	}
	return b
}

// atEnd returns a reader that has passed everything.
func (l *Log) atEnd() *reader { return &reader{cursor: l.last, passed: l.total.clone()} }

// totalAt returns what the log's total was at an entry. It counts from the nearest reader, so
// that many readers which keep pace with each other cost no more than one.
func (l *Log) totalAt(seq uint64) (Backlog, error) {
	nearest := l.atEnd()
	distance := func(r *reader) uint64 { return max(r.cursor, seq) - min(r.cursor, seq) }
	for _, r := range l.readers {
		if distance(r) < distance(nearest) {
			nearest = r
		}
	}
	total := nearest.passed.clone()
	return total, errors.Join(l.tally(&total, nearest.cursor, seq, 1), l.tally(&total, seq, nearest.cursor, -1))
}

func (b *Backlog) add(size int, tally Tally, sign int64) {
	b.Bytes += sign * int64(size)
	for _, a := range tally {
		if b.Amounts[a.Key] += sign * a.N; b.Amounts[a.Key] == 0 {
			delete(b.Amounts, a.Key)
		}
	}
}

func (t Tally) encode(size int) []byte {
	data := binary.BigEndian.AppendUint64(make([]byte, 0, 8+16*len(t)), uint64(size))
	for _, a := range t {
		data = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(data, a.Key), uint64(a.N))
	}
	return data
}

// tally adds the entries in (after, through] to a backlog, with a sign.
func (l *Log) tally(b *Backlog, after, through uint64, sign int64) error {
	if through <= after {
		return nil
	}
	var tally Tally
	return l.q.scan(l.key(spaceTally, after+1), l.key(spaceTally, through+1), func(_, data []byte) error {
		tally = tally[:0]
		for amount := range slices.Chunk(data[8:], 16) {
			tally = append(tally, Amount{binary.BigEndian.Uint64(amount), int64(binary.BigEndian.Uint64(amount[8:]))})
		}
		b.add(int(binary.BigEndian.Uint64(data)), tally, sign)
		return nil
	})
}

func (l *Log) loadReaders() error {
	prefix := l.prefix(spaceCursor)
	return l.q.scan(prefix, prefixEnd(prefix), func(key, value []byte) error {
		r := &reader{cursor: binary.BigEndian.Uint64(value)}
		if len(value) > 8 {
			r.skipped = binary.BigEndian.Uint64(value[8:])
		}
		var err error
		r.passed, err = l.totalAt(r.cursor)
		l.readers[string(key[len(prefix):])] = r
		return err
	})
}

func (l *Log) storeCursor(b *pebble.Batch, name string, r *reader) error {
	return b.Set(append(l.prefix(spaceCursor), name...), binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(nil, r.cursor), r.skipped), nil)
}

// Fork names a reader that belongs to another, and goes with it.
func Fork(parent, name string) string { return parent + forkMark + name }

const forkMark = "#"

// SetReaders durably makes names the log's readers, besides their forks. A new one starts at the end.
func (l *Log) SetReaders(names []string) error {
	wanted := make(map[string]bool, len(names))
	for _, name := range names {
		wanted[name] = true
	}
	return l.setReaders(names, func(name string) bool {
		parent, _, _ := strings.Cut(name, forkMark)
		return wanted[parent]
	}, l.atEnd)
}

// SetForks durably makes names a reader's forks. A new one starts where that reader is.
func (l *Log) SetForks(parent string, names []string) error {
	return l.setReaders(names, func(name string) bool {
		return !strings.HasPrefix(name, parent+forkMark) || slices.Contains(names, name)
	}, func() *reader {
		if from := l.readers[parent]; from != nil {
			return new(*from)
		}
		return nil
	})
}

// setReaders deletes the readers that are not to stay, and makes those of names that are missing.
func (l *Log) setReaders(names []string, stays func(name string) bool, start func() *reader) error {
	l.writing.Lock()
	defer l.writing.Unlock()
	l.mu.Lock()
	defer l.mu.Unlock()
	gone := slices.DeleteFunc(slices.Collect(maps.Keys(l.readers)), stays)
	missing := slices.DeleteFunc(slices.Clone(names), func(name string) bool { return l.readers[name] != nil })
	if len(gone)+len(missing) == 0 {
		return nil
	}
	return l.q.commit(pebble.Sync, func(b *pebble.Batch) (err error) {
		for _, name := range gone {
			delete(l.readers, name)
			err = errors.Join(err, b.Delete(append(l.prefix(spaceCursor), name...), nil))
		}
		for _, name := range missing {
			if r := start(); r != nil {
				l.readers[name] = r
				err = errors.Join(err, l.storeCursor(b, name, r))
			}
		}
		return errors.Join(err, l.trim(b, l.slowest().cursor))
	})
}

// slowest returns the reader furthest behind; with none, one that is at the end.
func (l *Log) slowest() *reader {
	slowest := &reader{cursor: l.last, passed: Backlog{Bytes: l.total.Bytes}}
	for _, r := range l.readers {
		if r.cursor < slowest.cursor {
			slowest = r
		}
	}
	return slowest
}

// Advance says that a reader will never again need the entries up to seq. It
// does nothing for a name that is not a reader.
func (l *Log) Advance(name string, seq uint64) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	r := l.readers[name]
	if seq = min(seq, l.last); r == nil || seq <= r.cursor {
		return nil
	}
	passed, err := l.totalAt(seq)
	if err != nil {
		return err
	}
	before := r.passed.Bytes
	r.cursor, r.passed = seq, passed
	slowest := l.slowest()
	l.untrimmed += max(0, slowest.passed.Bytes-before)
	return l.q.commit(pebble.NoSync, func(b *pebble.Batch) error {
		if l.untrimmed < trimBytes {
			return l.storeCursor(b, name, r)
		}
		return errors.Join(l.storeCursor(b, name, r), l.trim(b, slowest.cursor))
	})
}

// Skip durably moves a reader to the end, past entries that it still needed.
func (l *Log) Skip(name string) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	r := l.readers[name]
	if r == nil {
		return nil
	}
	*r = reader{l.last, l.last, l.total.clone()}
	return l.q.commit(pebble.Sync, func(b *pebble.Batch) error {
		return errors.Join(l.storeCursor(b, name, r), l.trim(b, l.slowest().cursor))
	})
}

// Skipped returns the last entry that a reader was made to skip, and whether it has passed none since.
func (l *Log) Skipped(name string) (seq uint64, still bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if r := l.readers[name]; r != nil && r.skipped != 0 {
		return r.skipped, r.cursor == r.skipped
	}
	return 0, false
}

// Cursor returns the last entry that a reader has passed.
func (l *Log) Cursor(name string) (seq uint64, isReader bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if r := l.readers[name]; r != nil {
		return r.cursor, true
	}
	return 0, false
}

// Foremost returns the cursor that is furthest on; with no readers, zero.
func (l *Log) Foremost() (seq uint64) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, r := range l.readers {
		seq = max(seq, r.cursor)
	}
	return seq
}

// Backlog returns what a reader has yet to pass.
func (l *Log) Backlog(name string) Backlog {
	l.mu.Lock()
	defer l.mu.Unlock()
	if r := l.readers[name]; r != nil {
		return l.backlog(r)
	}
	return Backlog{}
}

// Bytes returns the size of the entries that some reader has yet to pass.
func (l *Log) Bytes() int64 {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.total.Bytes - l.slowest().passed.Bytes
}
