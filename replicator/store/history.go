package store

import (
	"slices"
	"sync"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/queue"
	"cdr.example/cdr/replicator/status"
)

// How many entries of each server the logs keep; the oldest go first.
const (
	maxErrors     = 1000
	maxStatements = 5000
	// latestStatements is how many a report holds: those that may not have spread yet.
	latestStatements = 50
)

// history is this server's copy of the domain's error and audit logs.
type history struct {
	mu     sync.Mutex
	errors ledger[status.Error]
	audit  ledger[status.Statement]
}

// Revision says how much of the history has been seen. It means nothing to another process.
type Revision struct{ errors, audit int64 }

// Everyone picks every server.
func Everyone(catalog.ID) bool { return true }

func (s *Store) loadHistory() error {
	if err := s.history.errors.load(s, "errors/", maxErrors); err != nil {
		return err
	}
	return s.history.audit.load(s, "audit/", maxStatements)
}

// editHistory stores what an edit returns.
func (s *Store) editHistory(edit func(*history) []queue.Put) error {
	s.history.mu.Lock()
	defer s.history.mu.Unlock()
	puts := edit(&s.history)
	if len(puts) == 0 {
		return nil
	}
	defer s.Noted.Raise()
	return s.Write(puts...)
}

// enterHistory follows the entry into a domain.
func (s *Store) enterHistory(self catalog.ID) error {
	return s.editHistory(func(h *history) []queue.Put { return append(h.errors.enter(self), h.audit.enter(self)...) })
}

// Audit enters a statement in the audit log.
func (s *Store) Audit(statement status.Statement) error {
	statement.ServerName = s.Name()
	return s.editHistory(func(h *history) []queue.Put { return h.audit.add(s.Self(), statement) })
}

// MergeHistory folds entries in, whether they are new or have new marks.
func (s *Store) MergeHistory(news status.History) error {
	return s.editHistory(func(h *history) []queue.Put {
		return append(h.errors.merge(s.Self(), news.Errors...), h.audit.merge(s.Self(), news.Audit...)...)
	})
}

// History returns the wanted servers' entries that have changed after a revision, pruned ones too.
func (s *Store) History(after Revision, wanted func(catalog.ID) bool) (status.History, Revision) {
	h := &s.history
	h.mu.Lock()
	defer h.mu.Unlock()
	return status.History{Errors: h.errors.since(after.errors, wanted), Audit: h.audit.since(after.audit, wanted)}, Revision{h.errors.revision, h.audit.revision}
}

// Journal returns this server's own errors, latest statements and spooled transactions.
func (s *Store) Journal() *status.Journal {
	self, journal := s.Self(), new(status.Journal)
	journal.History, _ = s.History(Revision{}, func(server catalog.ID) bool { return server == self })
	journal.Audit = slices.Clone(journal.Audit[max(0, len(journal.Audit)-latestStatements):])
	for _, spool := range s.Spools(func(Spool) bool { return true }) {
		journal.Spools = append(journal.Spools, spool.Spooled)
	}
	return journal
}
