package sqldb

import (
	"context"
	"slices"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/replicator/change"
	"cdr.example/cdr/replicator/engine"
)

// delete removes a row for each identity that is not nil.
func (c *conn) delete(ctx context.Context, l *layout, to engine.Destination, identities []change.Row) error {
	if l.shape.KeyLen == 0 {
		return c.deleteRows(ctx, l, identities)
	}
	var share catalog.View
	if to.Confined {
		share = to.Share
	}
	if !partial(share) && len(l.strict) == 0 {
		return c.deleteKeys(ctx, l.selection, identities)
	}
	sel, err := c.d.keyed(l.Table, l.shape.KeyOnly().Names(), tested(share))
	if err != nil {
		return err
	}
	inside, err := sel.inShare(share)
	if err != nil {
		return err
	}
	held, err := c.seek(ctx, l, sel, identities, forUpdate)
	if err != nil {
		return err
	}
	return c.deleteKeys(ctx, sel, only(held, inside))
}

func (c *conn) deleteKeys(ctx context.Context, sel *selection, keys []change.Row) error {
	return c.execAll(ctx, c.byValues("DELETE FROM "+sel.SQL, sel.key, ""), keys)
}

// deleteRows needs no share: a row that is just like one which the source has sent is inside it.
func (c *conn) deleteRows(ctx context.Context, l *layout, rows []change.Row) error {
	var doomed multiset
	for _, row := range rows {
		if row != nil {
			doomed.add(row)
		}
	}
	// The rows say nothing of generated columns.
	compared := *l.selection
	compared.columns = slices.Clone(l.columns)
	for i, column := range l.columns {
		if column.Generated {
			compared.columns[i] = nil
		}
	}
	return c.deleteTwins(ctx, &compared, doomed.images)
}
