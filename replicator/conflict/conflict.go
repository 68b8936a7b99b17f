// Package conflict decides who wins when an incoming write meets a local row.
// It does no I/O.
package conflict

import (
	"cmp"
	"encoding/binary"
	"math"
	"time"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/replicator/change"
)

// MaxSkew is how far apart the clocks of a table's primaries may be. Sites agree
// whatever their clocks say, but the one that is ahead wins too many conflicts.
const MaxSkew = 15 * time.Minute

// Version orders the writes of one row.
type Version struct {
	// Generation counts the row's inserts and deletes. It is zero except under DELETEWINS.
	Generation uint64
	// Time is the stamp of the write's transaction. It is zero if there is no version.
	Time int64
	// Origin is the ID of the site that made the write.
	Origin catalog.ID
}

// Copied is the Origin of a copied row whose writer is forgotten. It wins ties.
const Copied catalog.ID = math.MaxUint64

// Compare orders versions, lowest first.
func (v Version) Compare(w Version) int {
	return cmp.Or(cmp.Compare(v.Generation, w.Generation), cmp.Compare(v.Time, w.Time), cmp.Compare(v.Origin, w.Origin))
}

// Write is one write of a row. The zero value stands for a row with no known version.
type Write struct {
	Version
	Op change.Op
	// Reset is set if it gave the DELTA columns a value instead of adding to them.
	Reset bool
	// Seen is what its site had applied when it was made.
	Seen change.Seen
	// Author, if it has a Time, is the version that a device gave it, before its hub passed it on as its own.
	Author Version
	// Echo is set if it is a device's, and must be sent back to that too.
	Echo bool
}

// Authored returns the version by which a hub and its devices judge it.
func (w Write) Authored() Version {
	if w.Author.Time != 0 {
		return w.Author
	}
	return w.Version
}

// concurrent reports whether neither write was made after the other had arrived.
func (w Write) concurrent(other Write) bool {
	return w.Time != 0 && other.Time != 0 && w.Origin != other.Origin && w.Origin != Copied && other.Origin != Copied &&
		w.Seen.Of(other.Origin) < other.Time && other.Seen.Of(w.Origin) < w.Time
}

// Policy is a replicate's rule.
type Policy struct {
	Rule catalog.Rule
	// Function is set if there is a conflict function.
	Function bool
	Optimize bool
	Delta    bool
}

// PolicyOf returns the Policy for a replicate's versioned changes. Some may still be on
// their way when it has only one primary left, so the unstated rule does not depend on that.
func PolicyOf(r catalog.Replicate) Policy {
	return Policy{Rule: cmp.Or(r.Options.Conflict, catalog.RuleTimestamp), Function: r.Options.Procedure.Name != "", Optimize: r.Options.Optimize, Delta: len(r.Options.Delta) > 0}
}

// NeedsRow reports whether what is done with a write depends on whether its row exists.
func (p Policy) NeedsRow() bool { return p.Rule == catalog.RuleIgnore || p.Function || p.Delta }

// NeedsKnown reports whether it depends on the known write even where that is an
// earlier one which the incoming write had seen.
func (p Policy) NeedsKnown() bool { return p.Rule == catalog.RuleDeleteWins || p.Function }

// Action is what to do with an incoming write.
type Action uint8

// The actions.
const (
	Apply Action = iota
	Discard
	// Ask leaves it to the conflict function.
	Ask
)

// Verdict is a decision.
type Verdict struct {
	Action Action
	// Conflict is set if a write is lost that its winner knew nothing of, so that it must be logged.
	Conflict bool
}

// Decide judges an incoming write against the last one known of its row. Exists
// says whether the row does; it is looked at only if the policy NeedsRow.
func (p Policy) Decide(incoming, known Write, exists bool) Verdict {
	v := Verdict{Action: Apply, Conflict: incoming.concurrent(known)}
	switch p.Rule {
	case catalog.RuleIgnore:
		if incoming.Op == change.Insert && exists || incoming.Op == change.Update && !exists {
			return Verdict{Discard, true}
		}
	case catalog.RuleProcedure:
		fresh := incoming.Op == change.Insert && !exists && known.Op != change.Delete
		follows := p.Optimize && known.Origin == incoming.Origin && known.Time <= incoming.Time
		if !fresh && !follows {
			v.Action = Ask
		}
	case catalog.RuleTimestamp, catalog.RuleDeleteWins:
		// An equal version is another write of the same transaction, or a retry.
		if p.Function && known.Time == incoming.Time && known.Origin != incoming.Origin {
			v.Action = Ask
		} else if incoming.Compare(known.Version) < 0 {
			// A later write loses even unprovoked if its site was still being copied, and lacked the generation.
			v = Verdict{Discard, v.Conflict || incoming.Time > known.Time}
		}
	}
	// Two deletes agree.
	v.Conflict = v.Conflict && (incoming.Op != change.Delete || known.Op != change.Delete)
	return v
}

// DecideCopy judges a copied row, under any rule. It loses a tie, since the row
// may have been read before the write whose version it carries.
func DecideCopy(incoming, known Write) Verdict {
	if known.Time != 0 && incoming.Compare(known.Version) <= 0 {
		return Verdict{Action: Discard}
	}
	return Verdict{Action: Apply}
}

// Tag is what a change says of its version beyond its transaction's stamp and
// origin. Most changes have the zero Tag, which takes no bytes.
type Tag struct {
	// Version has a Time and an Origin only in a copy, and in a write that a hub passes on.
	Version
	// Moved marks the delete half of a change of key.
	Moved bool
	// Reset marks an update that takes a DELTA column from or to NULL.
	Reset bool
	// Left marks the delete of a row that has only left a device's slice.
	Left bool
}

const (
	flagMoved = 1 << iota
	flagReset
	flagLeft
	flagEcho
	flagAuthor
)

func flag(set bool, bit byte) byte {
	if set {
		return bit
	}
	return 0
}

// Append encodes the tag.
func (t Tag) Append(data []byte) []byte {
	if t == (Tag{}) {
		return data
	}
	data = binary.AppendUvarint(append(data, flag(t.Moved, flagMoved)|flag(t.Reset, flagReset)|flag(t.Left, flagLeft)), t.Generation)
	if t.Time == 0 {
		return data
	}
	return t.appendStamp(data)
}

// stampSize is that of a version's Time and Origin.
const stampSize = 16

func (v Version) appendStamp(data []byte) []byte {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(data, uint64(v.Time)), uint64(v.Origin))
}

func parseStamp(generation uint64, data []byte) Version {
	return Version{generation, int64(binary.BigEndian.Uint64(data)), catalog.ID(binary.BigEndian.Uint64(data[8:]))}
}

// ParseTag decodes a tag.
func ParseTag(data []byte) (t Tag) {
	if len(data) == 0 {
		return t
	}
	generation, n := binary.Uvarint(data[1:])
	t.Moved, t.Reset, t.Left, t.Generation = data[0]&flagMoved != 0, data[0]&flagReset != 0, data[0]&flagLeft != 0, generation
	if rest := data[1+max(n, 0):]; len(rest) == stampSize {
		t.Version = parseStamp(generation, rest)
	}
	return t
}

// Append encodes the write, for the version store.
func (w Write) Append(data []byte) []byte {
	data = append(data, byte(w.Op), flag(w.Reset, flagReset)|flag(w.Echo, flagEcho)|flag(w.Author.Time != 0, flagAuthor))
	if data = binary.AppendUvarint(w.appendStamp(data), w.Generation); w.Author.Time != 0 {
		data = w.Author.appendStamp(data)
	}
	return append(data, w.Seen...)
}

// ParseWrite decodes a stored write, or no bytes as the zero Write.
func ParseWrite(data []byte) (w Write) {
	if len(data) == 0 {
		return w
	}
	_, n := binary.Uvarint(data[18:])
	rest := data[18+n:]
	w = Write{Version: ParseVersion(data), Op: change.Op(data[0]), Reset: data[1]&flagReset != 0, Echo: data[1]&flagEcho != 0}
	if data[1]&flagAuthor != 0 {
		w.Author, rest = parseStamp(w.Generation, rest), rest[stampSize:]
	}
	w.Seen = change.Seen(rest)
	return w
}

// ParseVersion decodes only the version of a stored write.
func ParseVersion(data []byte) Version {
	generation, _ := binary.Uvarint(data[18:])
	return parseStamp(generation, data[2:])
}
