package change

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"hash/maphash"
	"slices"

	"cdr.example/cdr/catalog"
)

// StepKind says what a Step does with its rows.
type StepKind uint8

// The kinds of step.
const (
	// StepTruncate removes all rows, or those that meet Condition.
	StepTruncate StepKind = iota
	// StepDelete removes one row for each identity in Rows, if there is one.
	StepDelete
	// StepInsert adds rows, and fails if a key exists.
	StepInsert
	// StepUpsert overwrites rows, and adds those that are absent.
	StepUpsert
	// StepPatch sets the changed fields of partial rows that exist.
	StepPatch
	// StepMove is a StepPatch of the rows whose keys were From.
	StepMove
	// StepAdd adds, to the Columns of the rows that exist, the difference between Rows
	// and From. A key may occur several times.
	StepAdd
	// StepLock only locks the rows with the given keys.
	StepLock
	// StepProbe is a StepLock that does not wait. Only the rows that others have locked count as not found.
	StepProbe
)

// Step is a set-based write to one table. No key occurs twice in its rows.
type Step struct {
	Kind      StepKind
	Shape     *Shape
	Rows      []Row
	From      []Row
	Condition string
	// Keep, if it has a condition, holds the rows that a StepTruncate spares.
	Keep catalog.View
	// Columns holds indexes in the Shape.
	Columns []int
}

// Traits are what folding must know of a target table.
type Traits struct {
	// Identity differs for a table that was made anew under the same name.
	Identity uint64
	// OwnColumns is set if the table has values that the source does not send, or
	// triggers that fire. A row whose key changes must then be moved, not deleted and inserted.
	OwnColumns bool
	// Unconditional is set if the database cannot run the Condition of a truncation, which is in its source's SQL.
	Unconditional bool
	// Blurred is set if the table holds some keys equal that the source tells apart, as by their letter case.
	Blurred bool
}

// Fold reduces a run of changes to one table to the net change of each row. It
// keeps the changes' bytes, which must stay as they are until Steps returns.
type Fold struct {
	shape  *Shape
	traits Traits
	steps  []Step
	// nets holds the net changes since the last step.
	nets []net
	// index finds a net by the hash of its identity, with open addressing; it holds
	// the net's position plus one.
	index []int32
	// inserts stands in for nets while there are only inserts, which need no folding.
	inserts []Row
}

// net is the net change of one row.
type net struct {
	row      Row
	identity int32 // the length of the row's identity
	kind     StepKind
	// copies is, in a table with no key, the number of such rows gained or lost.
	copies int32
}

// NewFold starts an empty Fold.
func NewFold(shape *Shape, traits Traits) *Fold { return &Fold{shape: shape, traits: traits} }

// Add folds in the next change. A Recopy is not a write, and is ignored.
func (f *Fold) Add(c Change) {
	switch {
	case c.Op == Recopy:
	case c.Op == Truncate:
		f.truncate(string(c.Old))
	case c.Op == Insert && len(f.nets) == 0:
		f.inserts = append(grown(f.inserts), c.New)
	case len(f.inserts) > 0:
		inserts := f.inserts
		f.inserts = nil
		for _, row := range inserts {
			f.fold(Change{Op: Insert, New: row})
		}
		fallthrough
	default:
		f.fold(c)
	}
}

// grown doubles a full slice, where append would grow it in many smaller steps.
func grown[T any](s []T) []T {
	if len(s) < cap(s) {
		return s
	}
	return slices.Grow(s, len(s))
}

func (f *Fold) fold(c Change) {
	switch {
	case f.shape.KeyLen == 0:
		f.count(c)
	case c.Op == Insert:
		f.set(c.New, StepInsert)
	case c.Op == Delete:
		f.set(c.Old, StepDelete)
	case len(c.Old) == 0 && c.New.Partial():
		f.set(c.New, StepPatch)
	case len(c.Old) == 0:
		f.set(c.New, StepUpsert)
	case f.traits.moves(c):
		f.flush()
		f.steps = Unfolded(f.steps, f.shape, f.traits, c)
	default:
		f.set(c.Old, StepDelete)
		f.set(c.New, StepInsert)
	}
}

// moves reports whether an update of a key needs values from the old row.
func (t Traits) moves(c Change) bool { return t.OwnColumns || c.New.Partial() }

func (f *Fold) truncate(condition string) {
	if condition == "" {
		f.steps, f.nets, f.index, f.inserts = nil, nil, nil, nil
	}
	f.flush()
	f.steps = append(f.steps, Step{Kind: StepTruncate, Shape: f.shape, Condition: condition})
}

// count treats a table with no key as a multiset.
func (f *Fold) count(c Change) {
	if c.Op != Insert {
		n, _ := f.find(c.Old)
		n.copies--
	}
	if c.Op != Delete {
		n, _ := f.find(c.New)
		n.copies++
	}
}

func (f *Fold) set(row Row, kind StepKind) {
	n, found := f.find(f.shape.Identity(row))
	switch {
	case !found || kind == StepDelete:
	case kind == StepPatch && n.kind != StepDelete:
		if row = row.Over(n.row); n.kind == StepInsert {
			kind = StepInsert
		} else if !row.Partial() {
			kind = StepUpsert
		}
	case kind == StepUpsert && n.kind == StepInsert:
		kind = StepInsert
	case kind == StepInsert:
		kind = StepUpsert // the target still has the row that was deleted
	}
	n.row, n.kind = row, kind
}

var seed = maphash.MakeSeed()

// find returns the net of an identity, adding one if need be.
func (f *Fold) find(identity Row) (n *net, found bool) {
	if 2*len(f.nets) >= len(f.index) {
		f.reindex()
	}
	slot := f.slot(identity)
	if found = *slot != 0; !found {
		f.nets = append(grown(f.nets), net{row: identity, identity: int32(len(identity))})
		*slot = int32(len(f.nets))
	}
	return &f.nets[*slot-1], found
}

func (f *Fold) slot(identity Row) *int32 {
	mask := uint64(len(f.index) - 1)
	for at := maphash.Bytes(seed, identity); ; at++ {
		slot := &f.index[at&mask]
		if *slot == 0 || bytes.Equal(f.nets[*slot-1].key(), identity) {
			return slot
		}
	}
}

func (f *Fold) reindex() {
	size := 16
	for size < 4*len(f.nets) {
		size *= 2
	}
	f.index = make([]int32, size)
	for i, n := range f.nets {
		*f.slot(n.key()) = int32(i + 1)
	}
}

func (n net) key() Row { return n.row[:n.identity] }

// Steps returns the writes, in the order in which they must run, and empties the Fold.
func (f *Fold) Steps() []Step {
	f.flush()
	steps := f.steps
	f.steps = nil
	return steps
}

// flush turns the nets into steps. Deletes go first: they free unique values,
// and keys that the database holds equal though they are spelled differently.
func (f *Fold) flush() {
	rows := [StepPatch + 1][]Row{StepInsert: f.inserts}
	for _, i := range f.order() {
		n := f.nets[i]
		if f.shape.KeyLen > 0 {
			rows[n.kind] = append(grown(rows[n.kind]), n.row)
		}
		for ; n.copies > 0; n.copies-- {
			rows[StepInsert] = append(rows[StepInsert], n.row)
		}
		for ; n.copies < 0; n.copies++ {
			rows[StepDelete] = append(rows[StepDelete], n.row)
		}
	}
	for _, kind := range [...]StepKind{StepDelete, StepUpsert, StepPatch, StepInsert} {
		if len(rows[kind]) > 0 {
			f.steps = append(f.steps, Step{Kind: kind, Shape: f.shape, Rows: rows[kind]})
		}
	}
	f.nets, f.index, f.inserts = nil, nil, nil
}

// order lists the nets roughly by key, so that the database visits each index
// page once.
func (f *Fold) order() []int32 {
	order := make([]int32, len(f.nets))
	for i := range order {
		order[i] = int32(i)
	}
	if f.shape.KeyLen == 0 {
		return order
	}
	leads := make([]uint64, len(f.nets))
	for i, n := range f.nets {
		leads[i] = lead(n.key(), f.shape.Format)
	}
	slices.SortFunc(order, func(a, b int32) int { return cmp.Compare(leads[a], leads[b]) })
	return order
}

// lead is the first bytes of a key or, if it begins with a whole number in text, that number.
func lead(key Row, format Format) uint64 {
	if first, _ := key.Cut(); format != PostgresBinary {
		n, digits := uint64(0), first.Value()
		for ; len(digits) > 0 && digits[0]-'0' <= 9; digits = digits[1:] {
			n = 10*n + uint64(digits[0]-'0')
		}
		if len(digits) == 0 {
			return n
		}
	}
	var bytes [8]byte
	copy(bytes[:], key[lengthSize:])
	return binary.BigEndian.Uint64(bytes[:])
}

// Unfolded appends the steps of one change by itself. Run in source order, such
// steps pass through the same states as the source did, so they break no
// constraint that it kept, and an insert overwrites a row that is in its way.
func Unfolded(steps []Step, shape *Shape, traits Traits, c Change) []Step {
	add := func(kind StepKind, row Row) { steps = append(steps, Step{Kind: kind, Shape: shape, Rows: []Row{row}}) }
	switch {
	case c.Op == Truncate:
		return append(steps, Step{Kind: StepTruncate, Shape: shape, Condition: string(c.Old)})
	case len(c.Old) == 0:
	case c.Op == Update && shape.KeyLen > 0 && traits.moves(c):
		steps = append(steps, Step{Kind: StepMove, Shape: shape, Rows: []Row{c.New}, From: []Row{c.Old}})
		if c.New.Partial() {
			return steps
		}
	default:
		add(StepDelete, c.Old)
	}
	switch {
	case c.Op != Insert && c.Op != Update:
	case shape.KeyLen == 0:
		add(StepInsert, c.New)
	case c.New.Partial():
		add(StepPatch, c.New)
	default:
		add(StepUpsert, c.New)
	}
	return steps
}
