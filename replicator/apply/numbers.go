package apply

import (
	"context"
	"errors"
	"slices"
	"strconv"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/replicator/change"
	"cdr.example/cdr/replicator/engine"
	"cdr.example/cdr/replicator/entry"
	"cdr.example/cdr/replicator/store"
	"cdr.example/cdr/replicator/typemap"
	"cdr.example/cdr/replicator/version"
)

// A hub gives a real id to each row that a device has named, when it first writes that. The pair is
// stored in the same transaction, so that a row has one id however often it is tried.

// newcomer is a row that has no real id yet.
type newcomer struct {
	entry.Name
	column string
}

// number finds or makes the real ids of the names in a piece.
func (w *writer) number(ctx context.Context, units []unit) error {
	var serials []int64
	newcomers := map[catalog.ID][]newcomer{}
	for _, u := range units {
		if !hasMarks(u.frame) {
			continue
		}
		for index, c := range u.txn.Changes.All() {
			source := &u.frame.Tables[index]
			for column, name := range entry.Names(source.Shape, c) {
				if serials = append(serials, name.Serial); column.Modifier == entry.Numbered && c.Op != change.Delete {
					if _, _, wanted := w.wanted(u.frame, source); wanted {
						newcomers[source.Replicate] = append(newcomers[source.Replicate], newcomer{name, column.Name})
					}
				}
			}
		}
	}
	slices.Sort(serials)
	if serials = slices.DeleteFunc(slices.Compact(serials), func(serial int64) bool { _, known := w.reals[serial]; return known }); len(serials) == 0 {
		return nil
	}
	if w.reals == nil {
		w.reals = map[int64]int64{}
	}
	pairs, err := w.Database.IDs(ctx, store.Lane(w.Route, 0), serials)
	for _, pair := range pairs {
		w.reals[pair.Serial] = pair.Real
	}
	for id, rows := range newcomers {
		if err == nil {
			err = w.welcome(ctx, id, rows)
		}
	}
	return err
}

func (w *writer) welcome(ctx context.Context, replicate catalog.ID, rows []newcomer) error {
	r, _ := w.cat.Replicate(replicate)
	own, _ := r.At(w.Route.Target)
	var pairs []engine.IDPair
	displaces := false
	for _, row := range rows {
		if _, known := w.reals[row.Serial]; !known {
			displaces = displaces || row.Displaces
			w.reals[row.Serial], pairs = 0, append(pairs, engine.IDPair{Serial: row.Serial, Table: own.Table, Local: row.Local})
		}
	}
	if len(pairs) == 0 {
		return nil
	}
	ids, err := w.freshIDs(ctx, replicate, own.Table, rows[0].column, len(pairs))
	if err == nil && displaces {
		err = w.correctGroup(r.Group)
	}
	if err != nil {
		return err
	}
	for i := range pairs {
		pairs[i].Real, w.reals[pairs[i].Serial] = ids[i], ids[i]
	}
	return w.target.PairIDs(ctx, store.Lane(w.Route, 0), pairs)
}

// freshIDs passes over the ids of rows that were deleted lately, which some databases give again: their changes may still be on their way.
func (w *writer) freshIDs(ctx context.Context, replicate catalog.ID, table catalog.Table, column string, n int) (fresh []int64, err error) {
	shape := &change.Shape{Columns: []change.Column{typemap.Plain(typemap.Int8)}, KeyLen: 1, Format: change.Portable}
	shape.Columns[0].Name = column
	canonical, err := w.Database.Canonical(ctx, engine.Subject{Table: table}, shape)
	for above := int64(0); len(fresh) < n && err == nil; {
		var ids []int64
		ids, err = w.target.NewIDs(ctx, table, column, above, n-len(fresh))
		for i := 0; i < len(ids) && err == nil; i++ {
			key := version.Key(canonical(version.AppendTable(nil, replicate), change.Row{}.Append(strconv.AppendInt(nil, ids[i], 10))))
			known, _, failure := w.Hub.Versions.Known(key)
			if above, err = max(above, ids[i]), failure; known.Time == 0 {
				fresh, w.fresh = append(fresh, ids[i]), append(w.fresh, key)
			}
		}
	}
	return fresh, err
}

func hasMarks(frame *change.Frame) bool {
	return slices.ContainsFunc(frame.Tables, func(t change.Table) bool { return slices.ContainsFunc(t.Shape.Columns, entry.Marked) })
}

var errUnnumbered = errors.New("a name has no real id")

// unmark returns the change.Edit that puts real ids in place of names, and refuses misspelt dates.
func (w *writer) unmark() change.Edit {
	plain := map[*change.Shape]*change.Shape{}
	return func(frame *change.Frame, txn change.Txn, yield func(change.Table, change.Change)) (err error) {
		for index, c := range txn.Changes.All() {
			table := frame.Tables[index]
			if _, _, wanted := w.wanted(frame, &table); !wanted {
				continue
			}
			shape := table.Shape
			if plain[shape] == nil {
				plain[shape] = entry.PlainShape(shape)
			}
			if c, err = w.unmarked(shape, c); errors.Is(err, errUnnumbered) && c.Op == change.Delete {
				continue
			} else if errors.Is(err, errUnnumbered) {
				return entry.Refusal("it refers to a row that the device made, and that was discarded")
			} else if err != nil {
				return err
			}
			table.Shape = plain[shape]
			yield(table, c)
		}
		return nil
	}
}

func (w *writer) unmarked(shape *change.Shape, c change.Change) (change.Change, error) {
	// Of a row as it was, only the key must be right.
	edit := func(strict func(i int) bool) func(int, []byte) ([]byte, error) {
		return func(i int, value []byte) ([]byte, error) {
			column := shape.Columns[i]
			name, named := entry.NameIn(column, value)
			real, numbered := w.reals[name.Serial]
			switch _, misspelt := entry.Misspelt(column, value); {
			case named && numbered:
				return entry.SpellID(column, shape.Format, real)
			case !named && !misspelt:
				return value, nil
			case !strict(i):
				return nil, nil
			case named:
				return nil, errUnnumbered
			}
			return nil, entry.Mismatch(column.Name, entry.Mask{Text: w.cat.Option(w.Route.Source.Server, catalog.OptionSendDates)})
		}
	}
	var err error
	if c.Op != change.Truncate {
		c.Old, err = entry.MapRow(c.Old, edit(func(i int) bool { return i < shape.KeyLen || shape.KeyLen == 0 }))
	}
	if err == nil {
		c.New, err = entry.MapRow(c.New, edit(func(int) bool { return true }))
	}
	return c, err
}
