package enginetest

import (
	"slices"

	"cdr.example/cdr/replicator/change"
	"cdr.example/cdr/replicator/engine"
)

func inspectionWorks(p *pair) {
	ctx := p.Context()
	p.exec(p.from, "CREATE TABLE seat (aisle integer, place integer, guest varchar(40) UNIQUE, PRIMARY KEY (place, aisle))",
		"INSERT INTO seat VALUES (2, 1, 'b'), (1, 1, 'a'), (1, 10, 'd'), (1, 2, NULL)")
	table := p.publishAs(engine.Publication{Table: p.from.table("seat")})
	in, err := p.from.Engine.Inspect(ctx, engine.Subject{Ref: table.Ref, Key: table.Key})
	p.must(err)
	outline := in.Outline()
	p.want("order", outline.Order, "{place numeric } {aisle numeric }")
	p.want("unique sets", outline.Uniques, "guest")
	scan := func(span engine.Span) (rows []string) {
		p.must(in.Scan(ctx, span, func(row change.Row) { rows = append(rows, p.spell(outline.Shape, row)...) }))
		return rows
	}
	p.want("the first rows", scan(engine.Span{MaxRows: 3}), "1=1=a 2=1=b 1=2=NULL")
	p.want("a range", scan(engine.Span{After: parse("1=1")[0], Until: parse("1=2")[0], MaxRows: 9}), "2=1=b 1=2=NULL")

	find := func(columns []string, values string) []string {
		rows := make([]string, len(parse(values)))
		p.must(in.Find(ctx, columns, parse(values), func(found engine.Found) { rows[found.Index] += "<" + p.spell(outline.Shape, found.Row)[0] + ">" }))
		return rows
	}
	p.want("by key", find([]string{"aisle", "place"}, "1=10 9=9 2=1 1=99999999999999999999"), "<1=10=d> <> <2=1=b> <>")
	p.want("by a unique value", find([]string{"guest"}, "z NULL a a"), "<> <> <1=1=a> <1=1=a>")

	p.must(in.Insert(ctx, outline.Shape.Names(), parse("1=1=other 3=3=c")))
	p.wantQuery(p.from, "SELECT guest FROM seat WHERE guest IS NOT NULL ORDER BY 1", "a b c d")
	read := p.readTo("end", p.start)
	p.want("who has inserted", read.authors, "app")

	p.exec(p.from, "CREATE TABLE bag (id integer, name varchar(40))", "INSERT INTO bag VALUES (1, 'a'), (1, 'a'), (NULL, 'b')")
	table = p.publishAs(engine.Publication{Table: p.from.table("bag")})
	in, err = p.from.Engine.Inspect(ctx, engine.Subject{Ref: table.Ref})
	p.must(err)
	outline = in.Outline()
	snapshot, err := p.source.Freeze(ctx, table, nil)
	p.must(err)
	defer snapshot.Close()
	p.exec(p.from, "DELETE FROM bag WHERE id IS NULL")
	var frozen []string
	p.must(snapshot.ScanText(ctx, outline.Shape, func(row change.Row) { frozen = append(frozen, p.spell(outline.Shape, row)...) }))
	p.want("a frozen table with no key", slices.Sorted(slices.Values(frozen)), "1=a 1=a NULL=b")
	p.want("a table with no key", scan(engine.Span{}), "1=a 1=a")
}
