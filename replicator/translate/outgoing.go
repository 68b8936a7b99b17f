package translate

import (
	"context"
	"slices"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/queue"
	"cdr.example/cdr/replicator/change"
	"cdr.example/cdr/replicator/entry"
)

// Outgoing translates the frames that capture is about to store together. It must be closed once they are, or cannot be.
type Outgoing struct {
	t *Translator
	// ledger is nil until ids are met.
	ledger *ledger
}

// Outgoing begins to translate frames.
func (t *Translator) Outgoing() *Outgoing { return &Outgoing{t: t} }

// Frame returns a frame in the domain's terms, as those of a round are already.
func (o *Outgoing) Frame(ctx context.Context, frame *change.Frame) (_ *change.Frame, err error) {
	var plans []*plan
	if frame.Round() == nil && o.t.Concerns(frame) {
		plans, err = o.t.plansFor(ctx, frame, outward)
	}
	ends := frame.Continues && !frame.Open
	if err == nil && o.ledger == nil && (ends || slices.ContainsFunc(plans, (*plan).hasIDs)) {
		o.ledger, err = o.t.openLedger(ctx)
	}
	if err == nil && ends {
		err = o.ledger.endUndo(false)
	}
	if err != nil || !slices.ContainsFunc(plans, func(p *plan) bool { return p != nil }) {
		return frame, err
	}
	return frame.Rewrite(func(frame *change.Frame, txn change.Txn, yield func(change.Table, change.Change)) error {
		return o.txn(plans, frame, txn, yield)
	})
}

func (o *Outgoing) txn(plans []*plan, frame *change.Frame, txn change.Txn, yield func(change.Table, change.Change)) (err error) {
	var lives *lives
	if o.ledger != nil {
		if o.ledger.open = txn.Commit.Time == 0; frame.Copy == nil {
			lives = o.ledger.foresee(plans, txn)
		}
	}
	for index, c := range txn.Changes.All() {
		table := frame.Tables[index]
		if p := plans[index]; p != nil {
			if lives != nil {
				lives.note(p, c)
			}
			if c, err = o.change(p, table.Replicate, c); err != nil {
				return err
			}
			table.Shape = p.to
		}
		yield(table, c)
	}
	if o.ledger != nil {
		return o.ledger.err
	}
	return nil
}

func (o *Outgoing) change(p *plan, replicate catalog.ID, c change.Change) (change.Change, error) {
	meaning := func(r rule, local int64) binding { return o.ledger.binding(r.root, local) }
	if p.refers(c) {
		row, own := o.ledger.referrer(replicate, p.from, c.Row()), meaning
		meaning = func(r rule, local int64) binding {
			if r.numbered {
				return own(r, local)
			}
			return row.meaning(c.Op, r, local)
		}
		defer row.note(p, p.from, c, meaning)
	}
	return entry.MapChange(c, p.edit(func(r rule, local int64, spell func(int64) ([]byte, error)) ([]byte, error) {
		b := meaning(r, local)
		if b.Serial != 0 {
			return entry.Name{Serial: b.Serial, Local: local, Displaces: b.Displaces}.Value(), nil
		}
		return spell(b.Real)
	}, misspell))
}

// misspell leaves the refusal to the receiver, where the entry can be mended.
func misspell(_ change.Column, text string) ([]byte, error) { return entry.Misspell(text), nil }

// Puts returns what must be stored with the frames.
func (o *Outgoing) Puts() []queue.Put {
	if o.ledger == nil {
		return nil
	}
	return o.ledger.puts()
}

// Close lets others at the ids again.
func (o *Outgoing) Close() {
	if o.ledger != nil {
		o.ledger.close()
	}
}
