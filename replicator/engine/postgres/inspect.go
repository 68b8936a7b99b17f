package postgres

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/lib/pq"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/replicator/change"
	"cdr.example/cdr/replicator/engine"
)

// inspection implements engine.Inspection.
type inspection struct {
	selection
	// readers lends connections.
	readers *source
	outline engine.Outline
}

func (d *database) Inspect(ctx context.Context, subject engine.Subject) (engine.Inspection, error) {
	in, err := d.inspect(ctx, subject)
	return in, d.explain("read "+subject.Table.String(), err)
}

func (d *database) inspect(ctx context.Context, subject engine.Subject) (in *inspection, err error) {
	in = &inspection{readers: d.inspecting}
	if in.relation, err = d.relationOf(ctx, subject); err == nil {
		in.shape, err = d.inspected(in.relation, subject)
	}
	if err == nil {
		in.outline = engine.Outline{Shape: in.shape, Uniques: in.uniques()}
		in.outline.Order, err = d.order(ctx, in.relation, subject.Key)
	}
	if err == nil {
		in.outline.Estimate, err = in.readers.Estimate(ctx, engine.Published{Ref: engine.TableRef(in.oid)})
	}
	return in, err
}

func (d *database) relationOf(ctx context.Context, subject engine.Subject) (*relation, error) {
	if subject.Ref != 0 {
		return d.readRelation(ctx, d.pool, uint32(subject.Ref))
	}
	return d.findRelation(ctx, d.pool, subject.Table)
}

func (d *database) inspected(r *relation, subject engine.Subject) (*change.Shape, error) {
	if len(subject.Key) > 0 && r.uniqueOn(subject.Key) == nil {
		return nil, catalog.Errorf(catalog.CodeNoKey, "%s in database %s lacks the key (%s): add it as a primary key or unique index", r.name, d.Name, strings.Join(subject.Key, ", "))
	}
	if subject.Columns == nil {
		return r.shape(subject.Key, change.Text), nil
	}
	var columns []change.Column
	for _, name := range subject.Columns {
		c := r.column(name)
		if c == nil {
			return nil, catalog.Errorf(catalog.CodeColumnUndefined, "%s in database %s has no column %s: add it with the primary's type", r.name, d.Name, catalog.QuotePart(name))
		}
		columns = append(columns, c.sent())
	}
	shape, _ := change.NewShape(columns, subject.Key, change.Text)
	return shape, nil
}

func (sel selection) uniques() (sets [][]string) {
	for _, x := range sel.indexes {
		if x.unique && len(sel.shape.Indexes(x.columns)) == len(x.columns) && !engine.SameColumns(x.columns, sel.shape.KeyOnly().Names()) {
			sets = append(sets, slices.Sorted(slices.Values(x.columns)))
		}
	}
	return sets
}

// orderRule spells what orders a column besides its type: an enum's labels, or a collation
// and the encoding. It reads the catalogs as JSON, since their columns differ between versions.
const orderRule = `
	SELECT concat_ws(' ', (SELECT json_agg(enumlabel ORDER BY enumsortorder) FROM pg_enum WHERE enumtypid = $3), (
		SELECT concat_ws(' ', getdatabaseencoding(), json_object_agg(key, value ORDER BY key))
		FROM pg_collation c, pg_database d, jsonb_each(CASE c.collprovider WHEN 'd' THEN to_jsonb(d) ELSE to_jsonb(c) END)
		WHERE c.oid = attcollation AND d.datname = current_database() AND key ~ '(provider|collate|locale|rules|version|deterministic)$' HAVING count(*) > 0))
	FROM pg_attribute WHERE attrelid = $1 AND attname = $2`

// orderedAs maps types to others whose order they share.
var orderedAs = map[string]string{"int2": "numeric", "int4": "numeric", "int8": "numeric", "float4": "float8", "varchar": "text"}

func (d *database) order(ctx context.Context, r *relation, key []string) (order []engine.Ordering, err error) {
	x := r.uniqueOn(key)
	if x == nil || len(slices.Compact(slices.Clone(x.operators))) > 1 {
		return nil, nil // no row comparison can end an index scan
	}
	for _, name := range x.columns {
		c, rule := r.column(name), ""
		if orderedAs[c.base] != "numeric" {
			if err := d.planned(d.pool).QueryRowContext(ctx, orderRule, r.oid, name, c.oid).Scan(&rule); err != nil {
				return nil, err
			}
		}
		order = append(order, engine.Ordering{Column: name, Rule: cmp.Or(orderedAs[c.base], c.base) + " " + rule})
	}
	return order, nil
}

func (in *inspection) Outline() engine.Outline { return in.outline }

// spelled lists the columns of t, with their wire formats. The binary form of a user's type may hold OIDs.
func (sel selection) spelled(quick bool) (terms []string, formats []int16) {
	for i, sent := range sel.shape.Columns {
		c, term, format := sel.column(sent.Name), "t."+pq.QuoteIdentifier(sent.Name), change.Text
		if quick && i >= sel.shape.KeyLen && c.oid < firstUserOID && !c.textOnly {
			format = change.PostgresBinary
		} else if c.base == "float4" {
			term += "::float8"
		}
		terms, formats = append(terms, term), append(formats, wireFormat(format))
	}
	return terms, formats
}

func (in *inspection) Scan(ctx context.Context, span engine.Span, yield func(change.Row)) error {
	return in.withConn(ctx, func(conn *pgconn.PgConn) error { return in.scanSpan(ctx, conn, span, yield) })
}

func (sel selection) scanSpan(ctx context.Context, conn *pgconn.PgConn, span engine.Span, yield func(change.Row)) error {
	terms, formats := sel.spelled(span.Quick)
	clauses, bounds := sel.spanClauses(span)
	result := conn.ExecParams(ctx, fmt.Sprintf("SELECT %s FROM %s t%s", strings.Join(terms, ", "), sel.only(), clauses), bounds.values, bounds.types, bounds.formats, formats)
	for row := (change.Row{}); result.NextRow(); {
		row = appendRow(row[:0], result.Values())
		yield(row)
	}
	_, err := result.Close()
	return err
}

func (sel selection) spanClauses(span engine.Span) (clauses string, bounds params) {
	if sel.shape.KeyLen == 0 {
		return "", bounds
	}
	key := sel.shape.KeyOnly().Names()
	x, conditions := sel.uniqueOn(key), []string{"true"}
	columns := prefixed("t.", x.columns)
	bind := func(bound change.Row) (places []string) {
		for _, name := range x.columns {
			bounds.add(sel.column(name).oid, change.Text, bound.Field(slices.Index(key, name)).Value())
			places = append(places, fmt.Sprint("$", len(bounds.values)))
		}
		return places
	}
	if len(span.After) > 0 {
		conditions = append(conditions, x.after(columns, bind(span.After)))
	}
	if len(span.Until) > 0 {
		conditions = append(conditions, x.compare(0, "("+strings.Join(columns, ", ")+")", "<=", "("+strings.Join(bind(span.Until), ", ")+")"))
	}
	return fmt.Sprintf(" WHERE %s ORDER BY %s LIMIT %d", strings.Join(conditions, " AND "), strings.Join(columns, ", "), span.MaxRows), bounds
}

func prefixed(prefix string, names []string) (terms []string) {
	for _, name := range names {
		terms = append(terms, prefix+pq.QuoteIdentifier(name))
	}
	return terms
}

func (in *inspection) withConn(ctx context.Context, work func(*pgconn.PgConn) error) error {
	conn, err := in.readers.takeConn(ctx)
	if err != nil {
		return err
	}
	if err = work(conn); err != nil {
		closeConn(conn)
		return in.readers.explain("compare "+in.name.String(), err)
	}
	in.readers.keepConn(conn)
	return nil
}

func (s *snapshot) ScanText(ctx context.Context, shape *change.Shape, yield func(change.Row)) error {
	sel := selection{s.relation, s.relation.shape(nil, change.Text)}
	if !sel.shape.Equal(shape) {
		return engine.ErrAltered
	}
	return s.source.explain("read "+s.name.String(), sel.scanSpan(ctx, s.conn, engine.Span{}, yield))
}
