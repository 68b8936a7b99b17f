package engine

import (
	"context"
	"time"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/replicator/change"
)

// Desk is the table into which interface clients insert their entries. Clients are named in lower case.
type Desk interface {
	// Enrol makes the table if need be, and has it take entries from some clients in place of those that the
	// owner, which is unique across domains, enrolled before. The entries of those go, and the table with the last.
	Enrol(ctx context.Context, owner string, clients []string) error
	// Entries reads a client's first entries.
	Entries(ctx context.Context, client string, limit int) ([]Entry, error)
	// Busy lists the clients that have entries, of which none is held.
	Busy(ctx context.Context) ([]string, error)
	// Enter carries out entries as the application would, and deletes them, all in one transaction. It does so only as far as
	// their authors could themselves. If it fails, it says at which, or at -1.
	Enter(ctx context.Context, writes []Write) (at int, err error)
	// Revise stores an entry's Data, Error and Detail, or with discard deletes it.
	Revise(ctx context.Context, e Entry, discard bool) error
}

// Entry is a row of a Desk, as its client wrote it.
type Entry struct {
	ID              int64
	Table, Op, Data string
	// Author is the account that wrote it, if the database has accounts.
	Author string
	Time   time.Time
	// Error is empty unless it is held.
	Error, Detail string
}

// Write is what an entry asks for. An Update or Delete must find its row, by the key of the shape. An Insert leaves the other columns to their defaults.
type Write struct {
	Entry Entry
	Table catalog.Table
	Op    change.Op
	Shape *change.Shape
	Row   change.Row
}

// ErrNoRow is the failure of a Write that does not find its row.
var ErrNoRow error = &Failure{Class: Data, Err: catalog.Errorf(catalog.CodeData, "no row has its key")}

// ErrEntered says that another process has carried out an entry meanwhile.
var ErrEntered error = &Waiting{Reason: "an entry has been taken meanwhile"}

// ClientTaken is the error of Enrol for a client that has another owner.
func ClientTaken(database, client string) error {
	return catalog.Errorf(catalog.CodeDuplicate, "database %s has a client %s of another server or domain: choose another name", database, client)
}
