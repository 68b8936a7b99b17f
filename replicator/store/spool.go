package store

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"sync"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/queue"
	"cdr.example/cdr/replicator/change"
	"cdr.example/cdr/replicator/engine"
	"cdr.example/cdr/replicator/status"
)

const (
	spoolPrefix = "spool/"
	piecePrefix = "piece/"
	// maxResolved is how many resolved transactions stay listed.
	maxResolved = 1000
)

// Spool is a transaction that a target refused. Its pieces are kept until it is resolved.
type Spool struct {
	status.Spooled
	Seq int64
	// After is its lane's progress once it has been passed over.
	After engine.Progress
	// Runs gives the generation of the flow of each replicate that it changes.
	Runs map[catalog.ID]catalog.Generation
	// Stamp is the transaction's, or the lowest of its writes'.
	Stamp int64
	// Conflicts holds the rows that caused it, where those are known.
	Conflicts []status.Conflict `json:",omitempty"`
	// Fault is the mark of the entry that caused it, if it holds entries, and Entry that one's id.
	Fault string `json:",omitempty"`
	Entry int64  `json:",omitempty"`
	// Overtaken is set once a later transaction has written one of its rows.
	Overtaken bool `json:",omitempty"`
}

type spoolIndex struct {
	// adding is held while pieces are written, which may take long.
	adding sync.Mutex
	mu     sync.Mutex
	all    []Spool
}

func spoolKey(seq int64) string  { return fmt.Sprintf("%s%019d", spoolPrefix, seq) }
func piecesKey(seq int64) string { return fmt.Sprintf("%s%019d/", piecePrefix, seq) }

func pieceKey(seq int64, n int) string { return fmt.Sprintf("%s%09d", piecesKey(seq), n) }

// spoolID is unique in the domain, and short to type: the first of server 2 is 2000001.
func spoolID(server int, seq int64) int64 { return seq/1e6*1e11 + int64(server)*1e6 + seq%1e6 }

func (s *Store) loadSpools() (err error) {
	s.spools.all, err = LoadAll[Spool](s, spoolPrefix)
	return err
}

// AddSpool stores a transaction whole, and numbers it. It calls describe once
// it has read the pieces.
func (s *Store) AddSpool(pieces iter.Seq2[*change.Frame, error], describe func() Spool) (Spool, error) {
	s.spools.adding.Lock()
	defer s.spools.adding.Unlock()
	seq := int64(1)
	s.spools.mu.Lock()
	if n := len(s.spools.all); n > 0 {
		seq = s.spools.all[n-1].Seq + 1
	}
	s.spools.mu.Unlock()
	if err := s.writePieces(seq, pieces); err != nil {
		return Spool{}, err
	}
	spool := describe()
	spool.Seq, spool.ID = seq, spoolID(s.Catalog().Server(s.Self()).Number, seq)
	for i := range spool.Conflicts {
		spool.Conflicts[i].Spool = spool.ID
	}
	if err := s.Write(queue.JSON(spoolKey(seq), spool), s.conflicts.number(spool.Conflicts)); err != nil {
		return Spool{}, err
	}
	s.spools.mu.Lock()
	defer s.spools.mu.Unlock()
	s.spools.all = append(s.spools.all, spool)
	return spool, nil
}

func (s *Store) writePieces(seq int64, pieces iter.Seq2[*change.Frame, error]) error {
	// A crash may have left pieces under this number.
	puts, err := s.Deletions(piecesKey(seq))
	if err != nil {
		return err
	}
	n := 0
	for piece, err := range pieces {
		var data []byte
		if err == nil {
			data, err = piece.Encode(change.Fast)
		}
		if err == nil {
			err = s.Write(append(puts, queue.Put{Key: pieceKey(seq, n), Value: data})...)
		}
		if err != nil {
			return err
		}
		puts, n = nil, n+1
	}
	return nil
}

// Pieces reads an unresolved transaction back.
func (s *Store) Pieces(spool Spool) iter.Seq2[*change.Frame, error] {
	return func(yield func(*change.Frame, error) bool) {
		var decoder change.Decoder
		for n, open := 0, true; open; n++ {
			var piece *change.Frame
			data, err := s.Get(pieceKey(spool.Seq, n))
			if err == nil && data == nil {
				err = catalog.Errorf(catalog.CodeNoTransaction, "transaction %d has been resolved meanwhile", spool.ID)
			}
			if err == nil {
				piece, err = decoder.Decode(data)
			}
			open = yield(piece, err) && err == nil && piece.Open
		}
	}
}

// Spools lists the spooled transactions that match, oldest first.
func (s *Store) Spools(match func(Spool) bool) []Spool {
	s.spools.mu.Lock()
	defer s.spools.mu.Unlock()
	var spools []Spool
	for _, spool := range s.spools.all {
		if match(spool) {
			spools = append(spools, spool)
		}
	}
	return spools
}

// Spool returns a transaction, or the zero Spool, which is not unresolved.
func (s *Store) Spool(seq int64) Spool {
	s.spools.mu.Lock()
	defer s.spools.mu.Unlock()
	if at, found := s.spools.find(seq); found {
		return s.spools.all[at]
	}
	return Spool{}
}

func (x *spoolIndex) find(seq int64) (at int, found bool) {
	return slices.BinarySearchFunc(x.all, seq, func(spool Spool, seq int64) int { return cmp.Compare(spool.Seq, seq) })
}

// UpdateSpool changes a transaction if it is still unresolved. Resolving it
// deletes its pieces.
func (s *Store) UpdateSpool(seq int64, update func(*Spool)) (updated bool, err error) {
	s.spools.mu.Lock()
	defer s.spools.mu.Unlock()
	at, found := s.spools.find(seq)
	if !found || !s.spools.all[at].State.Unresolved() {
		return false, nil
	}
	spool := s.spools.all[at]
	update(&spool)
	var puts []queue.Put
	if !spool.State.Unresolved() {
		if puts, err = s.Deletions(piecesKey(seq)); err != nil {
			return false, err
		}
	}
	s.spools.all[at] = spool
	return true, s.Write(slices.Concat(puts, []queue.Put{queue.JSON(spoolKey(seq), spool)}, s.spools.prune())...)
}

// prune forgets the oldest resolved entries. The newest entry stays, since the next is numbered from it.
func (x *spoolIndex) prune() (puts []queue.Put) {
	excess := -maxResolved
	for _, spool := range x.all {
		if !spool.State.Unresolved() {
			excess++
		}
	}
	x.all = slices.DeleteFunc(x.all, func(spool Spool) bool {
		if excess <= 0 || spool.State.Unresolved() {
			return false
		}
		puts, excess = append(puts, queue.Put{Key: spoolKey(spool.Seq)}), excess-1
		return true
	})
	return puts
}
