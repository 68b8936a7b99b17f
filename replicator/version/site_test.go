package version_test

import (
	"fmt"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/replicator/change"
	"cdr.example/cdr/replicator/conflict"
	"cdr.example/cdr/replicator/version"
)

const replicate catalog.ID = 7

var shape = &change.Shape{Columns: []change.Column{{Name: "key"}, {Name: "value"}}, KeyLen: 1}

func rowOf(key int, value string) change.Row {
	return change.Row(nil).Append([]byte{byte(key)}).Append([]byte(value))
}

func keyOf(row change.Row) int { return int(row.Field(0).Value()[0]) }

func versionKey(row change.Row) version.Key {
	return version.Key(append(version.AppendTable(nil, replicate), shape.Identity(row)...))
}

// txn is a transaction in a database's log and, once it has its stamp, in a stream.
type txn struct {
	time    int64
	changes []change.Change
	// lane and count are set if it is an applier's.
	lane  string
	count int64
	// start marks the point from which the joiner receives, and floor is the joiner's own.
	start bool
	floor int64
	// copied is set if its changes are a copy for the joiner, and last if they end it.
	copied, last bool

	stamp int64
	seen  change.Seen
}

// site is a database with its server.
type site struct {
	*world
	id   catalog.ID
	skew int64

	// The database survives everything.
	rows  map[int]change.Row
	log   []txn
	lanes map[*site]*lane

	// So does what the server has synced.
	disk     *disk
	stream   []txn
	captured int

	versions *version.Store
	// read is how far capture is, and unsent what it has yet to store.
	read   int
	unsent []txn
	// applying is the open apply transaction, if there is one.
	applying *applying
}

func (s *site) open() {
	var err error
	s.versions, err = version.Open(s.disk, "v/", s.id)
	s.must(err)
	if s.read, s.unsent, s.applying = s.captured, nil, nil; len(s.stream) > 0 {
		s.versions.Witness(s.stream[len(s.stream)-1].stamp)
	}
	for _, l := range s.lanes {
		l.settled = false
	}
}

func (s *site) crash() {
	s.disk.crash(s.random)
	s.open()
}

func (s *site) commit(t txn) {
	s.now++
	t.time = s.now + s.skew
	s.log = append(s.log, t)
}

// write is the application, which changes up to two rows that no applier has locked.
func (s *site) write() {
	var t txn
	for range 1 + s.random.IntN(2) {
		key := s.random.IntN(keys)
		if s.applying != nil && s.applying.locked[key] {
			continue
		}
		s.values++
		c := change.Change{Op: change.Update, New: rowOf(key, fmt.Sprint(s.values))}
		if old := s.rows[key]; old == nil {
			c.Op = change.Insert
		} else if s.random.IntN(3) == 0 {
			c = change.Change{Op: change.Delete, Old: old}
		}
		s.rows[key], t.changes = c.New, append(t.changes, c)
	}
	s.commit(t)
}

// capture reads one transaction of the log, and reports whether there was one.
func (s *site) capture() bool {
	if s.read == len(s.log) {
		return false
	}
	t := s.log[s.read]
	s.read++
	switch s.versions.Witness(t.floor); {
	case t.lane != "":
		s.must(s.versions.Read(t.lane, t.count))
		return true
	case t.copied:
		t.changes, t.stamp = s.tagCopy(t), s.versions.Tick(t.time)
	case len(t.changes) == 0:
		t.stamp = s.versions.Tick(t.time)
	default:
		t.changes, t.stamp = s.record(t)
	}
	_, t.seen = s.versions.Seen(replicate)
	s.unsent = append(s.unsent, t)
	return true
}

func (s *site) record(t txn) (tagged []change.Change, stamp int64) {
	local := s.versions.Begin(t.time)
	defer local.End()
	for _, c := range t.changes {
		generation, err := local.Write(versionKey(c.Row()), conflict.Write{Op: c.Op, Seen: t.seen}, s.policy.Rule == catalog.RuleDeleteWins)
		s.must(err)
		c.Tag = conflict.Tag{Version: conflict.Version{Generation: generation}}.Append(nil)
		tagged = append(tagged, c)
	}
	return tagged, local.Stamp
}

// send stores what capture has read, which lets other sites have it.
func (s *site) send() {
	s.must(s.versions.Flush())
	s.must(s.disk.Write())
	s.stream, s.unsent, s.captured = append(s.stream, s.unsent...), nil, s.read
}

// horizon is the stamp up to which the site has applied every other that takes part.
func (s *site) horizon() int64 {
	horizon := s.versions.Witness(0)
	for _, l := range s.lanes {
		horizon = min(horizon, l.stamp)
	}
	return horizon
}

func (s *site) prune() {
	if s != s.joiner || s.phase == joined {
		_, err := s.versions.Prune(s.ctx, replicate, s.policy.Rule, s.horizon())
		s.must(err)
	}
}
