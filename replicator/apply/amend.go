package apply

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/queue"
	"cdr.example/cdr/replicator/change"
	"cdr.example/cdr/replicator/engine"
	"cdr.example/cdr/replicator/entry"
	"cdr.example/cdr/replicator/status"
	"cdr.example/cdr/replicator/store"
)

// amendment is what the administrator has made of an entry. It is stored until its frame is applied, and a job has
// been ordered that makes the source's table equal to this one. One whose Mark is no entry's only orders that job.
type amendment struct {
	Mark      string
	Frame     uint64
	Replicate catalog.ID
	Discard   bool          `json:",omitempty"`
	Shape     *change.Shape `json:",omitempty"`
	Change    change.Change `json:",omitzero"`
}

// amendments is by mark.
type amendments map[string]amendment

func (a *Applier) amendmentsKey() string { return "amended/" + a.lane + "/" }

func (a *Applier) amendments() (amendments, error) {
	stored, err := store.LoadAll[amendment](a.Store, a.amendmentsKey())
	all := amendments{}
	for _, m := range stored {
		all[m.Mark] = m
	}
	return all, err
}

func (a *Applier) storeAmendment(m amendment) error {
	defer a.amended.Store(true)
	return a.Store.Write(queue.JSON(a.amendmentsKey()+m.Mark, m))
}

// apply returns a change as it is to be written, if it is.
func (all amendments) apply(m marked) (_ marked, kept bool) {
	amended := all[m.mark]
	if amended.Shape != nil {
		m.table.Shape, m.Change = amended.Shape, amended.Change
	}
	return m, !amended.Discard
}

// amend is the change.Edit that carries out the lane's amendments.
func (s *session) amend(frame *change.Frame, txn change.Txn, yield func(change.Table, change.Change)) error {
	for m := range s.marks(frame, txn) {
		if m, kept := s.overlay.apply(m); kept {
			yield(m.table, m.Change)
		}
	}
	return nil
}

// Remedy discards, alters or retries an entry, and reports whether it is one of the lanes'.
func (l *Lanes) Remedy(ctx context.Context, remedy status.Remedy) (found bool, err error) {
	for _, a := range l.all() {
		entries, err := a.entries(a.progress())
		if err != nil {
			return false, err
		}
		if slices.ContainsFunc(entries, func(p pending) bool { return p.ID == remedy.ID }) {
			return true, a.ask(ctx, func(ctx context.Context, s *session) error { return s.remedy(ctx, remedy) })
		}
	}
	return false, nil
}

func (s *session) remedy(ctx context.Context, remedy status.Remedy) error {
	entries, err := s.entries(s.progress)
	at := slices.IndexFunc(entries, func(p pending) bool { return p.ID == remedy.ID })
	if err != nil {
		return err
	} else if at < 0 {
		return refuseRequest(catalog.CodeNoEntry, "it has been applied meanwhile")
	}
	p := entries[at]
	if err := s.amendEntry(p, remedy); err != nil || p.spool.Seq == 0 {
		return err
	}
	// The rest of its transaction may be refused for another entry, which is then the one that is held.
	err = s.resolve(ctx, p.spool.Seq, status.SpoolRetried)
	if engine.FailureOf(err).Class == engine.Data && s.Store.Spool(p.spool.Seq).Fault != p.mark {
		return nil
	}
	return err
}

func (s *session) amendEntry(p pending, remedy status.Remedy) error {
	amended := amendment{Mark: p.mark, Frame: p.frame, Replicate: p.table.Replicate, Discard: remedy.Discard}
	switch {
	case remedy.Data != nil && len(p.Row()) == 0, remedy.Data != nil && p.Change.Op == change.Truncate:
		return refuseRequest(catalog.CodeData, "it empties its table, and has no data")
	case remedy.Data != nil:
		mask, _ := entry.ParseMask(s.Store.Catalog().Option(s.Route.Source.Server, catalog.OptionSendDates)) // its statement has checked it
		data, err := entry.ParseData(*remedy.Data)
		if err == nil {
			amended.Shape, amended.Change, err = data.Amend(p.table.Shape, p.Change, mask)
		}
		if err != nil {
			return &engine.Failure{Class: engine.Structural, Err: err}
		}
	case !remedy.Discard:
		return nil
	}
	return errors.Join(s.storeAmendment(amended), s.loadAmendments())
}

// amendAll notes that none of a transaction's entries is applied.
func (a *Applier) amendAll(spool store.Spool) error {
	for id := range spool.Runs {
		if err := a.storeAmendment(amendment{Mark: fmt.Sprint(spool.Seq, " ", id), Frame: spool.After.Frame, Replicate: id}); err != nil {
			return err
		}
	}
	return nil
}

// correctGroup has the source's tables of a group synced once the writer's frame is applied.
func (w *writer) correctGroup(group catalog.ID) error {
	for _, r := range w.cat.InGroup(group) {
		if err := w.storeAmendment(amendment{Mark: r.ID.String(), Frame: w.progress.Frame, Replicate: r.ID}); err != nil {
			return err
		}
	}
	return nil
}

func (s *session) loadAmendments() (err error) {
	if s.amended.Swap(false) || s.overlay == nil {
		s.overlay, err = s.amendments()
	}
	return err
}

// correct orders the jobs that follow the amendments which are done with, and forgets those.
func (s *session) correct(ctx context.Context) error {
	if err := s.loadAmendments(); err != nil || len(s.overlay) == 0 {
		return err
	}
	var replicates []catalog.ID
	var deletions []queue.Put
	for _, m := range s.overlay {
		if m.Frame <= wholeFrames(s.progress) && len(s.Store.Spools(func(spool store.Spool) bool {
			return s.owns(spool) && spool.State.Unresolved() && spool.Runs[m.Replicate] != 0 && spool.After.Frame >= m.Frame
		})) == 0 {
			replicates, deletions = append(replicates, m.Replicate), append(deletions, queue.Put{Key: s.amendmentsKey() + m.Mark})
		}
	}
	if len(deletions) == 0 {
		return nil
	}
	slices.Sort(replicates)
	if err := s.Correct(ctx, slices.Compact(replicates)); err != nil {
		return err
	}
	s.amended.Store(true)
	return errors.Join(s.Store.Write(deletions...), s.loadAmendments())
}

// forgetEntries deletes what the lane has stored about its entries.
func (a *Applier) forgetEntries() error {
	deletions, err := a.Store.Deletions(a.amendmentsKey())
	return errors.Join(err, a.Store.Write(deletions...), a.Store.ForgetEntries(a.lane))
}
