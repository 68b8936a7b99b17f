package change

// RequestKind says how a refresh treats the rows that the target holds.
type RequestKind string

// The kinds of refresh.
const (
	Fill    RequestKind = "fill"    // the table is empty
	Replace RequestKind = "replace" // the table is emptied first
	Mend    RequestKind = "mend"    // the rows sent overwrite those held
)

// Request is a target's wish for a table's rows.
type Request struct {
	// ID rises from one request of a participant to the next.
	ID   uint64
	Kind RequestKind
	// Keys, if any, limits it to those rows. They are in Format.
	Keys   []Row  `json:",omitempty"`
	Format Format `json:",omitempty"`
	// Versioned asks for the rows' versions too. A whole table is then read once the
	// source has applied every primary up to Cutoff, and a row's version is given
	// only where the target cannot do without it.
	Versioned bool  `json:",omitempty"`
	Cutoff    int64 `json:",omitempty"`
}
