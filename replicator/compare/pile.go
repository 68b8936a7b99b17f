package compare

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"os"

	"cdr.example/cdr/replicator/change"
	"cdr.example/cdr/replicator/engine"
)

// pileBytes is how much a pile keeps in memory before it writes.
const pileBytes = 4 << 20

// Pile is a whole table's hashes and keys, in parts by hash. It spills into a file without a
// name, as blocks of which each begins with the place of its part's previous one.
type Pile struct {
	dir      string
	file     *os.File
	size     int64
	parts    []part
	buffered int
	err      error
}

type part struct {
	// entries are not written yet. Each is a hash, the length of a key, and the key.
	entries []byte
	last    block
}

type block struct{ at, size int64 }

const blockHead = 16

// Parts is the number of parts for a table of about so many rows.
func Parts(rows int64) int { return int(rows/SectionRows) + 1 }

// Pile reads the whole side, and calls read with the number of rows so far now and then.
func (s *Side) Pile(ctx context.Context, dir string, parts int, quick bool, read func(rows int64)) (*Pile, error) {
	p, rows := &Pile{dir: dir, parts: make([]part, max(1, parts))}, int64(0)
	add := func(hash uint64, key change.Row) {
		p.add(hash, key)
		if rows++; rows%FirstRows == 0 {
			read(rows)
		}
	}
	for span := (engine.Span{MaxRows: FirstRows, Quick: quick}); ; {
		page, err := s.read(ctx, span, add)
		if err = errors.Join(err, p.err); err != nil {
			p.Close()
			return nil, err
		}
		if !page.More {
			read(rows)
			return p, nil
		}
		span = Next(span, page)
	}
}

func (p *Pile) add(hash uint64, key change.Row) {
	if p.err != nil {
		return
	}
	to := &p.parts[uint64(uint32(hash))*uint64(len(p.parts))>>32]
	to.entries = append(binary.AppendUvarint(binary.BigEndian.AppendUint64(to.entries, hash), uint64(len(key))), key...)
	if p.buffered += hashSize + 1 + len(key); p.buffered >= pileBytes {
		if err := p.spill(); err != nil {
			p.err = fmt.Errorf("keep a table's hashes in the data folder: %w", err)
		}
	}
}

func (p *Pile) spill() (err error) {
	if p.file == nil {
		if p.file, err = os.CreateTemp(p.dir, "pile"); err != nil {
			return err
		}
		if err := os.Remove(p.file.Name()); err != nil {
			return err
		}
	}
	data := make([]byte, 0, p.buffered+blockHead*len(p.parts))
	for i, old := range p.parts {
		if len(old.entries) > 0 {
			p.parts[i] = part{last: block{p.size + int64(len(data)), int64(blockHead + len(old.entries))}}
			data = append(binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(data, uint64(old.last.at)), uint64(old.last.size)), old.entries...)
		}
	}
	_, err = p.file.Write(data)
	p.size, p.buffered = p.size+int64(len(data)), 0
	return err
}

// Section returns one part.
func (p *Pile) Section(index int) (*Section, error) {
	section := new(Section)
	for entries, next := p.parts[index].entries, p.parts[index].last; ; {
		for len(entries) > 0 {
			size, n := binary.Uvarint(entries[hashSize:])
			rest := entries[hashSize+n:]
			section.add(binary.BigEndian.Uint64(entries), rest[:size])
			entries = rest[size:]
		}
		if next.size == 0 {
			return section, nil
		}
		data := make([]byte, next.size)
		if _, err := p.file.ReadAt(data, next.at); err != nil {
			return nil, fmt.Errorf("read a table's hashes back: %w", err)
		}
		entries, next = data[blockHead:], block{int64(binary.BigEndian.Uint64(data)), int64(binary.BigEndian.Uint64(data[8:]))}
	}
}

// Close frees the file. The pile may be nil.
func (p *Pile) Close() {
	if p != nil && p.file != nil {
		_ = p.file.Close() // nothing in it is needed any more
	}
}
