package enginetest

import (
	"slices"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/replicator/change"
	"cdr.example/cdr/replicator/engine"
	"cdr.example/cdr/replicator/filter"
)

func tablesAreMade(p *pair) {
	ctx := p.Context()
	p.exec(p.from, "CREATE TABLE part (id integer PRIMARY KEY, code varchar(10) NOT NULL UNIQUE, price numeric(8,2) DEFAULT 1.5, note varchar(20) DEFAULT 'it''s')",
		"CREATE INDEX by_price ON part (price)")
	described, err := p.from.Engine.Describe(ctx, []catalog.Table{p.from.table("part")}, true)
	p.must(err)
	source, foreign := described[0], described[0]
	foreign.Engine, foreign.Blueprint = "another", nil
	view := catalog.View{From: catalog.ListColumns([]string{"id", "code"}), To: catalog.ListColumns([]string{"n", "label"})}
	bound, err := filter.BindView(view, source.Shape)
	p.must(err)
	narrowed := source
	narrowed.Shape = bound.Shape
	all := []engine.Admission{{Table: p.to.table("part"), Source: source}, {Table: p.to.table("sketched"), Source: foreign}, {Table: p.to.table("narrow"), Source: narrowed, View: view}}

	// One of these is refused before anything need be made, and the other only once its table is there.
	wider := source
	wider.Shape = &change.Shape{Columns: append(slices.Clone(source.Shape.Columns), named("zzz", integer)), KeyLen: 1, Format: source.Shape.Format}
	for _, bad := range []engine.Admission{{Table: p.item(p.to), Source: source}, {Table: p.to.table("bad"), Source: wider}} {
		p.want("the code of a refusal", catalog.CodeOf(p.to.Engine.Admit(ctx, append(slices.Clone(all), bad), false)) == catalog.CodeColumnUndefined, "true")
	}
	p.must(p.to.Engine.Admit(ctx, all, true))
	p.wantTables("item")
	notes, err := p.to.Engine.Foresee(ctx, engine.Prospect{Table: p.to.table("part")})
	p.must(err)
	p.want("what is foreseen", notes, "creates the table")

	p.must(p.to.Engine.Admit(ctx, all, false))
	p.wantTables("item narrow part sketched")
	target := p.target()
	for _, a := range all {
		p.must(target.Finish(ctx, a.Table))
	}
	for _, table := range []string{"part", "sketched"} {
		p.exec(p.to, "INSERT INTO "+table+" (id, code) VALUES (1, 'a')")
		p.wantQuery(p.to, "SELECT note FROM "+table+" WHERE price = 1.5", "it's")
		for _, values := range []string{"(1, 'b')", "(2, 'a')", "(2, NULL)"} {
			if _, err := p.to.App.ExecContext(ctx, "INSERT INTO "+table+" (id, code) VALUES "+values); err == nil {
				p.Errorf("%s takes %s", table, values)
			}
		}
	}
	p.exec(p.to, "INSERT INTO narrow VALUES (1, 'a')")
	p.wantQuery(p.to, "SELECT n, label FROM narrow", "1=a")
	err = p.from.Engine.Admit(ctx, []engine.Admission{{Table: source.Table, Source: source}}, true)
	p.want("a table as its own target is refused", catalog.CodeOf(err) == catalog.CodeAlreadyParticipant, "true")
}

func (p *pair) wantTables(want string) {
	p.Helper()
	tables, err := p.to.Engine.Tables(p.Context())
	p.must(err)
	var names []string
	for _, table := range tables {
		names = append(names, table.Name)
	}
	p.want("tables", names, want)
}
