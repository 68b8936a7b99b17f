package enginetest

import (
	"errors"

	"cdr.example/cdr/replicator/change"
	"cdr.example/cdr/replicator/engine"
	"cdr.example/cdr/replicator/schema"
	"cdr.example/cdr/replicator/typemap"
)

func alterationsAreMet(l *lane) {
	l.create("item", "id integer PRIMARY KEY, name varchar(40)", items)
	l.write(l.step(change.StepInsert, "1=a"))
	id := schema.Column{Number: 1, Name: "id", Declared: "integer", Type: integer.Type, Modifier: integer.Modifier, NotNull: true}
	name := schema.Column{Number: 2, Name: "name", Declared: "character varying(40)", Type: varchar.Type, Modifier: varchar.Modifier}
	label, note := name, name
	label.Name, note.Name, note.Number, note.Fill = "label", "note", 3, &schema.Value{Text: "it's"}
	alter := engine.Alter{Table: l.destination.Table, Alteration: &schema.Alteration{Before: schema.Columns{id, name}, After: schema.Columns{id, label, note}, Key: []string{"id"}}}
	l.want("what is left to do", len(l.alter(1, alter).Undone), "2")
	l.wantRows(l.to, "1=a")
	// The second time is that after a crash.
	for alter.Follow = true; l.count < 4; {
		l.want("the outcome", l.alter(2, alter), "{[] 0 0}")
	}
	l.shape = &change.Shape{KeyLen: 1, Columns: []change.Column{named("id", integer), named("label", varchar), named("note", varchar)}}
	l.write(l.step(change.StepInsert, "2=b=NULL"))
	l.wantQuery(l.to, "SELECT id, label, note FROM item ORDER BY id", "1=a=it's 2=b=NULL")

	// A table that is made narrower behind the lane's back must not round what it is given.
	l.create("priced", "id integer PRIMARY KEY, price numeric(8,2)", &change.Shape{KeyLen: 1, Columns: []change.Column{named("id", integer), named("price", typemap.Decimal(8, 2))}})
	l.write(l.step(change.StepInsert, "1=1.25"))
	l.exec(l.to, "CREATE TABLE unrelated (id integer)")
	l.write(l.step(change.StepInsert, "2=1.25"))
	l.exec(l.to, "DROP TABLE priced", "CREATE TABLE priced (id integer PRIMARY KEY, price numeric(8,1))")
	if _, err := l.try(l.step(change.StepInsert, "1=1.25")); !errors.Is(err, engine.ErrAltered) {
		l.Errorf("writing an altered table gives %v", err)
	}
	l.wantRefused("a number with more digits", engine.Structural, l.step(change.StepInsert, "1=1.25"))
}

// alter asks for an alteration as an applier does, with its own transaction open.
func (l *lane) alter(frame uint64, alter engine.Alter) engine.Altered {
	l.Helper()
	l.count++
	l.must(l.Advance(l.Context(), engine.Progress{Count: l.count}))
	outcome, err := l.Alter(l.Context(), frame, alter)
	l.must(errors.Join(err, l.Commit(l.Context())()))
	return outcome
}
