package engine

import (
	"context"

	"cdr.example/cdr/catalog"
)

// Numberer gives real ids to the rows that a device has made, in a lane's open transaction.
type Numberer interface {
	// NewIDs takes up to n values, and at least one, from what numbers a table's column. No row or pair has them, and
	// the application will get none of them while the transaction lasts. Above is the highest that it has taken so far.
	NewIDs(ctx context.Context, table catalog.Table, column string, above int64, n int) ([]int64, error)
	// PairIDs stores pairs under the name of a main lane. They go when that is forgotten.
	PairIDs(ctx context.Context, lane string, pairs []IDPair) error
}

// IDPair is the two ids of a row, with the serial of the name under which it came.
type IDPair struct {
	Serial      int64
	Table       catalog.Table
	Local, Real int64
}

// MaxIDs is how many pairs of a lane are listed.
const MaxIDs = 10000

// Uncounted is the failure of NewIDs for a column that nothing numbers.
func Uncounted(database string, table catalog.Table, column string) error {
	return &Failure{
		Class: Structural, Fix: "give it its sequence or auto-increment back",
		Err: catalog.Errorf(catalog.CodeMismatch, "nothing numbers column %s of %s in database %s, as TRANSLATE KEYS needs", catalog.QuotePart(column), table, database),
	}
}
