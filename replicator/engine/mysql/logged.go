package mysql

import (
	"encoding/binary"
	"slices"
	"strings"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/replicator/change"
	"cdr.example/cdr/replicator/engine"
	"cdr.example/cdr/replicator/engine/mysql/binlog"
	"cdr.example/cdr/replicator/engine/mysql/cascade"
	"cdr.example/cdr/replicator/engine/sqldb"
	"cdr.example/cdr/replicator/typemap"
)

// logged is a table as the log describes it.
type logged struct {
	*binlog.Table
	// name is folded.
	name string
	ref  engine.TableRef
	ours bool

	// The rest is set by describe. Codecs has nil for a column that rows leave out.
	codecs     []*codec
	unreadable bool
	// plain has no key, and projection that with which the table is published.
	plain, projection *projection
}

// projection puts the columns of rows in the order of a shape.
type projection struct {
	key   []string
	shape *change.Shape
	order []int
	// from is the shape that it was made for, if it was for one.
	from *change.Shape
}

// project leaves out the columns that have no name.
func project(columns []change.Column, key []string) *projection {
	var named []change.Column
	var places []int
	for i, c := range columns {
		if c.Name != "" {
			named, places = append(named, c), append(places, i)
		}
	}
	p := &projection{key: key}
	p.shape, p.order = change.NewShape(named, key, change.Portable)
	for i, at := range p.order {
		p.order[i] = places[at]
	}
	return p
}

// maxLogged bounds the descriptions that a decoder remembers.
const maxLogged = 4096

func (d *decoder) logged(table *binlog.Table) *logged {
	t := d.tables[table]
	if t == nil {
		if len(d.tables) >= maxLogged {
			clear(d.tables)
		}
		t = &logged{Table: table, name: d.folded(table.Name), ref: d.refOf(table.Name), ours: d.is(table.Database, d.ours)}
		d.tables[table] = t
	}
	return t
}

// describe takes the columns as they were logged, since the table may have changed since. Only what the log
// does not tell comes from the table as it is now.
func (d *decoder) describe(t *logged) error {
	if t.plain != nil || t.unreadable {
		return nil
	}
	now, err := d.table(d.ctx, t.Name)
	if absent(err) || catalog.CodeOf(err) == catalog.CodeUnsupported {
		now, err = new(sqldb.Table), nil
	}
	t.codecs = make([]*codec, len(t.Columns))
	for i := 0; i < len(t.Columns) && err == nil; i++ {
		c := &t.Columns[i]
		current := now.Column(c.Name)
		hidden := current == nil && (strings.HasPrefix(c.Name, "DB_ROW_HASH_") || strings.HasPrefix(c.Name, "!hidden!"))
		if !hidden && (current == nil || !current.Generated) {
			t.codecs[i], err = d.loggedCodec(c, current)
		}
	}
	if t.unreadable = catalog.CodeOf(err) == catalog.CodeUnsupported; err != nil && !t.unreadable {
		return err
	}
	t.plain = project(t.columns(), nil)
	return nil
}

var textTypes = map[string]string{"binary": "char", "varbinary": "varchar", "longblob": "longtext"}

func (d *decoder) loggedCodec(c *binlog.Column, current *sqldb.Column) (*codec, error) {
	own, collated := c.Type, collation{}
	var set *charset
	if c.Collation != 0 && c.Collation != binaryCollation {
		var err error
		if collated, err = d.collationOf(d.ctx, c.Collation); err == nil {
			set, err = d.charset(d.ctx, collated.charset)
		}
		if err != nil {
			return nil, err
		}
		if name, isString := textTypes[own.Name]; isString {
			own.Name, own.Size = name, own.Size/collated.longest
		}
	}
	if current != nil {
		own = refined(own, codecOf(current).own)
	}
	made, _ := newCodec(c.Name, own, collated.name)
	if made.charset = set; made.labelled() && set != nil {
		c.Recode(set.decode)
		made.charset = nil
	}
	return made, nil
}

// refined returns the type that a column has now, if that is logged as the type which it had.
func refined(logged, now typemap.MySQLType) typemap.MySQLType {
	fixed := map[string]int{"uuid": 16, "inet6": 16, "inet4": 4}[now.Name]
	switch {
	case logged.Name == "tinyint" && now.Name == "tinyint":
		logged.Size = now.Size
	case logged.Name == "longtext" && now.Name == "json", logged.Name == "binary" && logged.Size == fixed && fixed > 0:
		return now
	}
	return logged
}

func (t *logged) columns() []change.Column {
	columns := make([]change.Column, len(t.codecs))
	for i, c := range t.codecs {
		if c != nil {
			columns[i] = c.Column
		}
	}
	return columns
}

// publish reports whether a table's rows have a key.
func (d *decoder) publish(t *logged, key []string) bool {
	if t.projection == nil || !slices.Equal(t.projection.key, key) {
		t.projection = d.shared(t.ref, project(t.columns(), key))
	}
	return t.projection.shape.KeyLen == len(key)
}

// shared has the projections of a table use one pointer for one shape, since the sink starts afresh with each other pointer.
func (d *decoder) shared(ref engine.TableRef, p *projection) *projection {
	if last := d.shapes[ref]; last != nil && last.Equal(p.shape) {
		p.shape = last
	}
	d.shapes[ref] = p.shape
	return p
}

// rows spells the values that eachRow has read. They are valid until the next call.
func (d *decoder) rows(t *logged, p *projection, op change.Op) cascade.Write {
	w := cascade.Write{Shape: p.shape}
	if op != change.Insert {
		d.oldRow = d.row(small(d.oldRow), t, p, d.before)
		w.Before = d.oldRow
	}
	if op != change.Delete {
		d.newRow = d.row(small(d.newRow), t, p, d.after)
		w.After = d.newRow
	}
	return w
}

// small empties a row for reuse, unless an outsize one has blown it up.
func small(row change.Row) change.Row {
	if cap(row) > 1<<20 {
		return nil
	}
	return row[:0]
}

func (d *decoder) row(row change.Row, t *logged, p *projection, values [][]byte) change.Row {
	for _, i := range p.order {
		if values[i] == nil {
			row = row.AppendNull()
			continue
		}
		at := len(row)
		row = t.codecs[i].spellLogged(row.Append(nil), t.Columns[i].Text(&d.text, values[i]), &d.scratch)
		binary.BigEndian.PutUint32(row[at:], uint32(len(row)-at-4))
	}
	return row
}

// Cascaded is that of a cascade.Output.
func (d *decoder) Cascaded(w cascade.Write) error {
	published := d.published(d.refOf(w.Table))
	if published == nil {
		return nil
	}
	p := d.derived[w.Table]
	if p == nil || p.from != w.Shape || !slices.Equal(p.key, published.Key) {
		// The plain shape has no collations.
		now, err := d.cascades.define(d.ctx, w.Table)
		if err != nil {
			return err
		}
		columns := slices.Clone(w.Shape.Columns)
		for i := 0; i < len(columns) && now.whole != nil; i++ {
			if c := now.whole.Column(columns[i].Name); c != nil {
				columns[i].Collation = c.Collation
			}
		}
		p = d.shared(published.Ref, project(columns, published.Key))
		p.from, d.derived[w.Table] = w.Shape, p
	}
	return d.change(published.Ref, p.shape, cascade.Write{Before: p.reorder(w.Before), After: p.reorder(w.After)})
}

func (p *projection) reorder(row change.Row) (out change.Row) {
	for i := 0; i < len(p.order) && row != nil; i++ {
		out = append(out, row.Field(p.order[i])...)
	}
	return out
}

// Doubt is that of a cascade.Output.
func (d *decoder) Doubt(table string) error {
	if slices.Contains(d.recopied, table) {
		return nil
	}
	d.recopied = append(d.recopied, table)
	d.cascades.due.Store(true)
	return d.whole(table, change.Recopy)
}
