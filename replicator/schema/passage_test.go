package schema

import (
	"math/rand/v2"
	"slices"
	"testing"
)

// migrate returns a table after one random change that rewrites nothing.
func migrate(r *rand.Rand, t Table) Table {
	t.Columns = slices.Clone(t.Columns)
	name, at := string(rune('a'+r.IntN(7))), r.IntN(len(t.Columns))
	switch kind := r.IntN(3); {
	case kind == 0 && len(t.Columns) > 1:
		t.Columns = slices.Delete(t.Columns, at, at+1)
	case t.Columns.Named(name) != nil:
	case kind == 1:
		t.Columns[at].Name = name
		t.Columns[at].Version++
	default:
		t.Numbers++
		t.Columns = append(t.Columns, Column{Number: t.Numbers, Name: name})
	}
	return t
}

// The model knows the number of each column of each row. Map knows only the first and last definitions.
func TestRowsAreMappedRightlyOrNotAtAll(t *testing.T) {
	r, mapped, rows := rand.New(rand.NewPCG(1, 2)), 0, 0
	for range 50_000 {
		history := []Table{{Numbers: 3, Columns: Columns{{Number: 1, Name: "a"}, {Number: 2, Name: "b"}, {Number: 3, Name: "c"}}, Parts: []Part{{Ref: 1, File: 1}}}}
		for range 1 + r.IntN(7) {
			history = append(history, migrate(r, history[len(history)-1]))
		}
		first, last := &history[0], &history[len(history)-1]
		passage := (*Passage)(nil).Extend(first, last, 0, 0)
		for _, written := range history {
			var names []string
			for _, c := range written.Columns {
				names = append(names, c.Name)
			}
			places := passage.Map(last, names, &Part{Shuffled: r.IntN(4) == 0})
			if rows++; places == nil {
				continue
			}
			mapped++
			for i, c := range last.Columns {
				if want := slices.IndexFunc(written.Columns, func(w Column) bool { return w.Number == c.Number }); places[i] != want {
					t.Fatalf("column %s of a row with %v is at %d, not %d, in %v", c.Name, names, want, places[i], history)
				}
			}
		}
	}
	if mapped < rows/2 {
		t.Errorf("only %d of %d rows were mapped", mapped, rows)
	}
}
