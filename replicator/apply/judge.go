package apply

import (
	"cmp"
	"context"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/replicator/change"
	"cdr.example/cdr/replicator/conflict"
	"cdr.example/cdr/replicator/engine"
	"cdr.example/cdr/replicator/status"
	"cdr.example/cdr/replicator/version"
)

// judging is what it takes to decide the changes of a versioned table.
type judging struct {
	conflict.Policy
	canonical engine.Canonical
	// cutoff is the stamp up to which the table's copy speaks for all writes.
	cutoff int64
	// delta lists the DELTA columns, and noting is set while their differences must be noted.
	delta  []int
	noting bool
	// split is set if no one primary's copy holds all rows, or it only adds rows, so that none speaks for all writes.
	split bool
	// fromDevice and atDevice say which end of the lane is one, if either is.
	fromDevice, atDevice bool
}

// meeting is an incoming change and what it meets.
type meeting struct {
	change.Change
	u               unit
	key             version.Key
	moved           bool
	incoming, known conflict.Write
	// exists means something only if the policy NeedsRow.
	exists bool
}

func (w *writer) newJudging(ctx context.Context, r catalog.Replicate, shape *change.Shape) (*judging, error) {
	receiver, _ := r.At(w.Route.Target)
	canonical, err := w.Database.Canonical(ctx, engine.Subject{Table: receiver.Table}, shape)
	join := w.Hub.Versions.Join(r.ID)
	sender, _ := r.At(w.Route.Source)
	return &judging{
		Policy: conflict.PolicyOf(r), canonical: canonical, cutoff: join.Cutoff, delta: shape.Indexes(w.delta(r)), noting: join.Noting,
		split: r.Split() || w.state.Follows[r.ID].Own.Adds || sender.Device(), fromDevice: sender.Device(), atDevice: receiver.Device(),
	}, err
}

// delta names the DELTA columns of this lane's table.
func (w *writer) delta(r catalog.Replicate) []string {
	receiver, _ := r.At(w.Route.Target)
	return r.DeltaAt(receiver)
}

func (w *writer) keyOf(t *table, row change.Row) version.Key {
	w.key = t.canonical(version.AppendTable(w.key[:0], t.ID), row)
	return version.Key(w.key)
}

// judge decides one change of a versioned table, and adds what is to be written.
func (w *writer) judge(ctx context.Context, t *table, u unit, c change.Change) (err error) {
	if c.Op == change.Truncate {
		return w.put(ctx, t, c)
	}
	tag := conflict.ParseTag(c.Tag)
	m := meeting{Change: c, u: u, key: w.keyOf(t, c.Row()), moved: tag.Moved}
	if w.batch.Touch(t.ID, u.txn.Commit.Stamp); u.frame.Copy != nil {
		return w.judgeCopy(ctx, t, &m, tag.Version)
	}
	m.incoming = conflict.Write{
		Version: conflict.Version{Generation: tag.Generation, Time: cmp.Or(tag.Stamp, u.txn.Commit.Stamp), Origin: w.origin},
		Op:      c.Op, Reset: tag.Reset || c.Op != change.Update, Seen: w.seen, Numbered: tag.Numbered,
	}
	if m.incoming.Time <= t.cutoff && !t.split {
		return nil
	}
	contested := w.contested(t, c)
	if m.known, err = w.batch.Known(m.key, m.incoming, contested || t.NeedsKnown() || t.fromDevice || w.retrying != nil); err != nil {
		return err
	}
	if t.NeedsRow() {
		m.exists = w.exists[m.key]
		w.batch.Rely(m.key)
	}
	v := w.decide(t, &m, tag)
	if another, err := w.meetsAnother(ctx, t, &m, v, contested); err != nil {
		return err
	} else if another {
		return w.keepApart(ctx, t, &m)
	}
	// Entries that were held are still the next of their lane, and may lose like any write.
	if w.retrying != nil && (w.retrying.State != status.SpoolHeld || w.retrying.Fault == "") && !t.Delta && t.Policy.Rule != catalog.RuleProcedure && m.incoming.Compare(m.known.Version) < 0 {
		return overtaken(w.retrying.ID)
	}
	return w.carryOutVerdict(ctx, t, &m, v)
}

func (w *writer) carryOutVerdict(ctx context.Context, t *table, m *meeting, v conflict.Verdict) error {
	if v.Action == conflict.Ask {
		return w.ask(ctx, t, m, v.Conflict)
	}
	// It may have lost to another spelling of its key, which its source takes for another row.
	if v.Conflict && v.Action == conflict.Discard && m.Op == change.Insert && t.traits.Blurred {
		if held, err := w.holds(ctx, t, m); err != nil {
			return err
		} else if !held {
			return w.abort(ctx, t, m, "a later write here has a key that may differ from its own in letter case or spaces, and its source tells those apart", 0)
		}
	}
	if v.Conflict {
		if err := w.log(ctx, t, m, v.Action == conflict.Apply, reason(t.Policy.Rule, m, v.Action), 0); err != nil {
			return err
		}
	}
	if t.Delta {
		if adds, err := w.judgeDelta(ctx, t, m, v); adds || err != nil {
			return err
		}
	}
	if v.Action == conflict.Discard && m.Op == change.Insert {
		return w.claim(ctx, t, m, m.Op, m.Row(), false) // its device would never hear of a winner outside its slice
	} else if v.Action == conflict.Discard {
		return nil
	}
	return w.win(ctx, t, m, m.Op, m.Row())
}

func reason(rule catalog.Rule, m *meeting, action conflict.Action) string {
	switch {
	case action == conflict.Apply:
		return "it overwrote a concurrent write"
	case rule == catalog.RuleIgnore && m.exists:
		return "the row exists already"
	case rule == catalog.RuleIgnore:
		return "the row does not exist"
	case m.known.Generation > m.incoming.Generation:
		return "the row was concurrently deleted or inserted"
	}
	return "a concurrent write is later"
}

// win writes a row, and makes the incoming version the row's.
func (w *writer) win(ctx context.Context, t *table, m *meeting, op change.Op, row change.Row) error {
	if err := w.claim(ctx, t, m, op, row, true); err != nil {
		return err
	}
	if m.incoming.Op = op; m.incoming.Origin == conflict.Copied && m.incoming.Time == t.cutoff && (op == change.Delete || !w.state.Follows[t.ID].Sweeping) {
		w.batch.Rely(m.key) // the cutoff stands for its version, once no sweep is to come
	} else {
		w.batch.Win(m.key, m.incoming)
	}
	if t.NeedsRow() {
		w.exists[m.key] = op != change.Delete
	}
	switch {
	case op == change.Delete:
		return w.put(ctx, t, change.Change{Op: op, Old: t.shape.Identity(row)})
	case m.exists || m.known.Time != 0 && m.known.Op != change.Delete:
		op = change.Update
	}
	return w.put(ctx, t, change.Change{Op: op, New: row})
}

func (w *writer) judgeCopy(ctx context.Context, t *table, m *meeting, v conflict.Version) (err error) {
	if v.Time == 0 {
		v = conflict.Version{Time: t.cutoff, Origin: conflict.Copied}
	}
	m.incoming = conflict.Write{Version: v, Op: m.Op}
	if m.known, err = w.batch.Known(m.key, m.incoming, true); err != nil {
		return err
	}
	if t.Delta && m.Op != change.Delete {
		return w.copyDelta(ctx, t, m)
	}
	return w.takeCopy(ctx, t, m)
}

// takeCopy writes a copied row, unless it loses.
func (w *writer) takeCopy(ctx context.Context, t *table, m *meeting) error {
	switch f := w.state.Follows[t.ID]; {
	case conflict.DecideCopy(m.incoming, m.known).Action == conflict.Discard:
		return nil
	case m.Op == change.Delete || !f.copying():
	case f.Sweeping:
		m.Op = change.Update
	default:
		m.Op = change.Insert // after the sweep, a row with no version is not there
	}
	return w.win(ctx, t, m, m.Op, m.Row())
}
