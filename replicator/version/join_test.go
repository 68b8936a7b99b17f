package version_test

import (
	"cdr.example/cdr/catalog"
	"cdr.example/cdr/replicator/change"
	"cdr.example/cdr/replicator/conflict"
)

// The phases of the join.
const (
	absent = iota
	starting
	cut
	swept
	copying
	copied
	joined
)

// join takes the join one step on, if it can go.
func (w *world) join() {
	j, source := w.joiner, w.sites[0]
	switch {
	case w.phase == absent:
		w.admit()
	case w.phase == starting && j.applying == nil && j.lanes[w.sites[0]].started && j.lanes[w.sites[1]].started:
		if j.versions.InDoubt() == "" {
			_, err := j.versions.Cut(w.ctx, replicate, max(j.lanes[w.sites[0]].stamp, j.lanes[w.sites[1]].stamp), false)
			w.must(err)
			w.phase = cut
		}
	case w.phase == cut && j.applying == nil:
		j.begin(j.lanes[source], true)
	case w.phase == swept:
		// The source stamps above the cutoff from here on, and waits to have all below it.
		cutoff := j.versions.Join(replicate).Cutoff
		if source.versions.Witness(cutoff); source.horizon() >= cutoff {
			source.send()
			w.phase = copying
		}
	case w.phase == copying:
		w.copyRow(source)
	}
}

// admit has every site write its start, and the joiner its floor.
func (w *world) admit() {
	floor := int64(0)
	for _, s := range w.sites {
		floor = max(floor, s.versions.Witness(0))
		for _, l := range s.lanes {
			floor = max(floor, l.stamp)
		}
		s.lanes[w.joiner], w.joiner.lanes[s] = &lane{from: w.joiner, started: true}, &lane{from: s, next: len(s.stream)}
		s.commit(txn{start: true})
	}
	w.joiner.commit(txn{floor: floor})
	w.sites, w.phase = append(w.sites, w.joiner), starting
}

// sweeping deletes every row, as a copy would.
func (s *site) sweeping() (t txn) {
	for key := range keys {
		if row := s.rows[key]; row != nil {
			t.changes = append(t.changes, change.Change{Op: change.Delete, Old: row})
		}
	}
	t.copied = true
	return t
}

// copyRow reads the next row in one step, and writes its marker in another.
func (w *world) copyRow(source *site) {
	switch {
	case w.reading != nil:
		source.commit(*w.reading)
		w.reading = nil
	case w.copiedKeys == keys:
		source.commit(txn{copied: true, last: true})
		w.phase = copied
	default:
		if row := source.rows[w.copiedKeys]; row != nil {
			w.reading = &txn{copied: true, changes: []change.Change{{Op: change.Update, New: row}}}
		}
		w.copiedKeys++
	}
}

// tagCopy gives copied rows the versions that they have at their marker, and follows the last with the deletes.
func (s *site) tagCopy(t txn) (tagged []change.Change) {
	for _, c := range t.changes {
		known, _, err := s.versions.Known(versionKey(c.New))
		if s.must(err); known.Time > s.joiner.versions.Join(replicate).Cutoff || known.Generation > 0 {
			c.Tag = conflict.Tag{Version: known.Version}.Append(nil)
		}
		tagged = append(tagged, c)
	}
	entries, err := s.versions.Page(replicate, "")
	s.must(err)
	for _, e := range entries {
		if t.last && e.Op == change.Delete && s.policy.Rule == catalog.RuleDeleteWins {
			tagged = append(tagged, change.Change{Op: change.Delete, Old: e.Key.Row(), Tag: conflict.Tag{Version: e.Version}.Append(nil)})
		}
	}
	return tagged
}
