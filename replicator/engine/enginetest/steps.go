package enginetest

import (
	"fmt"
	"strings"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/replicator/change"
	"cdr.example/cdr/replicator/engine"
	"cdr.example/cdr/replicator/filter"
	"cdr.example/cdr/replicator/typemap"
)

func stepsWork(l *lane) {
	// The key's index has its columns in another order than the shape.
	l.create("stock", "shelf varchar(40), bin integer, name varchar(40), price numeric(12,2), quantity bigint, own integer DEFAULT 7, PRIMARY KEY (shelf, bin)", &change.Shape{KeyLen: 2, Columns: []change.Column{
		named("bin", integer), named("shelf", varchar), named("name", varchar), named("price", typemap.Decimal(12, 2)), named("quantity", typemap.Plain(typemap.Int8)),
	}})
	const all = "SELECT bin, shelf, name, own FROM stock ORDER BY bin, shelf"
	traits, err := l.Traits(l.Context(), l.destination.Table, l.shape)
	l.must(err)
	l.want("own columns", traits.OwnColumns, "true")

	l.write(l.step(change.StepInsert, `1=a=one=0.10=9007199254740993 1=b=it's\=0.10=0 2=a=NULL=NULL=0 3=a=three=1.00=1`))
	l.exec(l.to, "UPDATE stock SET own = 8")
	l.write(l.step(change.StepDelete, "3=a 9=z"), l.step(change.StepUpsert, "2=a=two=NULL=0 4=a=four=1.00=1"))
	l.wantQuery(l.to, all, `1=a=one=8 1=b=it's\=8 2=a=two=8 4=a=four=7`)
	l.want("patch", l.write(l.step(change.StepPatch, "1=a=~=~=~ 9=z=nine=~=~ 1=b=NULL=~=~ 4=a=FOUR=~=2")), "1")
	move := l.step(change.StepMove, "5=c=~=~=~ 6=c=six=~=~")
	move.From = parse("2=a 9=z")
	l.want("move", l.write(move), "1")
	l.wantQuery(l.to, all, "1=a=one=8 1=b=NULL=8 4=a=FOUR=7 5=c=two=8")

	add := l.step(change.StepAdd, "1=a=~=0.30=12 9=z=~=1.00=1 1=b=~=0.00=0 1=a=~=1.00=-1 5=c=~=2.00=1")
	add.From, add.Columns = parse("1=a=~=0.10=2 9=z=~=0.00=0 1=b=~=0.40=5 1=a=~=1.00=1 5=c=~=1.00=1"), []int{3, 4}
	l.write(add)
	l.wantQuery(l.to, "SELECT bin, name, quantity FROM stock WHERE price IN (0.3, -0.3) OR price IS NULL ORDER BY bin, shelf", "1=one=9007199254741001 1=NULL=-5 5=two=0")
	l.write(change.Step{Kind: change.StepTruncate, Shape: l.shape})
	l.wantQuery(l.to, all, "")

	l.create("bag", "id integer, name varchar(40)", &change.Shape{Columns: items.Columns})
	l.write(l.step(change.StepInsert, "1=a 1=a 1=a 1=A 2=NULL 2=NULL NULL=NULL 3=c"))
	l.write(l.step(change.StepDelete, "1=a 1=a 2=NULL NULL=NULL 3=C 9=z"))
	l.write(l.step(change.StepDelete, "1=a 1=a"))
	l.wantQuery(l.to, "SELECT id, name FROM bag ORDER BY id", "1=A 2=NULL 3=c")

	// These take several statements each.
	l.create("item", "id integer PRIMARY KEY, name varchar(40) UNIQUE", items)
	l.write(l.step(change.StepInsert, series(0, 9000, "%d=old%[1]d")), l.step(change.StepUpsert, series(500, 9500, "%d=new%[1]d")), l.step(change.StepDelete, series(1000, 9400, "%d")))
	l.wantQuery(l.to, "SELECT substr(name, 1, 3), count(*), max(id) FROM item GROUP BY 1 ORDER BY 1", "new=600=9499 old=500=499")
}

// series gives the texts of rows with the numbers of a range.
func series(from, to int, format string) string {
	var texts strings.Builder
	for n := from; n < to; n++ {
		fmt.Fprintf(&texts, format+" ", n)
	}
	return texts.String()
}

func nothingIsSilent(l *lane) {
	l.create("item", "id integer PRIMARY KEY, name varchar(40) UNIQUE", items)
	l.write(l.step(change.StepInsert, "1=a 2=b"))
	l.wantRefused("an insert of a key that exists", engine.Data, l.step(change.StepInsert, "3=c 1=d"))
	l.wantRefused("a new row with another's unique value", engine.Data, l.step(change.StepUpsert, "3=c 4=a"))
	l.wantRefused("an old row with another's unique value", engine.Data, l.step(change.StepUpsert, "2=a"))
	l.wantRefused("a patch with another's unique value", engine.Data, l.step(change.StepPatch, "2=a"))
	l.wantRefused("a key of NULL", engine.Data, l.step(change.StepUpsert, "NULL=n"))
	l.shape = &change.Shape{KeyLen: 1, Columns: []change.Column{named("id", integer), named("name", typemap.Plain(typemap.Text))}}
	l.wantRefused("a text that is too long", engine.Structural, l.step(change.StepInsert, "3="+strings.Repeat("x", 41)))
	l.wantRows(l.to, "1=a 2=b")

	l.create("priced", "id integer PRIMARY KEY, price numeric(6,1)", &change.Shape{KeyLen: 1, Columns: []change.Column{named("id", integer), named("price", typemap.Decimal(8, 2))}})
	l.wantRefused("a number with more digits", engine.Structural, l.step(change.StepInsert, "1=1.25"))

	if l.to.Caseless == "" {
		return
	}
	l.create("word", "word "+l.to.Caseless+" PRIMARY KEY, n integer", &change.Shape{KeyLen: 1, Columns: []change.Column{named("word", varchar), named("n", integer)}})
	l.write(l.step(change.StepInsert, "a=1 b=2"))
	l.wantRefused("a key that only the target holds equal", engine.Data, l.step(change.StepUpsert, "A=3"))
	l.wantRefused("two such keys at once", engine.Data, l.step(change.StepUpsert, "c=3 C=4"))
	l.want("a patch of such a key", l.write(l.step(change.StepDelete, "A z"), l.step(change.StepPatch, "B=5 a=6")), "0")
	l.wantQuery(l.to, "SELECT word, n FROM word ORDER BY n", "b=2 a=6")

	// A source of the same kind holds them equal too.
	described, err := l.to.Engine.Describe(l.Context(), []catalog.Table{l.destination.Table}, false)
	l.must(err)
	l.shape = described[0].Shape
	l.want("a lock of equal keys", l.write(l.step(change.StepUpsert, "A=7"), l.step(change.StepLock, "a z B")), "1")
	l.wantQuery(l.to, "SELECT word, n FROM word ORDER BY n", "b=2 A=7")
	canonical, err := l.to.Engine.Canonical(l.Context(), engine.Subject{Table: l.destination.Table}, l.shape)
	l.must(err)
	l.want("the canonical keys are equal", string(canonical(nil, parse("Word=1")[0])) == string(canonical(nil, parse("wORD=2")[0])), "true")
}

func sharesConfine(l *lane) {
	where := func(text string) catalog.Condition {
		condition, err := filter.ConditionOf(text)
		l.must(err)
		return condition
	}
	for name, table := range map[string]struct {
		columns, deletes string
		shape            *change.Shape
	}{"item": {"id integer PRIMARY KEY", "1 2 3", items}, "bag": {"id integer", "1=a", &change.Shape{Columns: items.Columns}}} {
		l.create(name, table.columns+", name varchar(40)", table.shape)
		l.write(l.step(change.StepInsert, "0=a 1=a 2=B 3=a 4=a 5=NULL 6=b 7=a"))
		// The source has other names. Text is compared by code point, integers divide as such, and dividing by zero is outside.
		l.destination.Share = catalog.View{
			From: catalog.ListColumns([]string{"n", "label"}), To: catalog.ListColumns([]string{"id", "name"}), Sends: where("label >= 'a'"), Takes: where("7 / id <> 2"),
		}.Share()
		wantEmpty := func(want string) {
			l.Helper()
			empty, err := l.Empty(l.Context(), l.destination.Table, l.destination.Share)
			l.must(err)
			l.want(name+" has no row in the share", empty, want)
		}
		all := "SELECT id FROM " + name + " ORDER BY id"
		l.destination.Confined = true
		l.write(l.step(change.StepDelete, table.deletes))
		l.wantQuery(l.to, all, "0 2 3 4 5 6 7")
		l.write(change.Step{Kind: change.StepTruncate, Shape: new(change.Shape), Keep: catalog.View{Takes: where("id > 5")}.Share()})
		l.wantQuery(l.to, all, "0 2 3 5 6 7")
		wantEmpty("false")
		l.write(change.Step{Kind: change.StepTruncate, Shape: l.shape})
		l.wantQuery(l.to, all, "0 2 3 5")
		wantEmpty("true")
	}
}
