package mysql

import (
	"context"
	"slices"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/replicator/engine/mysql/cascade"
	"cdr.example/cdr/replicator/engine/mysql/sqltext"
	"cdr.example/cdr/replicator/engine/sqldb"
	"cdr.example/cdr/replicator/typemap"
)

// cascading is a table with the foreign keys whose effects the log leaves out.
type cascading struct {
	cascade.Table
	// whole is nil if it has none.
	whole *sqldb.Table
}

// logsCascades reports whether the server carries out foreign keys above InnoDB, as MySQL can from 9.6 on.
func (d *database) logsCascades(ctx context.Context) (bool, error) {
	const name = "innodb_native_foreign_keys"
	if d.mariaDB() {
		return false, nil
	}
	values, err := variables(ctx, d.pool, "GLOBAL", name)
	return values[name] == "OFF", err
}

// cascading takes a table that is absent to have no links. It refuses those that cannot be followed.
func (d *database) cascading(ctx context.Context, name string) (c cascading, err error) {
	create, _, err := showCreate(ctx, d.pool, name)
	if c.Name = d.folded(name); err != nil || !slices.ContainsFunc(sqltext.Define(create).Keys, sqltext.ForeignKey.Acts) {
		return c, ignoring(err, errNoTable)
	}
	if logged, err := d.logsCascades(ctx); logged || err != nil {
		return c, err
	}
	if c.whole, err = d.table(ctx, name); err != nil {
		return c, err
	}
	c.Shape, c.Key = c.whole.Shape(nil), c.whole.Key()
	for _, key := range definitionOf(c.whole).Keys {
		if !key.Acts() {
			continue
		}
		link, err := d.link(ctx, c.whole, key)
		if err != nil {
			return c, err
		}
		c.Links = append(c.Links, link)
	}
	return c, nil
}

func (d *database) link(ctx context.Context, child *sqldb.Table, key sqltext.ForeignKey) (cascade.Link, error) {
	link := cascade.Link{Parent: d.folded(key.Parent.Name), Columns: key.Columns, Referred: key.Referred, OnDelete: key.OnDelete, OnUpdate: key.OnUpdate}
	refuse := func(why string) (cascade.Link, error) {
		return link, catalog.Errorf(catalog.CodeUnsupported, "the binary log leaves out what a foreign key of %s in database %s does when %s changes, and cdr cannot work that out, because %s: make it RESTRICT",
			child.Name, d.Name, catalog.QuotePart(key.Parent.Name), why)
	}
	if key.Parent.Database != "" && d.folded(key.Parent.Database) != d.folded(d.schema) {
		return refuse("that is in another database")
	}
	parent, err := d.table(ctx, key.Parent.Name)
	if absent(err) {
		parent, err = new(sqldb.Table), nil // it may be made later, with foreign keys off
	}
	for i := 0; i < len(key.Columns) && err == nil; i++ {
		own, referred := child.Column(key.Columns[i]), parent.Column(key.Referred[i])
		if own == nil || own.Generated || referred != nil && referred.Generated {
			return refuse("it has a generated column")
		}
		if referred != nil && (own.Type == typemap.Bool) != (referred.Type == typemap.Bool) {
			return refuse("only one of its sides is TINYINT(1)")
		}
		if referred != nil && !numberedAlike(codecOf(own).labels, codecOf(referred).labels) {
			return refuse("its sides number their ENUM or SET labels differently")
		}
		link.Collations = append(link.Collations, own.Collation)
	}
	return link, err
}

// numberedAlike reports whether two columns' labels are equal just when their numbers are, by which InnoDB links them.
func numberedAlike(a, b []string) bool {
	both := min(len(a), len(b))
	return (len(a) == 0) == (len(b) == 0) && slices.Equal(a[:both], b[:both])
}

// checkCascades says why the cascades that can reach a table cannot be followed.
func (d *database) checkCascades(ctx context.Context, name string, seen map[string]bool) error {
	if seen[name] {
		return nil
	}
	seen[name] = true
	c, err := d.cascading(ctx, name)
	for i := 0; i < len(c.Links) && err == nil; i++ {
		err = d.checkCascades(ctx, c.Links[i].Parent, seen)
	}
	return err
}
