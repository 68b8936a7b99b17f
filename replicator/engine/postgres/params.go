package postgres

import (
	"encoding/binary"
	"fmt"
	"io"
	"slices"
	"strings"

	"cdr.example/cdr/replicator/change"
)

// The OIDs of the built-in types that statements use for themselves.
const (
	oidBytea      = 17
	oidInt8       = 20
	oidText       = 25
	oidByteaArray = 1001
	oidTextArray  = 1009
)

// params are the parameters of a statement.
type params struct {
	values  [][]byte
	types   []uint32
	formats []int16
}

func wireFormat(format change.Format) int16 {
	if format == change.PostgresBinary {
		return 1
	}
	return 0
}

func (p *params) add(oid uint32, format change.Format, value []byte) {
	p.values, p.types, p.formats = append(p.values, value), append(p.types, oid), append(p.formats, wireFormat(format))
}

func (p *params) addInt(n int64) {
	p.add(oidInt8, change.PostgresBinary, binary.BigEndian.AppendUint64(nil, uint64(n)))
}

// slot is one column of v, the rows of a statement.
type slot struct {
	name         string
	oid, arrayID uint32
	format       change.Format
}

// slots gives a slot to each of the first n fields. Those of generated fields have no name.
func (l *layout) slots(prefix string, n int) []slot {
	slots := make([]slot, n)
	for i, f := range l.fields[:n] {
		if slots[i] = (slot{oid: f.carrier, arrayID: f.carrierArray, format: l.shape.Format}); f.generated == "" {
			slots[i].name = fmt.Sprintf("%s%d", prefix, i)
		}
	}
	return slots
}

// differences returns rows that have a field for each of an add's slots.
func differences(step change.Step) []change.Row {
	rows := make([]change.Row, len(step.Rows))
	for n, after := range step.Rows {
		rows[n] = slices.Clone(step.Shape.Identity(after))
		for _, i := range step.Columns {
			rows[n] = append(append(rows[n], after.Field(i)...), step.From[n].Field(i)...)
		}
	}
	return rows
}

// widen returns rows that have a field for each of a patch's or move's slots.
func widen(step change.Step) []change.Row {
	rows := make([]change.Row, len(step.Rows))
	for i, rest := range step.Rows {
		var kept []byte
		for len(rest) > 0 {
			var field change.Field
			if field, rest = rest.Cut(); field.Unchanged() {
				rows[i], kept = rows[i].AppendNull(), append(kept, 1)
			} else {
				rows[i], kept = append(rows[i], field...), append(kept, 0)
			}
		}
		if step.Kind == change.StepMove {
			rows[i] = append(rows[i], step.From[i]...)
		}
		rows[i] = rows[i].Append(kept)
	}
	return rows
}

// A statement takes its rows in one of two ways. Its first parameter is always
// their number, and v.n numbers them from 1.

// asArrays is the count of rows of a statement that takes an array for each slot.
const asArrays = 0

// rowsQuery returns the query of v, for a number of rows given value by value, or asArrays.
// Unless numbered, v.n may be anything.
func rowsQuery(slots []slot, count int, numbered bool) (query string, types []uint32) {
	slots = slices.DeleteFunc(slices.Clone(slots), func(s slot) bool { return s.name == "" })
	types = []uint32{oidInt8}
	names, rows := []string{"n"}, make([]string, max(1, count))
	for _, s := range slots {
		names = append(names, s.name)
	}
	for i := range rows {
		terms := []string{fmt.Sprintf("%d::int8", i+1)}
		if count == asArrays && (numbered || len(slots) == 0) {
			terms[0] = "generate_series(1, $1)"
		}
		for _, s := range slots {
			if count == asArrays {
				types, terms = append(types, s.arrayID), append(terms, fmt.Sprintf("unnest($%d)", len(types)+1))
			} else {
				types, terms = append(types, s.oid), append(terms, fmt.Sprintf("$%d", len(types)+1))
			}
		}
		rows[i] = strings.Join(terms, ", ")
	}
	if count == asArrays {
		return fmt.Sprintf("SELECT * FROM (SELECT %s) v(%s)", rows[0], strings.Join(names, ", ")), types
	}
	return fmt.Sprintf("SELECT * FROM (VALUES (%s)) v(%s)", strings.Join(rows, "), ("), strings.Join(names, ", ")), types
}

func bindValues(slots []slot, rows []change.Row) (p params) {
	p.addInt(int64(len(rows)))
	for _, row := range rows {
		for _, s := range slots {
			var field change.Field
			if field, row = row.Cut(); s.name != "" {
				p.add(s.oid, s.format, field.Value())
			}
		}
	}
	return p
}

// bindArrays needs no conversion: a field is spelled as an element of a binary array is.
func bindArrays(slots []slot, rows []change.Row) (p params) {
	sizes, arrays := make([]int, len(slots)), make([][]byte, len(slots))
	for _, row := range rows {
		for i := range slots {
			field, rest := row.Cut()
			sizes[i], row = sizes[i]+len(field), rest
		}
	}
	for i, s := range slots {
		// One dimension, which may hold NULLs, of this type and length, counted from 1.
		header := [...]uint32{1, 1, s.oid, uint32(len(rows)), 1}
		arrays[i] = make([]byte, 0, 4*len(header)+sizes[i])
		for _, word := range header {
			arrays[i] = binary.BigEndian.AppendUint32(arrays[i], word)
		}
	}
	for _, row := range rows {
		for i := range slots {
			field, rest := row.Cut()
			arrays[i], row = append(arrays[i], field...), rest
		}
	}
	p.addInt(int64(len(rows)))
	for i, s := range slots {
		if s.name != "" {
			p.add(s.arrayID, change.PostgresBinary, arrays[i])
		}
	}
	return p
}

// copyData reads rows as the data of a binary COPY, which spells fields as they are.
type copyData struct {
	rows   []change.Row
	fields uint16
	// ready is what has been laid out and not yet read.
	ready  []byte
	buffer []byte
}

func newCopyData(rows []change.Row, fields int) *copyData {
	return &copyData{rows: rows, fields: uint16(fields), ready: []byte("PGCOPY\n\xff\r\n\x00" + "\x00\x00\x00\x00" + "\x00\x00\x00\x00")}
}

func (c *copyData) Read(p []byte) (int, error) {
	if len(c.ready) == 0 {
		if len(c.rows) == 0 {
			return 0, io.EOF
		}
		for c.buffer = c.buffer[:0]; len(c.rows) > 0 && (len(c.buffer) == 0 || len(c.buffer)+2+len(c.rows[0]) <= len(p)); c.rows = c.rows[1:] {
			c.buffer = append(binary.BigEndian.AppendUint16(c.buffer, c.fields), c.rows[0]...)
		}
		c.ready = c.buffer
	}
	n := copy(p, c.ready)
	c.ready = c.ready[n:]
	return n, nil
}
