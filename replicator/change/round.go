package change

import (
	"encoding/binary"
	"hash/crc32"
	"strconv"

	"cdr.example/cdr/catalog"
)

// Round says that a frame's rows are for its target to compare with its own, at that point of the stream.
//
// The rows are Text. Each change is an Insert of a row that the source has, or a Delete of a key that it lacks.
// In a table with no key each is a Claim.
type Round struct {
	Job  int64
	Lane catalog.ID `json:",omitempty"`
	// Extra is empty if nothing is to be written.
	Extra catalog.Extra `json:",omitempty"`
	// Anew has the rows that differ deleted before any is written, which frees their unique values.
	Anew bool `json:",omitempty"`
	// Cutoff is, in a versioned table, the stamp up to which the source holds every site's writes.
	Cutoff int64 `json:",omitempty"`
	// End is set in a round with no rows, which ends the job that is Due.
	End *End `json:",omitempty"`
}

// End is how a job ended.
type End struct {
	// Since is a frame from before the job began to read the table.
	Since uint64
	// Failure says why it did not get through.
	Failure string `json:",omitempty"`
}

// Due is a target's wish for a job.
type Due struct {
	Job int64
	// Extra is empty if the table is only to be checked.
	Extra catalog.Extra `json:",omitempty"`
	// Skipped is the last frame of which the table refused a change, leaving it to the job.
	Skipped uint64 `json:",omitempty"`
}

// Mends reports whether the job is to make the table equal. The Due may be nil.
func (d *Due) Mends() bool { return d != nil && d.Extra != "" }

// JobNumber numbers what a lane asks for at a frame.
func JobNumber(replicate catalog.ID, route catalog.Route, frame uint64) int64 {
	text := replicate.String() + route.Source.ID().String() + route.Target.ID().String() + strconv.FormatUint(frame, 10)
	return max(1, int64(crc32.ChecksumIEEE([]byte(text))>>1))
}

// Round returns nil unless the frame is a round.
func (f *Frame) Round() *Round {
	if f.Copy == nil {
		return nil
	}
	return f.Copy.Round
}

// Claim says how many copies of a row a table with no key has. Row is empty if there are none.
type Claim struct {
	Hash   uint64
	Copies int64
	Row    Row
}

// Change encodes the claim.
func (c Claim) Change() Change {
	return Change{Op: Insert, New: c.Row, Tag: binary.AppendVarint(binary.BigEndian.AppendUint64(nil, c.Hash), c.Copies)}
}

// ClaimOf decodes a claim.
func ClaimOf(c Change) Claim {
	r := reader{data: c.Tag}
	hash := r.uint64()
	copies, _ := binary.Varint(r.data)
	return Claim{hash, copies, c.New}
}
