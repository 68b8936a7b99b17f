package version

import (
	"encoding/binary"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/queue"
	"cdr.example/cdr/replicator/change"
	"cdr.example/cdr/replicator/conflict"
)

// maxFresh is how many writes are gathered before they go to the disk's buffer.
const maxFresh = 1 << 13

// Disk is the part of a queue.Queue that a Store uses.
type Disk interface {
	Get(key string) ([]byte, error)
	ScanAfter(prefix, after string, visit func(rest string, value []byte) error) error
	// Write and Stage copy the values. Write is durable, and so is all that was staged before it.
	Write(puts ...queue.Put) error
	Stage(puts ...queue.Put) error
}

// Store is safe for concurrent use.
type Store struct {
	disk   Disk
	prefix string
	self   catalog.ID
	// order is held by capture from a local transaction's stamp to its end.
	order chan struct{}

	mu     sync.Mutex
	head   head
	tables map[catalog.ID]*table
	// fresh holds the writes that the disk does not have yet, by Key.
	fresh map[Key][]byte
	// committed holds the batches that are still lists, oldest first, and listed counts their rows.
	committed []*pending
	listed    int64
	// unread is by lane, then by table.
	unread map[string]map[catalog.ID]unread
	// watch, if not nil, gathers the rows that are written locally during a Batch.
	watch *watch
	// spare belongs to whoever may begin a Batch.
	spare decided
	// written is when a local write was last read.
	written time.Time
}

// head is stored with every flush.
type head struct {
	Clock   int64
	Batches int64    `json:",omitempty"`
	Pending *pending `json:",omitempty"`
}

// table is what is kept of a replicate besides its rows' writes.
type table struct {
	ID catalog.ID
	// High is, for each origin, at least the highest stamp of its known writes.
	High map[catalog.ID]int64
	// Pruned is the stamp up to which writes may have been forgotten.
	Pruned int64
	Join   Join
	// Seen is a change.Seen, and logged is as of the point of the log that capture has reached.
	Seen   []byte `json:",omitempty"`
	logged change.Seen
	dirty  bool
}

func (t *table) raise(origin catalog.ID, stamp int64) {
	if stamp > t.High[origin] {
		t.High[origin], t.dirty = stamp, true
	}
}

// Join is how a table came by its rows in one run.
type Join struct {
	Run catalog.Generation
	// Empty is set if it had none when the run began.
	Empty   bool
	Decided bool
	// Source, if not zero, is the primary that it is copied from.
	Source catalog.Site `json:",omitzero"`
	// Cutoff is the stamp up to which writes come with the copy, and not by themselves.
	Cutoff int64 `json:",omitempty"`
	// Noting is set from then to the end of the copy if the table has DELTA columns.
	Noting bool `json:",omitempty"`
}

// Key identifies a row: its replicate, then its canonical key.
type Key string

// AppendTable begins a Key.
func AppendTable(key []byte, replicate catalog.ID) []byte {
	return binary.BigEndian.AppendUint64(key, uint64(replicate))
}

func (k Key) table() catalog.ID { return catalog.ID(binary.BigEndian.Uint64([]byte(k[:8]))) }

// Row returns the canonical key.
func (k Key) Row() change.Row { return change.Row(k[8:]) }

// Open opens the store of the site with an ID, whose keys start with prefix.
func Open(disk Disk, prefix string, self catalog.ID) (*Store, error) {
	s := &Store{disk: disk, prefix: prefix, self: self, order: make(chan struct{}, 1), tables: map[catalog.ID]*table{}, fresh: map[Key][]byte{}, unread: map[string]map[catalog.ID]unread{}}
	data, err := disk.Get(prefix + "head")
	if data != nil {
		err = json.Unmarshal(data, &s.head)
	}
	if err == nil {
		err = disk.ScanAfter(prefix+"table/", "", func(_ string, data []byte) error {
			t := new(table)
			err := json.Unmarshal(data, t)
			s.tables[t.ID], t.logged = t, change.Seen(t.Seen)
			return err
		})
	}
	if err == nil {
		err = s.loadCommitted()
	}
	if err != nil {
		return nil, fmt.Errorf("open versions: %w", err)
	}
	return s, nil
}

func (s *Store) rowsKey() string { return s.prefix + "row/" }

func (s *Store) tableKey(id catalog.ID) string { return s.prefix + "table/" + id.String() }

func (s *Store) table(id catalog.ID) *table {
	t := s.tables[id]
	if t == nil {
		t = &table{ID: id, High: map[catalog.ID]int64{}}
		s.tables[id] = t
	}
	return t
}

// Witness raises the clock to a stamp, and returns the clock.
func (s *Store) Witness(stamp int64) int64 {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.head.Clock = max(s.head.Clock, stamp)
	return s.head.Clock
}

// Busy reports whether the application has written a versioned table within a time.
func (s *Store) Busy(within time.Duration) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return time.Since(s.written) < within
}

// Known returns a row's last write, or the zero Write if that is forgotten or was
// never known. Pruned is the stamp up to which it may have been forgotten.
func (s *Store) Known(key Key) (known conflict.Write, pruned int64, err error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if known, err = s.known(key); known.Time == 0 {
		known.Generation = 0 // left by Cut, for local writes only
	}
	return known, s.table(key.table()).Pruned, err
}

func (s *Store) known(key Key) (conflict.Write, error) {
	if err := s.promoteAll(); err != nil {
		return conflict.Write{}, err
	}
	return s.stored(key)
}

func (s *Store) stored(key Key) (conflict.Write, error) {
	data, ok := s.fresh[key]
	if ok || len(s.table(key.table()).High) == 0 {
		return conflict.ParseWrite(data), nil
	}
	data, err := s.disk.Get(s.rowsKey() + string(key))
	return conflict.ParseWrite(data), err
}

// record makes an encoded write known.
func (s *Store) record(key Key, v conflict.Version, data []byte) error {
	s.table(key.table()).raise(v.Origin, v.Time)
	if s.fresh[key] = data; len(s.fresh) < maxFresh {
		return nil
	}
	return s.flush(s.disk.Stage)
}

// Flush hands all that is known to the disk, so that the next durable write of
// anything makes it durable too.
func (s *Store) Flush() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.tables) == 0 {
		return nil
	}
	return s.flush(s.disk.Stage)
}

func (s *Store) flush(write func(...queue.Put) error, more ...queue.Put) error {
	puts := make([]queue.Put, 0, len(s.fresh)+len(more)+2)
	rows := s.rowsKey()
	for _, key := range slices.Sorted(maps.Keys(s.fresh)) {
		puts = append(puts, queue.Put{Key: rows + string(key), Value: s.fresh[key]})
	}
	clear(s.fresh)
	for id, t := range s.tables {
		if t.dirty {
			puts, t.dirty = append(puts, queue.JSON(s.tableKey(id), t)), false
		}
	}
	return write(append(append(puts, more...), queue.JSON(s.prefix+"head", s.head))...)
}

// Join returns how a table came by its rows.
func (s *Store) Join(replicate catalog.ID) Join {
	s.mu.Lock()
	defer s.mu.Unlock()
	if t := s.tables[replicate]; t != nil {
		return t.Join
	}
	return Join{}
}

// UpdateJoin changes a table's Join, durably, and returns it.
func (s *Store) UpdateJoin(replicate catalog.ID, update func(*Join)) (Join, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	t := s.table(replicate)
	before := t.Join
	if update(&t.Join); t.Join == before {
		return before, nil
	}
	t.dirty = true
	return t.Join, s.flush(s.disk.Write)
}

// Tables lists the replicates that the store holds anything of.
func (s *Store) Tables() []catalog.ID {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Sorted(maps.Keys(s.tables))
}
