package version

import (
	"cmp"
	"context"
	"maps"
	"math"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/queue"
	"cdr.example/cdr/replicator/change"
	"cdr.example/cdr/replicator/conflict"
)

// pageSize is how many writes are looked at while the store is locked.
const pageSize = 1000

// Entry is a row's last write.
type Entry struct {
	Key Key
	conflict.Write
}

// Page lists some of a table's writes in key order, starting after a key, which
// may be empty. It returns none at the end.
func (s *Store) Page(replicate catalog.ID, after Key) ([]Entry, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if err := s.promoteAll(); err != nil {
		return nil, err
	}
	return s.page(replicate, after)
}

func (s *Store) page(replicate catalog.ID, after Key) (entries []Entry, err error) {
	if len(s.fresh) > 0 {
		err = s.flush(s.disk.Stage)
	}
	if err != nil {
		return nil, err
	}
	table := Key(AppendTable(nil, replicate))
	err = s.disk.ScanAfter(s.rowsKey()+string(table), string(after[min(len(after), len(table)):]), func(rest string, data []byte) error {
		if entries = append(entries, Entry{table + Key(rest), conflict.ParseWrite(data)}); len(entries) == pageSize {
			return queue.ErrEnough
		}
		return nil
	})
	return entries, err
}

// Prune forgets a table's writes up to a horizon, and counts those that it keeps.
// The horizon is a stamp up to which every primary's stream is applied.
func (s *Store) Prune(ctx context.Context, replicate catalog.ID, rule catalog.Rule, horizon int64) (kept int64, err error) {
	if err := s.endNoting(replicate, horizon); err != nil || rule == catalog.RuleDeleteWins {
		return 0, err // a generation matters for ever
	}
	// A conflict function is told who wrote a row, however long ago.
	keepRows := rule == catalog.RuleProcedure
	var listed int64
	if keepRows {
		err = s.Promote(true)
	} else {
		listed, err = s.pruneLists(replicate, horizon)
	}
	if err != nil {
		return 0, err
	}
	kept, err = s.forget(ctx, replicate, horizon, func(w conflict.Write) conflict.Version {
		if keepRows && w.Op != change.Delete {
			return w.Version
		}
		return conflict.Version{}
	})
	return listed + kept, err
}

// forget leaves of each write up to a horizon only the version that rest gives: its own, a generation, or none.
// It does not look at the lists.
func (s *Store) forget(ctx context.Context, replicate catalog.ID, horizon int64, rest func(conflict.Write) conflict.Version) (kept int64, err error) {
	s.mu.Lock()
	t := s.table(replicate)
	idle := len(t.High) == 0
	if !idle {
		t.Pruned, t.dirty = max(t.Pruned, horizon), true
	}
	s.mu.Unlock()
	spared := false
	for after := Key(""); !idle; {
		if err := context.Cause(ctx); err != nil {
			return 0, err
		}
		s.mu.Lock()
		entries, err := s.page(replicate, after)
		var puts []queue.Put
		for _, e := range entries {
			left := e.Version
			if after = e.Key; e.Time <= horizon {
				left = rest(e.Write)
			}
			if left == (conflict.Version{}) {
				puts = append(puts, queue.Put{Key: s.rowsKey() + string(e.Key)})
				continue
			}
			if kept, spared = kept+1, spared || e.Time <= horizon; left != e.Version {
				puts = append(puts, queue.Put{Key: s.rowsKey() + string(e.Key), Value: conflict.Write{Version: left}.Append(nil)})
			}
		}
		if idle = len(entries) < pageSize; idle && !spared && err == nil {
			maps.DeleteFunc(t.High, func(_ catalog.ID, stamp int64) bool { return stamp <= horizon })
			t.dirty = true
		}
		if err == nil {
			err = s.flush(s.disk.Stage, puts...)
		}
		if s.mu.Unlock(); err != nil {
			return 0, err
		}
	}
	return kept, err
}

// Cut begins a table's copy. It fixes the Join's Cutoff above every stamp so
// far, and forgets the writes up to it, since the copy will speak for them. No
// batch may be open or in doubt. Cutting again in the same run keeps the Cutoff.
func (s *Store) Cut(ctx context.Context, replicate catalog.ID, applied int64, delta bool) (int64, error) {
	select {
	case s.order <- struct{}{}:
	case <-ctx.Done():
		return 0, context.Cause(ctx)
	}
	// A lane may not have learnt yet that its last commit has happened.
	held, _ := s.Seen(replicate)
	for _, stamp := range held.All() {
		applied = max(applied, stamp)
	}
	clock := s.Tick(applied)
	join, err := s.UpdateJoin(replicate, func(j *Join) {
		if j.Cutoff == 0 {
			j.Cutoff, j.Noting = clock, delta
		}
	})
	if <-s.order; err == nil {
		err = cmp.Or(s.forgetDifferences(replicate, join.Cutoff), s.Promote(true))
	}
	if err == nil {
		// Until its copy comes, a row's old generation is the best to give a local write.
		_, err = s.forget(ctx, replicate, join.Cutoff, func(w conflict.Write) conflict.Version { return conflict.Version{Generation: w.Generation} })
	}
	if err == nil {
		err = s.disk.Write()
	}
	return join.Cutoff, err
}

// Drop forgets all of a table.
func (s *Store) Drop(ctx context.Context, replicate catalog.ID) error {
	if _, err := s.pruneLists(replicate, math.MaxInt64); err != nil {
		return err
	}
	if _, err := s.forget(ctx, replicate, math.MaxInt64, func(conflict.Write) conflict.Version { return conflict.Version{} }); err != nil {
		return err
	}
	if err := s.forgetDifferences(replicate, math.MaxInt64); err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.tables, replicate)
	return s.flush(s.disk.Stage, queue.Put{Key: s.tableKey(replicate)})
}
