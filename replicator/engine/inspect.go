package engine

import (
	"context"
	"slices"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/replicator/change"
)

// Subject names a table to inspect.
type Subject struct {
	// Ref, if not zero, finds the table whatever its name now is.
	Table catalog.Table
	Ref   TableRef
	Key   []string
	// Columns limits it to those. If nil, it has those of the log.
	Columns []string
}

// Inspection reads a table for a comparison. It takes no locks, and each call has a snapshot
// of its own. Its rows are Text or Portable, in which a value is spelled alike in every type of that engine
// that can hold it. The values that it is given are in its own shape's types.
type Inspection interface {
	Outline() Outline
	// Scan passes the rows of a span to yield, which must copy the bytes that it keeps.
	Scan(ctx context.Context, span Span, yield func(change.Row)) error
	// Find looks rows up by the values of unique columns, which are sorted by name. It
	// calls yield once for each of the values, in no given order.
	Find(ctx context.Context, columns []string, values []change.Row, yield func(Found)) error
	// Insert adds the rows whose keys are absent, as the application would, but without triggers.
	Insert(ctx context.Context, columns []string, rows []change.Row) error
}

// Outline describes an inspected table.
type Outline struct {
	Shape *change.Shape
	// Order says how the keys are ordered. It is nil if no other table can be taken to do so alike.
	Order []Ordering `json:",omitempty"`
	// Uniques lists the other unique sets of the shape's columns, each sorted.
	Uniques  [][]string `json:"-"`
	Estimate int64
	// Respelled is set if its values are not as the database spells them, so that no Span may be Quick.
	Respelled bool `json:",omitempty"`
}

// Ordering is one column of an order. Equal rules order values alike, in any database.
type Ordering struct{ Column, Rule string }

// NumericOrder is the Rule of every type of exact numbers.
const NumericOrder = "numeric "

// Span selects up to MaxRows rows in key order, or the whole of a table with no key.
type Span struct {
	// After and Until are keys, or empty for no bound. Until needs an Order.
	After, Until change.Row `json:",omitempty"`
	MaxRows      int
	// Quick lets the columns outside the key be spelled in any way that is the same for equal types.
	Quick bool `json:",omitempty"`
}

// Found is the answer to one look-up. Its bytes are valid only during the call.
type Found struct {
	Index int
	// Row is nil if there is none.
	Row change.Row
	// Logged spells the values as the log would, in each change.Format that the log may have. It is empty if no row can have them.
	Logged [change.Formats]change.Row
}

// SameColumns reports whether two lists name the same columns, in any order.
func SameColumns(a, b []string) bool {
	return slices.Equal(slices.Sorted(slices.Values(a)), slices.Sorted(slices.Values(b)))
}
