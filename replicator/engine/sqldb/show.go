package sqldb

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"slices"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/replicator/change"
	"cdr.example/cdr/replicator/engine"
	"cdr.example/cdr/replicator/typemap"
)

func (t *target) Show(ctx context.Context, name catalog.Table, shape *change.Shape, sent []change.Row, clashing bool) (pairs []engine.Pair, err error) {
	l, err := t.layoutOf(ctx, name, shape)
	if err != nil {
		return nil, err
	}
	err = t.now("read "+name.String(), func() (err error) {
		rows := make([]change.Row, len(sent))
		for i := range sent {
			rows[i] = l.carry(nil, sent[i])
		}
		if clashing {
			pairs, err = t.clashes(ctx, l, rows)
		} else {
			pairs, err = t.pairs(ctx, l, rows)
		}
		return err
	})
	return pairs, err
}

func (c *conn) pairs(ctx context.Context, l *layout, rows []change.Row) (pairs []engine.Pair, err error) {
	held := make([]change.Row, len(rows))
	if l.shape.KeyLen > 0 {
		held, err = c.find(ctx, l.selection, l.key, rows, unlocked)
	}
	for i := range held {
		pairs = append(pairs, l.pair(i, rows[i], held[i]))
	}
	return pairs, err
}

// clashes pairs rows with the others that have one of their unique values. A namesake has their key.
func (c *conn) clashes(ctx context.Context, l *layout, rows []change.Row) (pairs []engine.Pair, err error) {
	if l.shape.KeyLen == 0 {
		return nil, nil
	}
	for _, names := range append(l.otherUniques(), l.shape.KeyOnly().Names()) {
		u, err := c.d.unique(l.selection, names)
		if err != nil {
			return nil, err
		}
		values := make([]change.Row, len(rows))
		for i, row := range rows {
			values[i] = u.of(nil, row)
		}
		held, err := c.find(ctx, l.selection, u, values, unlocked)
		if err != nil {
			return nil, err
		}
		for i, row := range held {
			if row != nil && (l.namesake(rows[i], row) || !bytes.Equal(l.key.fold(nil, rows[i]), l.key.fold(nil, row))) {
				pairs = append(pairs, l.pair(i, rows[i], row))
			}
		}
	}
	return pairs, nil
}

func (sel *selection) pair(index int, incoming, local change.Row) engine.Pair {
	pair := engine.Pair{Index: index}
	for i := range sel.Columns {
		c := &sel.Columns[i]
		at := slices.Index(sel.columns, c)
		if at < 0 {
			continue
		}
		pair.Columns, pair.Incoming = append(pair.Columns, c.Name), append(pair.Incoming, shown(c.Column, incoming.Field(at).Value()))
		if local != nil {
			pair.Local = append(pair.Local, shown(c.Column, local.Field(at).Value()))
		}
	}
	return pair
}

// shown spells a value, which is nil for NULL, as JSON.
func shown(c change.Column, value []byte) json.RawMessage {
	if value == nil {
		return json.RawMessage("null")
	}
	family := typemap.FamilyOf(c)
	switch class, payload, stray := typemap.Stray(value); {
	case !stray:
	case class == typemap.Blob:
		family, value = typemap.Blobs, typemap.AppendBytes(nil, payload)
	case class == typemap.String:
		family, value = typemap.Texts, payload
	default:
		family, value = typemap.Floats, payload
	}
	switch bare := []typemap.Family{typemap.Integers, typemap.Decimals, typemap.Floats, typemap.Documents}; {
	case len(value) > engine.LargeValue:
		value = fmt.Appendf(nil, "<%d bytes of %s>", len(value), c.Type)
	case family == typemap.Bools:
		return fmt.Append(nil, string(value) == "t")
	case slices.Contains(bare, family) && json.Valid(value):
		return slices.Clone(value)
	}
	text, _ := json.Marshal(string(value)) // it cannot fail
	return text
}
