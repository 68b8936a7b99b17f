package apply

import (
	"context"
	"encoding/json"
	"slices"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/replicator/change"
	"cdr.example/cdr/replicator/engine"
	"cdr.example/cdr/replicator/filter"
	"cdr.example/cdr/replicator/version"
)

// A hub takes from a device only writes within its slice, whatever the device's own server does. It
// tests the incoming row, and the row that it holds itself. The one write that may end outside the slice
// is the update of a row that was inside: the device hands that over.

// slice is what a hub checks a device's writes to one table by.
type slice struct {
	// incoming tests rows as they arrive, and held those that the database shows, which have only the columns of shown.
	incoming, held *filter.Bound
	shown          *change.Shape
	// misfit says why there are no tests: the rows lack a column, as a repair's deletes do, or have it in another type.
	misfit error
	// unchecked lists the writes whose rows have not been looked up.
	unchecked []claim
}

// claim is a device's write, which is judged but not yet written.
type claim struct {
	key   version.Key
	op    change.Op
	row   change.Row
	stamp int64
	// inside says whether the row is in the slice, and wins whether it is to be written.
	inside, wins bool
}

// standing is where the hub's row is.
type standing uint8

const (
	absent standing = iota
	inside
	outside
)

func outsideSlice(table catalog.Table, what string) error {
	return &engine.Failure{Class: engine.Data, Err: catalog.Errorf(catalog.CodeData, "a write to %s is outside the device's slice: %s", table, what)}
}

// newSlice returns nil for a device that has all rows.
func newSlice(device catalog.Member, shape *change.Shape) *slice {
	if device.Slice.Text == "" {
		return nil
	}
	s, view := &slice{shown: new(change.Shape)}, catalog.View{Takes: device.Slice}
	for _, i := range shape.Indexes(device.Slice.Columns.Names()) {
		s.shown.Columns = append(s.shown.Columns, shape.Columns[i])
	}
	if s.incoming, s.misfit = filter.BindView(view, shape); s.misfit == nil {
		s.held, s.misfit = filter.BindView(view, s.shown)
	}
	return s
}

// confine refuses the changes of a sliced device that are not writes of single rows.
func (w *writer) confine(t *table, c change.Change) error {
	if t.sliced && (t.judging == nil || c.Op == change.Truncate || c.Op == change.Recopy) {
		return outsideSlice(t.to.Table, "it does not name its rows")
	}
	return nil
}

// claim has a write checked before the table's next are written.
func (w *writer) claim(ctx context.Context, t *table, m *meeting, op change.Op, row change.Row, wins bool) error {
	switch {
	case t.slice == nil, op == change.Delete && m.u.frame.Copy != nil: // the destination confines a copy's deletes
		return nil
	case t.slice.misfit != nil:
		return outsideSlice(t.to.Table, "its rows do not fit the condition ("+t.slice.misfit.Error()+")")
	}
	c := claim{key: m.key, op: op, row: row, stamp: m.u.txn.Commit.Stamp, wins: wins}
	if c.inside, _ = t.slice.incoming.Inside(row); !c.inside && op != change.Delete {
		m.incoming.Echo = true // it deletes the row at the device
	}
	t.slice.unchecked = append(t.slice.unchecked, c)
	if w.pend(t); w.folded {
		return nil
	}
	return w.checkClaims(ctx, t)
}

// checkClaims must come before the rows are written. The barrier makes sure that the application changes none in between.
func (w *writer) checkClaims(ctx context.Context, t *table) error {
	if t.judging == nil || t.slice == nil || len(t.slice.unchecked) == 0 {
		return nil
	}
	claims := t.slice.unchecked
	t.slice.unchecked = nil
	standings, err := w.standings(ctx, t, claims)
	for i := 0; i < len(claims) && err == nil; i++ {
		standings[claims[i].key], err = w.allow(t, claims[i], standings[claims[i].key])
	}
	return err
}

func (w *writer) standings(ctx context.Context, t *table, claims []claim) (map[version.Key]standing, error) {
	rows := make([]change.Row, len(claims))
	for i, c := range claims {
		rows[i] = c.row
	}
	pairs, err := w.target.Show(ctx, t.to.Table, t.shape, rows, false)
	standings := map[version.Key]standing{}
	for _, pair := range pairs {
		if key := claims[pair.Index].key; pair.Local != nil && t.slice.holds(pair) {
			standings[key] = inside
		} else if pair.Local != nil {
			standings[key] = outside
		}
	}
	return standings, err
}

// holds tests the local row of a pair.
func (s *slice) holds(pair engine.Pair) bool {
	var row change.Row
	for _, column := range s.shown.Columns {
		at := slices.Index(pair.Columns, column.Name)
		if at < 0 {
			return false
		}
		var text string
		switch value := pair.Local[at]; {
		case len(value) == 0 || string(value) == "null":
			row = row.AppendNull()
		case json.Unmarshal(value, &text) == nil:
			row = row.Append([]byte(text))
		default:
			row = row.Append(value)
		}
	}
	holds, _ := s.held.Inside(row)
	return holds
}

// allow returns where a row is after a write, or refuses that.
func (w *writer) allow(t *table, c claim, was standing) (standing, error) {
	// A transaction may go on writing a row that it has handed over.
	own := was == inside || was == outside && w.handed[c.key] == c.stamp && c.stamp != 0
	switch {
	case was == outside && !own:
		return was, outsideSlice(t.to.Table, "the row with its key is not the device's")
	case !c.wins:
		return was, nil
	case c.op == change.Delete:
		return absent, nil
	case c.inside:
		return inside, nil
	case c.op == change.Insert || !own:
		return was, outsideSlice(t.to.Table, "the new row is not the device's")
	}
	if w.handed == nil {
		w.handed = map[version.Key]int64{}
	}
	w.handed[c.key] = c.stamp
	return outside, nil
}
