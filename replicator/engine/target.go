package engine

import (
	"context"
	"errors"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/replicator/change"
)

// Target is one connection that applies one lane. Advance opens a database
// transaction if none is open, and Commit or Rollback ends it. Work may be put
// off until Commit, so any call may return an earlier one's error; after an
// error, only Rollback and Close are allowed.
type Target interface {
	// Progress reads what the lane has committed; a new lane has the zero value.
	Progress(ctx context.Context) (Progress, error)
	// Advance stores progress, and fails unless the stored Count is one less than
	// to.Count, which fences off a second applier. A nil State is left as it is.
	Advance(ctx context.Context, to Progress) error
	// Write carries out a step, with triggers and foreign keys off. For a Patch
	// or Move it returns the indexes of the rows that it did not find. It may use
	// the step's rows until the transaction has ended.
	Write(ctx context.Context, table catalog.Table, step change.Step) (missing []int, err error)
	// Commit starts to commit, and wait returns once the transaction is durable.
	// The next may be begun before then; if this one fails, so does the next.
	Commit(ctx context.Context) (wait func() error)
	Rollback(ctx context.Context) error

	// Traits says how a table must be written, or why it cannot take the shape.
	Traits(ctx context.Context, table catalog.Table, shape *change.Shape) (change.Traits, error)
	// Empty reports whether a table has no rows, as the open transaction sees it.
	Empty(ctx context.Context, table catalog.Table) (bool, error)
	// Finish builds the indexes that Admit left out of a table that it made. No
	// transaction may be open.
	Finish(ctx context.Context, table catalog.Table) error
	Close()
}

// Progress is how far a lane is applied.
type Progress struct {
	// Count is the number of times that it was stored.
	Count int64
	// Frame is the last frame reached. If Txns is zero all of it is applied, and
	// otherwise that many of its transactions.
	Frame uint64
	Txns  int
	// Last is the last commit or heartbeat that is applied.
	Last change.Commit
	// State is the applier's own.
	State []byte
}

// ErrAltered says that a table's definition, or the progress, was no longer as
// the Target had read it. After Rollback it reads the definition again.
var ErrAltered error = &Waiting{Reason: "a table or the progress was altered meanwhile"}

// Class says what to do about an error in applying.
type Class int

// The error classes.
const (
	// Passing errors go away with time: retry for ever. Anything unknown is passing.
	Passing Class = iota
	// Structural errors need a change to the target: say which, and keep retrying.
	Structural
	// Data errors are caused by the rows: spool the transaction.
	Data
)

// Failure is an error from a database.
type Failure struct {
	Class Class
	// Err has a return code, and never holds row data.
	Err error
	Fix string
	// Detail is the database's own text, which may hold row data.
	Detail string
}

func (f *Failure) Error() string { return f.Err.Error() }
func (f *Failure) Unwrap() error { return f.Err }

// FailureOf returns the Failure that err wraps, or else err as a passing one.
func FailureOf(err error) *Failure {
	if failure, ok := errors.AsType[*Failure](err); ok {
		return failure
	}
	return &Failure{Class: Passing, Err: err}
}
