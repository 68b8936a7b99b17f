// Package engine is what the stages need of a database. All database SQL lives
// in its sub-packages, one per database, and the stages hold no per-engine branch.
//
// Errors meant for the administrator are *catalog.Error values. Errors from
// applying are *Failure values, which carry their Class.
package engine

import (
	"context"
	"encoding/json"
	"time"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/replicator/change"
)

// Database is one local database. It connects when it needs to, and is safe
// for concurrent use.
type Database interface {
	// Tables lists the application's tables. A partitioned table is one table.
	Tables(ctx context.Context) ([]catalog.Table, error)
	// Describe checks that the database and the tables can be a primary, and
	// describes the tables, with blueprints if asked. It changes nothing.
	Describe(ctx context.Context, tables []catalog.Table, blueprints bool) ([]Description, error)
	// Admit checks that tables can be targets, after making those that are absent
	// and have a blueprint. It does all or nothing, and nothing in a dry run.
	Admit(ctx context.Context, tables []Admission, dryRun bool) error
	// Foresee says what replicating a table would alter, and which of its constraints
	// several writers can break between them. A table that is absent is taken to be made.
	Foresee(ctx context.Context, table Prospect) (notes []string, err error)
	// Source returns the database as the origin of the stream with the given
	// name, which is unique across domains.
	Source(stream string) Source
	// Target connects to the database as the end of the lane with the given
	// name, which is unique across domains.
	Target(ctx context.Context, lane string) (Target, error)
	// Forget removes what a lane keeps in the database, and any whose name is its own followed by # and more.
	Forget(ctx context.Context, lane string) error
	// Canonical returns the function that spells the keys of a shape so that those
	// which the database holds equal are equal bytes, whatever their Format. The
	// result is itself a key, in binary. The function is not safe for concurrent use.
	Canonical(ctx context.Context, shape *change.Shape) (Canonical, error)
	// Inspect describes a table, and lets it be read for a comparison.
	Inspect(ctx context.Context, subject Subject) (Inspection, error)
	// Clock reads the clock that gives commits their time.
	Clock(ctx context.Context) (time.Time, error)
	// Spell writes a log position as the database does.
	Spell(position change.Position) string
	Close()
}

// Description is a primary's table, as its targets must be able to take it.
type Description struct {
	Table catalog.Table
	// Identity is equal for the same table, by whichever address it is reached.
	Identity string
	Shape    *change.Shape
	// Computed names the generated columns, which the target must compute too.
	Computed []string `json:",omitempty"`
	// Blueprint is what it takes to make the table, in the engine's own terms.
	Blueprint json.RawMessage `json:",omitempty"`
}

// Admission proposes a table as the target of a source.
type Admission struct {
	Table  catalog.Table
	Source Description
	// View is the one through which Source is described. Own is what a primary sends itself.
	View catalog.View `json:",omitzero"`
	Own  catalog.View `json:",omitzero"`
	// Crowded is set if other replicates fill the table too.
	Crowded bool `json:",omitempty"`
	// Itself is set if it is meant to be the source's own table.
	Itself bool `json:",omitempty"`
	// Versioned is set if its rows are to have versions, and Sends if it is a primary too.
	Versioned bool `json:",omitempty"`
	Sends     bool `json:",omitempty"`
	// Function, if it has a Name, is the conflict function.
	Function catalog.Table `json:",omitzero"`
	Delta    []string      `json:",omitempty"`
}

// Prospect is a table that may come to be replicated. Shared is set if it would have several primaries.
type Prospect struct {
	Table                    catalog.Table
	Sends, Versioned, Shared bool
	Tested                   []string `json:",omitempty"`
}

// Canonical appends a row's key to dst.
type Canonical func(dst []byte, row change.Row) []byte

// Waiting is an error that says whom an operation is waiting for. The
// operation has had no effect, and should be tried again.
type Waiting struct{ Reason string }

func (w *Waiting) Error() string { return w.Reason }
