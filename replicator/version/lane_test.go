package version_test

import (
	"errors"
	"fmt"

	"cdr.example/cdr/replicator/change"
	"cdr.example/cdr/replicator/conflict"
	"cdr.example/cdr/replicator/version"
)

// lane is a site's progress in another's stream.
type lane struct {
	from         *site
	next         int
	count, stamp int64
	// started is false until the stream's start has been passed, for a lane of the joiner's.
	started bool
	// settled is false after a crash, until the applier has looked at its progress.
	settled bool
}

func (l *lane) name() string { return fmt.Sprint(l.from.id) }

// applying is an apply transaction. Anything may happen between two of its steps.
type applying struct {
	lane  *lane
	txns  []txn
	sweep bool
	batch *version.Batch
	steps []change.Step
	// written holds the rows that it has written, which stay locked until it ends.
	written map[int]change.Row
	locked  map[int]bool
	barrier int
	step    int
}

// begin decides some of a lane's waiting transactions, or the joiner's sweep.
func (s *site) begin(l *lane, sweep bool) {
	if !l.settled {
		s.must(s.versions.Settle(l.name(), l.count))
		l.settled = true
	}
	a := &applying{lane: l, sweep: sweep, written: map[int]change.Row{}, locked: map[int]bool{}}
	if a.txns = l.from.stream[l.next:min(len(l.from.stream), l.next+1+s.random.IntN(4))]; sweep {
		a.txns = []txn{s.sweeping()}
	}
	if doubt := s.versions.InDoubt(); doubt != "" && doubt != l.name() || len(a.txns) == 0 {
		return
	}
	a.batch = s.versions.NewBatch(l.name(), l.count+1, l.from.id)
	fold, started := change.NewFold(shape, change.Traits{}), l.started
	for _, t := range a.txns {
		for _, c := range t.changes {
			if started && (!t.copied || s == s.joiner) && s.judge(a, t, c) {
				fold.Add(plain(c))
			}
		}
		started = started || t.start
	}
	a.steps, s.applying = fold.Steps(), a
}

// plain is a winner as it is folded.
func plain(c change.Change) change.Change {
	if c.Op == change.Delete {
		return change.Change{Op: change.Delete, Old: shape.Identity(c.Old)}
	}
	return change.Change{Op: change.Update, New: c.New}
}

// judge reports whether a change wins.
func (s *site) judge(a *applying, t txn, c change.Change) bool {
	key, tag, cutoff := versionKey(c.Row()), conflict.ParseTag(c.Tag), s.versions.Join(replicate).Cutoff
	incoming := conflict.Write{Version: conflict.Version{Generation: tag.Generation, Time: t.stamp, Origin: a.lane.from.id}, Op: c.Op, Seen: t.seen}
	if a.batch.Touch(replicate, t.stamp); t.copied {
		incoming = conflict.Write{Version: tag.Version, Op: c.Op}
	}
	if incoming.Time == 0 {
		incoming.Version = conflict.Version{Time: cutoff, Origin: conflict.Copied}
	}
	known, err := a.batch.Known(key, incoming, t.copied || s.policy.NeedsKnown())
	s.must(err)
	switch {
	case t.copied && conflict.DecideCopy(incoming, known).Action == conflict.Discard,
		!t.copied && (t.stamp <= cutoff || s.policy.Decide(incoming, known, false).Action == conflict.Discard):
		return false
	case incoming.Origin == conflict.Copied:
		a.batch.Rely(key)
	default:
		a.batch.Win(key, incoming)
	}
	return true
}

// advance takes the open transaction one step on, if it can go.
func (s *site) advance() {
	switch a := s.applying; a.step {
	case 0:
		s.writeRows(a)
		a.barrier = len(s.log)
	case 1:
		if s.barrier && s.read < a.barrier {
			return
		}
		s.send()
	case 2:
		if err := a.batch.Prepare(s.ctx, a.txns[len(a.txns)-1].stamp); errors.Is(err, version.ErrDisturbed) {
			s.disturbed++
			s.end()
			return
		} else {
			s.must(err)
		}
	case 3:
		s.commitRows(a)
	default:
		s.must(a.batch.Committed())
		s.end()
		return
	}
	s.applying.step++
}

func (s *site) writeRows(a *applying) {
	for _, step := range a.steps {
		for _, row := range step.Rows {
			// A delete that finds nothing locks nothing, and does nothing at the commit.
			if key := keyOf(row); step.Kind != change.StepDelete {
				a.written[key], a.locked[key] = row, true
			} else if s.rows[key] != nil {
				a.written[key], a.locked[key] = nil, true
			}
		}
	}
}

func (s *site) commitRows(a *applying) {
	for key, row := range a.written {
		s.rows[key] = row
	}
	l := a.lane
	if l.count++; a.sweep {
		s.phase = swept
	}
	for i := 0; i < len(a.txns) && !a.sweep; i++ {
		l.next, l.stamp, l.started = l.next+1, a.txns[i].stamp, l.started || a.txns[i].start
		if a.txns[i].last && s == s.joiner {
			s.phase = joined
		}
	}
	s.commit(txn{lane: l.name(), count: l.count})
}

// end closes the open transaction, which has either committed or not.
func (s *site) end() {
	a := s.applying
	if a.batch.Close(); a.step < 4 {
		s.must(s.versions.Settle(a.lane.name(), a.lane.count))
	}
	s.applying = nil
}
