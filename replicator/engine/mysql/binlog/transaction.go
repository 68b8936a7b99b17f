package binlog

import (
	"bufio"
	"encoding/binary"
	"errors"
	"io"
	"os"
	"slices"
	"strings"
	"unicode"

	"cdr.example/cdr/replicator/change"

	"golang.org/x/text/runes"
	"golang.org/x/text/transform"
	"golang.org/x/text/unicode/norm"
)

// spoolMemory is how much of a transaction stays in memory.
const spoolMemory = 4 << 20

// Transaction is what the log has between two points at which reading can resume. It is held back until
// its end, because the log has rows that were rolled back later, and those of XA before their outcome.
type Transaction struct {
	// End is where the next begins.
	End change.Position
	// Time is in Unix microseconds. Unless it is Exact, the commit came in the second that it begins.
	Time  int64
	Exact bool
	// Anchor is zero unless it ends in an event that will not recur.
	Anchor Anchor
	// Tables lists those whose rows it has.
	Tables []*Table

	folder string
	// file, if not nil, has the first spilled bytes of its entries, and memory the rest.
	file       *os.File
	spilled    int64
	memory     []byte
	savepoints []savepoint
}

type savepoint struct {
	name   string
	size   int64
	tables int
}

// Entry is some rows of a Table or, if that is nil, a statement. Its bytes are valid only during the call that it is passed to.
type Entry struct {
	Table *Table
	Op    change.Op
	Flags Flags
	// Data holds the rows, each as its image before and then after. Otherwise it is for Statement.
	Data []byte
}

// Flags say more of an Entry.
type Flags uint8

// The flags.
const (
	// Unchecked rows were written with foreign keys off, and so caused no cascade.
	Unchecked Flags = 1 << iota
	// Partial rows lack some of their values, and cannot be read.
	Partial
	// AmongRows marks a statement that is inside a transaction.
	AmongRows
	// Verbatim marks a statement in which a backslash escapes nothing, and Lax one that was not run in strict mode.
	Verbatim
	Lax
)

// Statement returns the text of a statement, the collation whose character set that is in, and its default database.
func (e Entry) Statement() (text []byte, collation uint16, database string) {
	end := 3 + int(e.Data[2])
	return e.Data[end:], binary.LittleEndian.Uint16(e.Data), string(e.Data[3:end])
}

// An entry is stored as its Op, Flags, place in Tables plus one, length, and data.
const entryHeader = 10

// Empty reports whether it has no entry.
func (t *Transaction) Empty() bool { return t.size() == 0 }

func (t *Transaction) size() int64 { return t.spilled + int64(len(t.memory)) }

func (t *Transaction) add(e Entry) error {
	place := slices.Index(t.Tables, e.Table) + 1
	if place == 0 && e.Table != nil {
		t.Tables = append(t.Tables, e.Table)
		place = len(t.Tables)
	}
	t.memory = binary.LittleEndian.AppendUint32(append(t.memory, byte(e.Op), byte(e.Flags)), uint32(place))
	t.memory = append(binary.LittleEndian.AppendUint32(t.memory, uint32(len(e.Data))), e.Data...)
	if len(t.memory) < spoolMemory {
		return nil
	}
	return t.spill()
}

func (t *Transaction) spill() (err error) {
	if t.file == nil {
		if t.file, err = os.CreateTemp(t.folder, "transaction-"); err != nil {
			return err
		}
		if err := os.Remove(t.file.Name()); err != nil {
			return err
		}
	}
	_, err = t.file.WriteAt(t.memory, t.spilled)
	if t.spilled, t.memory = t.size(), t.memory[:0]; cap(t.memory) > 2*spoolMemory {
		t.memory = nil
	}
	return err
}

func (t *Transaction) mark(name string) {
	t.savepoints = slices.DeleteFunc(t.savepoints, func(s savepoint) bool { return s.size == t.size() && s.name == name })
	t.savepoints = append(t.savepoints, savepoint{name, t.size(), len(t.Tables)})
}

// unaccented drops the accents of a savepoint's name, which the server ignores.
func unaccented(name string) string {
	plain, _, _ := transform.String(transform.Chain(norm.NFD, runes.Remove(runes.In(unicode.Mn))), name) // neither step can fail
	return plain
}

// rollBackTo drops what follows a savepoint. The log leaves out one that came before all else.
func (t *Transaction) rollBackTo(name string) {
	var to savepoint
	last := len(t.savepoints) - 1
	for ; last >= 0 && !strings.EqualFold(unaccented(t.savepoints[last].name), unaccented(name)); last-- {
	}
	if last >= 0 {
		to = t.savepoints[last]
	}
	t.spilled = min(t.spilled, to.size)
	t.memory, t.Tables, t.savepoints = t.memory[:to.size-t.spilled], t.Tables[:to.tables], t.savepoints[:last+1]
}

func (t *Transaction) reset() {
	if t.file != nil {
		_ = t.file.Close() // it has no name, and its content is spent
	}
	*t = Transaction{folder: t.folder, memory: t.memory[:0], Tables: t.Tables[:0], savepoints: t.savepoints[:0]}
}

// Each passes the entries to yield, in order.
func (t *Transaction) Each(yield func(Entry) error) error {
	if t.spilled > 0 {
		if err := t.eachSpilled(yield); err != nil {
			return err
		}
	}
	for rest := t.memory; len(rest) > 0; {
		e, size := t.entry(rest)
		e.Data, rest = rest[entryHeader:entryHeader+size], rest[entryHeader+size:]
		if err := yield(e); err != nil {
			return err
		}
	}
	return nil
}

func (t *Transaction) entry(header []byte) (e Entry, size int) {
	if place := binary.LittleEndian.Uint32(header[2:]); place > 0 {
		e.Table = t.Tables[place-1]
	}
	e.Op, e.Flags = change.Op(header[0]), Flags(header[1])
	return e, int(binary.LittleEndian.Uint32(header[6:]))
}

func (t *Transaction) eachSpilled(yield func(Entry) error) error {
	file := bufio.NewReaderSize(io.NewSectionReader(t.file, 0, t.spilled), bufferSize)
	for data, header := []byte(nil), make([]byte, entryHeader); ; {
		if _, err := io.ReadFull(file, header); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		e, size := t.entry(header)
		data = slices.Grow(data[:0], size)[:size]
		if _, err := io.ReadFull(file, data); err != nil {
			return err
		}
		e.Data = data
		if err := yield(e); err != nil {
			return err
		}
	}
}
