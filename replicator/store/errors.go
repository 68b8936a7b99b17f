package store

import (
	"errors"
	"slices"
	"time"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/queue"
	"cdr.example/cdr/replicator/engine"
	"cdr.example/cdr/replicator/status"
)

// Raise enters an error in the error log, unless it only says that something is
// being waited for, and returns it as a Trouble. Where says what it concerns,
// and sender whose data caused it, if anyone's.
func (s *Store) Raise(where string, sender catalog.ID, err error) *status.Trouble {
	failure := engine.FailureOf(err)
	trouble := &status.Trouble{Code: catalog.CodeOf(err), Reason: err.Error(), Fix: failure.Fix, Held: failure.Class != engine.Passing}
	if _, waiting := errors.AsType[*engine.Waiting](err); !waiting {
		s.record(status.Error{Code: trouble.Code, Message: where + ": " + trouble.String(), Detail: failure.Detail, Sender: sender})
	}
	return trouble
}

// record counts a repeat of an error that is listed, and otherwise adds it.
func (s *Store) record(e status.Error) {
	err := s.editHistory(func(h *history) []queue.Put {
		self, now := s.Self(), time.Now().UTC()
		own := h.errors.parts[self]
		if at := slices.IndexFunc(own, func(old revised[status.Error]) bool { return old.entry.Message == e.Message }); at >= 0 {
			repeat := own[at].entry
			repeat.Count, repeat.Last, repeat.Detail = repeat.Count+1, now, e.Detail
			return h.errors.merge(self, repeat)
		}
		s.log.Warn(e.Message, "code", int(e.Code))
		e.First, e.Last, e.Count = now, now, 1
		return h.errors.add(self, e)
	})
	if err != nil {
		s.log.Error("store an error", "err", err)
	}
}
