package enginetest

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"cdr.example/cdr/replicator/change"
	"cdr.example/cdr/replicator/engine"
)

func logTellsWhose(p *pair) {
	p.to = p.from
	p.publish()
	l := newLane(p)
	l.destination, l.shape = engine.Destination{Table: p.item(p.from)}, items
	p.exec(p.from, "INSERT INTO item VALUES (1, 'own')")
	l.write(l.step(change.StepInsert, "2=applied"), l.step(change.StepUpsert, "1=applied"))
	p.must(p.source.Mark(p.Context(), []byte("between")))
	p.exec(p.from, "INSERT INTO item VALUES (3, 'own')")
	l.wantRefused("a key that exists", engine.Data, l.step(change.StepInsert, "4=never 3=never"))
	l.write(l.step(change.StepDelete, "3"))
	p.must(p.from.Withhold("INSERT INTO item VALUES (5, 'withheld')"))
	p.exec(p.from, "INSERT INTO item VALUES (6, 'own')")

	read := p.readTo("end", p.start)
	var got []string
	for i, c := range read.changes {
		// An engine may leave out what is withheld.
		if key := p.spell(read.shape, read.shape.Identity(c.Row()))[0]; key != "5" || read.authors[i] != "withheld" {
			got = append(got, read.authors[i]+":"+key)
		}
	}
	p.want("authors", got, "app:1 lane1:2 lane1:1 app:3 lane2:3 app:6")
	p.want("markers", read.notes, "start between end")
}

func logHasWholeRows(p *pair) {
	p.exec(p.from, "CREATE TABLE other (id integer PRIMARY KEY)", "INSERT INTO item VALUES (1, 'one'), (2, NULL)")
	p.publishAs(engine.Publication{Table: p.item(p.from), Whole: true})
	p.exec(p.from, "UPDATE item SET name = 'two' WHERE id = 2", "INSERT INTO other VALUES (1)", "UPDATE item SET id = 3 WHERE id = 1", "DELETE FROM item WHERE id = 2")
	read := p.readTo("end", p.start)
	var got []string
	for i, c := range read.changes {
		got = append(got, strings.Join(p.spell(read.shape, read.befores[i], c.Old, c.New), "|"))
	}
	p.want("before, old and new", got, "2=NULL||2=two 1=one|1|3=one 2=two|2|")

	named := []engine.Named{{Published: p.published, Name: p.item(p.from)}}
	reasons, _, err := p.source.Verify(p.Context(), named)
	p.must(err)
	p.want("why changes are missed", reasons, "")
	p.exec(p.from, "DROP TABLE item")
	reasons, _, err = p.source.Verify(p.Context(), named)
	p.must(err)
	p.want("why changes are missed", reasons, engine.Dropped)
}

// randomChangesArrive applies each round's changes folded, and the next's one by one.
func randomChangesArrive(p *pair) {
	random, l := rand.New(rand.NewPCG(1, 2)), newLane(p)
	for _, site := range []Site{p.from, p.to} {
		p.exec(site, "CREATE TABLE bag (id integer, name varchar(40))")
	}
	from := p.start
	for _, table := range []string{"item", "bag"} {
		p.publishAs(engine.Publication{Table: p.from.table(table)})
		for round := range 4 {
			p.must(p.begin(p.from, randomStatements(random, table)...).Commit())
			read := p.readTo(fmt.Sprint(table, round), from)
			fold, steps := change.NewFold(read.shape, change.Traits{}), []change.Step(nil)
			for _, c := range read.changes {
				fold.Add(c)
				steps = change.Unfolded(steps, read.shape, change.Traits{OwnColumns: round == 3}, c)
			}
			if from, l.destination = read.end, (engine.Destination{Table: p.to.table(table)}); round%2 == 0 {
				steps = fold.Steps()
			}
			l.write(steps...)
			query := "SELECT id, name FROM " + table
			p.want(table, slices.Sorted(slices.Values(p.query(p.to, query))), strings.Join(slices.Sorted(slices.Values(p.query(p.from, query))), " "))
		}
	}
}

func randomStatements(random *rand.Rand, table string) (statements []string) {
	names := []string{"NULL", "''", "'a'", "'A'", "'a '", "'it''s'", "'größe 😀'"}
	for range 40 {
		id, other, name := random.IntN(12), random.IntN(12), names[random.IntN(len(names))]
		makeRoom := fmt.Sprintf("DELETE FROM %s WHERE id = %d", table, other)
		switch random.IntN(5) {
		case 0:
			statements = append(statements, makeRoom)
		case 1:
			statements = append(statements, fmt.Sprintf("UPDATE %s SET name = %s WHERE id BETWEEN %d AND %[3]d + 2", table, name, id))
		case 2:
			statements = append(statements, makeRoom, fmt.Sprintf("UPDATE %s SET id = %d WHERE id = %d", table, other, id))
		default:
			if table == "item" {
				statements = append(statements, makeRoom)
			}
			statements = append(statements, fmt.Sprintf("INSERT INTO %s VALUES (%d, %s)", table, other, name))
		}
	}
	return statements
}
