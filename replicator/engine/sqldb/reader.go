package sqldb

import (
	"context"
	"reflect"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/replicator/change"
	"cdr.example/cdr/replicator/engine"
)

// Estimate is that of an engine.Reader.
func (d *Database) Estimate(ctx context.Context, table engine.Published) (rows int64, err error) {
	t, err := d.dialect.Table(ctx, d.pool, catalog.Table{}, table.Ref)
	if err == nil {
		rows, err = d.dialect.Estimate(ctx, d.pool, t)
	}
	return rows, d.Explain("estimate a table's size", err)
}

// Read is that of an engine.Reader.
func (d *Database) Read(ctx context.Context, table engine.Published, part engine.Part) (engine.Chunk, error) {
	chunk, err := d.read(ctx, table, part)
	return chunk, d.Explain("read a table", err)
}

func (d *Database) read(ctx context.Context, table engine.Published, part engine.Part) (chunk engine.Chunk, err error) {
	t, err := d.dialect.Table(ctx, d.pool, catalog.Table{}, table.Ref)
	if err != nil {
		return chunk, err
	}
	if t.UniqueOn(table.Key) == nil {
		return chunk, catalog.Errorf(catalog.CodeNoKey, "%s no longer has the key that it was started with: run SYNC", t.Name)
	}
	sel, err := d.logged(t, table.Key)
	if err != nil {
		return chunk, err
	}
	c := d.through(d.pool)
	chunk, err = c.readPart(ctx, sel, part)
	// Nothing has kept the table as it was described.
	if _, altered := c.checkUnaltered(ctx, t, t.Version); altered != nil {
		return engine.Chunk{}, altered
	}
	return chunk, err
}

// logged selects the columns that the log has.
func (d *Database) logged(t *Table, key []string) (*selection, error) {
	shape := t.Shape(key)
	return d.selection(t, shape.Names(), shape.KeyLen)
}

// checkUnaltered returns ErrAltered unless a table is still as it was at a version, and otherwise the version that it has
// now. In SQLite any DDL changes that, even our own in the same transaction.
func (c *conn) checkUnaltered(ctx context.Context, t *Table, checked string) (version string, err error) {
	if version, err = c.d.dialect.Version(ctx, c.q, t); err != nil || version == checked {
		return checked, err
	}
	now, err := c.d.dialect.Table(ctx, c.q, t.Name, 0)
	if err != nil && !absent(err) {
		return checked, err
	}
	then := *t
	if err == nil {
		then.Version = now.Version
	}
	if !reflect.DeepEqual(now, &then) {
		return checked, engine.ErrAltered
	}
	return version, nil
}

// snapshot implements engine.Snapshot.
type snapshot struct {
	*conn
	table   *Table
	key     []string
	release func()
}

// Snapshot reads a table through a connection that has taken its snapshot. Closing it calls release.
func (d *Database) Snapshot(q Querier, t *Table, key []string, release func()) engine.Snapshot {
	return &snapshot{d.through(q), t, key, release}
}

func (s *snapshot) Scan(ctx context.Context, yield func(*change.Shape, change.Row) error) error {
	sel, err := s.d.logged(s.table, s.key)
	if err == nil {
		err = s.scanAll(ctx, sel, func(row change.Row) error { return yield(sel.shape, row) })
	}
	return s.d.Explain("read "+s.table.Name.String(), err)
}

func (s *snapshot) ScanText(ctx context.Context, shape *change.Shape, yield func(change.Row)) error {
	sel, err := s.d.logged(s.table, nil)
	if err == nil && !sel.shape.Equal(shape) {
		return engine.ErrAltered
	}
	if err == nil {
		err = s.scanAll(ctx, sel, always(yield))
	}
	return s.d.Explain("read "+s.table.Name.String(), err)
}

func (s *snapshot) Close() { s.release() }

func always(yield func(change.Row)) func(change.Row) error {
	return func(row change.Row) error {
		yield(row)
		return nil
	}
}
