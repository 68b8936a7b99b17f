package version

import (
	"encoding/binary"
	"encoding/json"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/queue"
	"cdr.example/cdr/replicator/change"
)

// A copied row holds the differences that its source had applied, and the row here
// may hold more. So from a DELTA table's cutoff to the end of its copy, every write
// is noted, and those that a chunk lacks are added to it again.

// Difference is what one write did to a row's DELTA columns.
type Difference struct {
	Origin catalog.ID
	Stamp  int64
	// Reset is set if it gave them a value. Otherwise Old and New hold them, with the key.
	Reset    bool          `json:",omitempty"`
	Shape    *change.Shape `json:",omitempty"`
	Old, New change.Row    `json:",omitempty"`
}

// NewDifference describes a change to the columns with the given indexes.
func NewDifference(origin catalog.ID, stamp int64, shape *change.Shape, delta []int, c change.Change, reset bool) Difference {
	if reset || c.Op != change.Update {
		return Difference{Origin: origin, Stamp: stamp, Reset: true}
	}
	others := shape.Others(delta)
	return Difference{Origin: origin, Stamp: stamp, Shape: shape, Old: c.Old.Without(others), New: c.New.Without(others)}
}

func (s *Store) differencesKey() string { return s.prefix + "difference/" }

// Noting reports whether a table's differences must be noted.
func (s *Store) Noting(replicate catalog.ID) bool { return s.Join(replicate).Noting }

// Note keeps a difference. A write may be noted many times, by retries and after
// crashes: txn and its place in that must be the same each time.
func (s *Store) Note(key Key, txn, place uint64, d Difference) error {
	name := []byte(s.differencesKey() + string(key))
	for _, n := range []uint64{uint64(d.Origin), txn, place} {
		name = binary.BigEndian.AppendUint64(name, n)
	}
	if d.Reset {
		if err := s.Anchor(key, d.Stamp); err != nil {
			return err
		}
	}
	return s.disk.Stage(queue.JSON(string(name), d))
}

// Anchor notes that a row's DELTA columns were given their values at a stamp above the cutoff.
func (s *Store) Anchor(key Key, stamp int64) error {
	return s.disk.Stage(queue.JSON(s.differencesKey()+string(key), Difference{Stamp: stamp}))
}

// Anchored reports whether they were. If not, they may still be the wrong ones that the copy is to replace.
func (s *Store) Anchored(key Key) (bool, error) {
	data, err := s.disk.Get(s.differencesKey() + string(key))
	return data != nil, err
}

// Lacking lists the differences that a row here holds and its copy does not, given
// the copy's source and what that had seen. It needs the barrier, as Known does.
func (s *Store) Lacking(key Key, source catalog.ID, seen change.Seen) (lacking []Difference, err error) {
	applied, _ := s.Seen(key.table())
	err = s.disk.ScanAfter(s.differencesKey()+string(key), "", func(_ string, data []byte) error {
		var d Difference
		err := json.Unmarshal(data, &d)
		// One from a transaction that was rolled back is still to come.
		if d.Origin != source && d.Stamp > seen.Of(d.Origin) && (d.Origin == s.self || d.Stamp <= applied.Of(d.Origin)) {
			lacking = append(lacking, d)
		}
		return err
	})
	return lacking, err
}

// endNoting forgets a table's differences once a horizon shows that its copy is over.
func (s *Store) endNoting(replicate catalog.ID, horizon int64) error {
	// The differences of a copy that begins meanwhile are above this.
	ended, clock := false, s.Witness(0)
	if !s.Noting(replicate) {
		return nil
	}
	_, err := s.UpdateJoin(replicate, func(j *Join) {
		if ended = j.Noting && horizon >= j.Cutoff; ended {
			j.Noting = false
		}
	})
	if !ended || err != nil {
		return err
	}
	return s.forgetDifferences(replicate, clock)
}

// forgetDifferences deletes those up to a stamp.
func (s *Store) forgetDifferences(replicate catalog.ID, through int64) error {
	prefix := s.differencesKey() + string(AppendTable(nil, replicate))
	return s.disk.ScanAfter(prefix, "", func(rest string, data []byte) error {
		var d Difference
		if err := json.Unmarshal(data, &d); err != nil || d.Stamp > through {
			return err
		}
		return s.disk.Stage(queue.Put{Key: prefix + rest})
	})
}
