package status

import (
	"time"

	"cdr.example/cdr/catalog"
)

// Journal is a server's stored history.
type Journal struct {
	// History holds its own errors, and its latest statements.
	History
	Spools []Spooled `json:",omitempty"`
}

// History is entries of the two logs that the whole domain shares.
type History struct {
	Errors []Error     `json:",omitempty"`
	Audit  []Statement `json:",omitempty"`
}

// Entry identifies an entry of a shared log.
type Entry struct {
	// Server wrote it, and Seq numbers it there.
	Server catalog.ID
	Seq    int64
	// First is when it was written.
	First time.Time
}

// Head returns the Entry of the types that embed one.
func (e Entry) Head() Entry { return e }

// Error is an entry of the error log. A repeat raises Count and Last.
type Error struct {
	Entry
	Code catalog.Code
	// Message never holds row data. Detail is the database's own text, which may.
	Message string
	Detail  string `json:",omitempty"`
	// Sender is the server whose data caused it, if any.
	Sender catalog.ID `json:",omitempty"`
	Last   time.Time
	Count  int64
	// ReviewedAt and PrunedAt are its Count when it was last marked so. Only its own server
	// raises Count, so a repeat undoes a mark whichever of the two is heard of first.
	ReviewedAt int64 `json:",omitempty"`
	PrunedAt   int64 `json:",omitempty"`
}

// Reviewed reports whether it has not happened since it was reviewed.
func (e Error) Reviewed() bool { return e.ReviewedAt >= e.Count }

// Pruned reports whether all that is left of it is its number.
func (e Error) Pruned() bool { return e.PrunedAt >= e.Count }

// Join combines two copies of an entry. Their order does not matter.
func (e Error) Join(other Error) Error {
	if other.Count > e.Count {
		e, other = other, e
	}
	e.ReviewedAt, e.PrunedAt = max(e.ReviewedAt, other.ReviewedAt), max(e.PrunedAt, other.PrunedAt)
	if e.Pruned() {
		e.Message, e.Detail = "", ""
	}
	return e
}

// As returns the error under another identity.
func (e Error) As(entry Entry) Error {
	e.Entry = entry
	return e
}

// Statement is an entry of the audit log. It holds no secret.
type Statement struct {
	Entry
	// ServerName names the server even while that is in no domain.
	ServerName string
	Account    string
	// Client is the host that it came from.
	Client string
	Text   string
	Took   time.Duration
	// Code is zero if it succeeded.
	Code    catalog.Code `json:",omitempty"`
	Message string       `json:",omitempty"`
}

// Join returns the statement, since all copies of it are alike.
func (s Statement) Join(Statement) Statement { return s }

// As returns the statement under another identity.
func (s Statement) As(entry Entry) Statement {
	s.Entry = entry
	return s
}
