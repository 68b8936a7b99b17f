package translate

import (
	"bytes"
	"cmp"
	"context"
	"math"
	"slices"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/replicator/change"
	"cdr.example/cdr/replicator/engine"
	"cdr.example/cdr/replicator/entry"
)

// standIns gives the rows that have only a name an id for comparisons, which no hub has. So a sync finds and deletes those that the hub has discarded.
// They count up from the lowest 32-bit integer, and are not stored: a round that is forgotten is sent again.
type standIns struct {
	ids     map[int64]int64
	serials []int64
}

func (s *standIns) of(serial int64) int64 {
	if _, known := s.ids[serial]; !known {
		if s.ids == nil {
			s.ids = map[int64]int64{}
		}
		s.ids[serial], s.serials = math.MinInt32+int64(len(s.serials)), append(s.serials, serial)
	}
	return s.ids[serial]
}

// standsFor returns the local id of the row that an id stands in for, as long as that has no real one.
func (l *ledger) standsFor(root catalog.ID, id int64) (local int64, found bool) {
	if id < math.MinInt32 || id >= math.MinInt32+int64(len(l.standIns.serials)) {
		return 0, false
	}
	p, found := load[place](l, l.key(serialKind, root, l.standIns.serials[id-math.MinInt32]))
	return p.Local, found && !p.Gone
}

// show rewrites a row for a comparison. With exact, it must be fit to be written elsewhere, and a misspelt date is an error.
func (t *Translator) show(ctx context.Context, p *plan, row change.Row, exact bool) (out change.Row, err error) {
	err = t.withLedger(ctx, func(l *ledger) error {
		out, err = entry.MapRow(row, p.edit(func(r rule, local int64, spell func(int64) ([]byte, error)) ([]byte, error) {
			b := l.binding(r.root, local)
			if b.Serial != 0 {
				b.Real = l.standIns.of(b.Serial)
			}
			return spell(b.Real)
		}, func(c change.Column, _ string) ([]byte, error) {
			if exact {
				return nil, entry.Mismatch(c.Name, p.masks[0])
			}
			return []byte("-infinity"), nil // which no mask spells, so the row differs
		}))
		return err
	})
	return out, err
}

// Show puts rows or keys of a replicate's table in the domain's terms, in place.
func (t *Translator) Show(ctx context.Context, replicate catalog.ID, shape *change.Shape, rows []*change.Row) error {
	p, err := t.planFor(ctx, replicate, shape, shown)
	for i := 0; i < len(rows) && p != nil && err == nil; i++ {
		*rows[i], err = t.show(ctx, p, *rows[i], false)
	}
	return err
}

// Inspector inspects a replicate's table in the domain's terms.
type Inspector struct {
	*Translator
	Replicate catalog.ID
}

// Inspector returns that of a replicate's table.
func (t *Translator) Inspector(replicate catalog.ID) Inspector { return Inspector{t, replicate} }

// Inspect is that of an engine.Database.
func (i Inspector) Inspect(ctx context.Context, subject engine.Subject) (engine.Inspection, error) {
	table, err := i.Database.Inspect(ctx, subject)
	if err != nil {
		return nil, err
	}
	in := &inspection{Inspector: i, table: table, outline: table.Outline()}
	if in.plan, err = i.planFor(ctx, i.Replicate, in.outline.Shape, shown); in.plan == nil || err != nil {
		return table, err
	}
	if len(subject.Key) == 0 {
		return nil, catalog.Errorf(catalog.CodeUnsupported, "%s has dates under a mask and no key, so it cannot be compared: add a primary key", subject.Table)
	}
	in.outline.Shape, in.outline.Respelled = in.plan.to, true
	if slices.ContainsFunc(in.plan.rules[:in.plan.to.KeyLen], func(r rule) bool { return r != rule{} }) {
		in.outline.Order = nil
	}
	return in, nil
}

type inspection struct {
	Inspector
	table   engine.Inspection
	outline engine.Outline
	plan    *plan
	// last is the last key that was scanned, if keys are rewritten, and ownLast that as the table has it.
	last, ownLast change.Row
}

func (in *inspection) Outline() engine.Outline { return in.outline }

func (in *inspection) learn(ctx context.Context) error {
	if !in.plan.hasIDs() {
		return nil
	}
	d, _ := in.dutyOf(in.Store.Catalog(), in.Replicate)
	return in.Translator.learn(ctx, d.peer, anew)
}

func (in *inspection) Scan(ctx context.Context, span engine.Span, yield func(change.Row)) error {
	if len(span.After) > 0 && bytes.Equal(span.After, in.last) {
		span.After = slices.Clone(in.ownLast)
	}
	failure, keyLen := in.learn(ctx), in.plan.to.KeyLen
	if failure != nil {
		return failure
	}
	err := in.table.Scan(ctx, span, func(own change.Row) {
		row, err := in.show(ctx, in.plan, own, false)
		if failure = cmp.Or(failure, err); failure != nil {
			return
		}
		if in.outline.Order == nil {
			in.last, in.ownLast = row.Prefix(keyLen), append(in.ownLast[:0], own.Prefix(keyLen)...)
		}
		yield(row)
	})
	return cmp.Or(err, failure)
}

// inward puts rows of some columns in the table's terms. Only a comparison's source needs that, which is no device, and has no ids of its own.
func (in *inspection) inward(ctx context.Context, columns []string, rows []change.Row) (own []change.Row, err error) {
	shape := &change.Shape{Format: in.plan.to.Format}
	for _, name := range columns {
		shape.Columns = append(shape.Columns, columnOf(in.plan.to, change.Column{Name: name}))
	}
	p, err := in.planFor(ctx, in.Replicate, shape, inward)
	if p == nil || err != nil {
		return rows, err
	}
	own = make([]change.Row, len(rows))
	for i := 0; i < len(rows) && err == nil; i++ {
		own[i], err = entry.MapRow(rows[i], p.edit(nil, nil))
	}
	return own, err
}

func (in *inspection) Find(ctx context.Context, columns []string, values []change.Row, yield func(engine.Found)) error {
	own, failure := in.inward(ctx, columns, values)
	if failure != nil {
		return failure
	}
	err := in.table.Find(ctx, columns, own, func(found engine.Found) {
		if found.Row != nil && failure == nil {
			found.Row, failure = in.show(ctx, in.plan, found.Row, true)
		}
		yield(found)
	})
	return cmp.Or(err, failure)
}

func (in *inspection) Insert(ctx context.Context, columns []string, rows []change.Row) error {
	own, err := in.inward(ctx, columns, rows)
	if err != nil {
		return err
	}
	return in.table.Insert(ctx, columns, own)
}
