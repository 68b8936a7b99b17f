package status

import (
	"time"

	"cdr.example/cdr/catalog"
)

// EntryState says why an entry has not been applied.
type EntryState string

// The states of an entry.
const (
	EntryWaiting EntryState = "WAITING"
	EntryHeld    EntryState = "HELD"    // it was refused, and those after it wait
	EntrySpooled EntryState = "SPOOLED" // its transaction was refused, and those after it went on
)

// MaxListed is how many entries of one lane or client are listed.
const MaxListed = 10000

// Operation is an entry: one operation that a device or an interface client has handed over.
type Operation struct {
	ID int64
	// Sender names the device or client, and Site is where it is to be applied.
	Sender string
	Site   catalog.Site
	Table  catalog.Table
	Op     string
	State  EntryState
	// Time is when it was made.
	Time time.Time
	// Error never holds row data. Data is row data, and Detail, the database's own text, may be.
	Error  string `json:",omitempty"`
	Data   string
	Detail string `json:",omitempty"`
	// Spool is the id of its transaction, if that was refused.
	Spool int64 `json:",omitempty"`
}

// Remedy is what is to become of an entry. With neither Discard nor Data, it is tried again as it is.
type Remedy struct {
	ID      int64
	Discard bool    `json:",omitempty"`
	Data    *string `json:",omitempty"`
}

// EntryFix says how a held entry is freed.
const EntryFix = "correct it with ALTER ENTRY %d DATA '…', mend the cause and run RETRY ENTRY %[1]d, or give it up with DISCARD ENTRY %[1]d"

// IDPair is the two ids of a row that a device has made.
type IDPair struct {
	Route       catalog.Route
	Table       catalog.Table
	Local, Real int64
}

// Correction is a table that is being made equal to another, because an entry was not applied there as it was made.
type Correction struct {
	Replicate catalog.ID
	Target    catalog.Site
}
