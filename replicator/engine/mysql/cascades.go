package mysql

import (
	"context"
	"database/sql"
	"maps"
	"reflect"
	"slices"
	"sync"
	"sync/atomic"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/replicator/change"
	"cdr.example/cdr/replicator/engine"
	"cdr.example/cdr/replicator/engine/mysql/cascade"
)

// cascades keeps in a Shadow the published tables that cascades can reach, and those through which they do.
type cascades struct {
	source *source
	// due is set if that may be other tables by now.
	due atomic.Bool

	// The lock guards the rest. The log holds it for one transaction at a time.
	sync.Mutex
	*cascade.Shadow
	closed bool
	// defined holds the tables that were read since the last DDL.
	defined map[string]cascading
}

func (c *cascades) open(ctx context.Context) (err error) {
	c.defined = map[string]cascading{}
	c.due.Store(true)
	c.Shadow, err = cascade.Open(ctx, c.source.shadowPath(), func(collation string) (cascade.Fold, error) {
		f, err := c.source.folding(ctx, collation)
		return f.fold, err
	})
	return err
}

func (c *cascades) close() {
	c.Lock()
	defer c.Unlock()
	c.closed = true
	c.Close()
}

// prepare loads what some tables need, before they are published.
func (c *cascades) prepare(ctx context.Context, names []string) error {
	c.Lock()
	defer c.Unlock()
	if c.closed {
		return &engine.Waiting{Reason: "the log is being opened again"}
	}
	// The log may not have come to the DDL that made them what they are.
	clear(c.defined)
	_, err := c.provide(ctx, names)
	return err
}

// reconcile loads what the published tables need, and drops what no table does or soon may, at a position.
func (c *cascades) reconcile(ctx context.Context, published []string, at change.Position) error {
	for name := range c.Copies() {
		if c.source.mayRetain(c.source.refOf(name)) {
			published = append(published, name)
		}
	}
	needed, err := c.provide(ctx, published)
	for name, stored := range c.Copies() {
		if err == nil && (!needed[name] || len(stored.Links) == 0 && at > stored.Since) {
			err = c.Drop(name)
		}
	}
	return err
}

// define takes a table whose links cannot be followed to have none. Verify reports it.
func (c *cascades) define(ctx context.Context, name string) (cascading, error) {
	now, known := c.defined[name]
	if known {
		return now, nil
	}
	now, err := c.source.cascading(ctx, name)
	if catalog.CodeOf(err) == catalog.CodeUnsupported {
		now, err = cascading{Table: cascade.Table{Name: name}}, nil
	}
	if err == nil {
		c.defined[name] = now
	}
	return now, err
}

// provide returns the tables that some depend on, themselves included.
func (c *cascades) provide(ctx context.Context, names []string) (needed map[string]bool, err error) {
	needed, lacking := map[string]bool{}, map[string]cascading{}
	for names = slices.Clone(names); len(names) > 0; names = names[1:] {
		name := c.source.folded(names[0])
		if needed[name] {
			continue
		}
		needed[name] = true
		var links []cascade.Link
		stored := c.Copies()[name]
		if stored != nil {
			links = slices.Concat(stored.Links, stored.Former)
		}
		if stored == nil || stored.Stale || stored.Spoiled {
			now, err := c.define(ctx, name)
			switch links = append(links, now.Links...); {
			case err != nil:
				return nil, err
			case stored != nil && !stored.Spoiled && reflect.DeepEqual(stored.Table, now.Table):
				c.Unchanged(stored)
			case stored != nil || len(now.Links) > 0:
				lacking[name] = now
			}
		}
		for _, link := range links {
			names = append(names, link.Parent)
		}
	}
	return needed, c.load(ctx, lacking)
}

// load reads tables under one snapshot.
func (c *cascades) load(ctx context.Context, tables map[string]cascading) error {
	if len(tables) == 0 {
		return nil
	}
	conn, release, err := c.source.impatient(ctx)
	if err != nil {
		return err
	}
	defer release()
	names := slices.Sorted(maps.Keys(tables))
	at, err := c.source.snapshotNow(ctx, conn, slices.DeleteFunc(slices.Clone(names), func(name string) bool { return tables[name].whole == nil }))
	for i := 0; i < len(names) && err == nil; i++ {
		t := tables[names[i]]
		err = c.Load(t.Table, at, func(yield func(change.Row) error) error { return c.scan(ctx, conn, t, yield) })
	}
	if err != nil {
		clear(c.defined)
		c.due.Store(true)
	}
	return err
}

// scan fails if the table is no longer as it was defined, since the copy ignores all DDL up to its snapshot.
func (c *cascades) scan(ctx context.Context, conn *sql.Conn, t cascading, yield func(change.Row) error) error {
	err := c.source.Snapshot(conn, t.whole, nil, nil).Scan(ctx, func(_ *change.Shape, row change.Row) error { return yield(row) })
	if err != nil {
		return err
	}
	version, err := dialect{c.source.database}.Version(ctx, conn, t.whole)
	if err == nil && version != t.whole.Version {
		return engine.ErrAltered
	}
	return err
}
