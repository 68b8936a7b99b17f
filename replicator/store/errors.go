package store

import (
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/queue"
	"cdr.example/cdr/replicator/engine"
	"cdr.example/cdr/replicator/status"
)

const (
	errorPrefix = "error/"
	// maxErrors is how many entries the error log keeps; the oldest go first.
	maxErrors = 1000
)

type errorLog struct {
	mu      sync.Mutex
	entries []status.Error
}

func errorKey(seq int64) string { return fmt.Sprintf("%s%019d", errorPrefix, seq) }

func (s *Store) loadErrors() (err error) {
	s.errors.entries, err = LoadAll[status.Error](s, errorPrefix)
	return err
}

// Raise enters an error in the error log, unless it only says that something is
// being waited for, and returns it as a Trouble. Where says what it concerns,
// and sender whose data caused it, if anyone's.
func (s *Store) Raise(where string, sender catalog.ID, err error) *status.Trouble {
	failure := engine.FailureOf(err)
	trouble := &status.Trouble{Code: catalog.CodeOf(err), Reason: err.Error(), Fix: failure.Fix, Held: failure.Class != engine.Passing}
	if _, waiting := errors.AsType[*engine.Waiting](err); !waiting {
		s.record(status.Error{Server: s.Self(), Code: trouble.Code, Message: where + ": " + trouble.String(), Detail: failure.Detail, Sender: sender})
	}
	return trouble
}

func (s *Store) record(e status.Error) {
	log := &s.errors
	log.mu.Lock()
	defer log.mu.Unlock()
	var puts []queue.Put
	at := slices.IndexFunc(log.entries, func(old status.Error) bool { return old.Message == e.Message })
	if at < 0 {
		s.log.Warn(e.Message, "code", int(e.Code))
		e.Seq, e.First = 1, time.Now().UTC()
		if n := len(log.entries); n > 0 {
			e.Seq = log.entries[n-1].Seq + 1
		}
		if len(log.entries) >= maxErrors {
			puts = append(puts, queue.Put{Key: errorKey(log.entries[0].Seq)})
			log.entries = log.entries[1:]
		}
		at, log.entries = len(log.entries), append(log.entries, e)
	}
	entry := &log.entries[at]
	entry.Count, entry.Last, entry.Detail = entry.Count+1, time.Now().UTC(), e.Detail
	if err := s.Write(append(puts, queue.JSON(errorKey(entry.Seq), *entry))...); err != nil {
		s.log.Error("store an error", "err", err)
	}
}

// Journal returns the error log and the spooled transactions.
func (s *Store) Journal() *status.Journal {
	s.errors.mu.Lock()
	journal := &status.Journal{Errors: slices.Clone(s.errors.entries)}
	s.errors.mu.Unlock()
	for _, spool := range s.Spools(func(Spool) bool { return true }) {
		journal.Spools = append(journal.Spools, spool.Spooled)
	}
	return journal
}
