package change

import (
	"fmt"
	"maps"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

// table is a naive table of rows with a key and two values, or with no key.
type table struct {
	shape *Shape
	rows  []Row
}

func shapeWithKey(n int) *Shape {
	return &Shape{Columns: []Column{{Name: "k"}, {Name: "a"}, {Name: "b"}}, KeyLen: n}
}

func row(values ...string) (r Row) {
	for _, v := range values {
		switch v {
		case "null":
			r = r.AppendNull()
		case "unchanged":
			r = r.AppendUnchanged()
		default:
			r = r.Append([]byte(v))
		}
	}
	return r
}

func (tb *table) find(identity Row) int {
	return slices.IndexFunc(tb.rows, func(r Row) bool { return slices.Equal(tb.shape.Identity(r), identity) })
}

// run carries out a step as its kind promises, and fails if the step breaks a promise of its own.
func (tb *table) run(t *rapid.T, step Step) {
	if step.Kind == StepTruncate {
		tb.rows = nil
	}
	seen := map[string]bool{}
	for i, r := range step.Rows {
		identity := tb.shape.Identity(r)
		if tb.shape.KeyLen > 0 && seen[string(identity)] {
			t.Fatalf("a key occurs twice in one step: %q", identity)
		}
		if seen[string(identity)] = true; step.Kind == StepMove {
			identity = step.From[i]
		}
		switch at := tb.find(identity); {
		case step.Kind == StepDelete && at >= 0:
			tb.rows = slices.Delete(tb.rows, at, at+1)
		case step.Kind == StepDelete:
		case step.Kind == StepInsert && at >= 0 && tb.shape.KeyLen > 0:
			t.Fatalf("insert of an existing key: %q", r)
		case r.Partial() && step.Kind != StepPatch && step.Kind != StepMove:
			t.Fatalf("a partial row in a step of kind %d", step.Kind)
		case step.Kind == StepInsert || step.Kind == StepUpsert && at < 0:
			tb.rows = append(tb.rows, r)
		case at < 0:
			t.Fatalf("a patch or move of a missing row: %q", r)
		default:
			tb.rows[at] = r.Over(tb.rows[at])
		}
	}
}

// mutate changes the table at random, and returns the change as a log would give it.
func (tb *table) mutate(t *rapid.T) Change {
	value := rapid.SampledFrom([]string{"", "x", "y", "null"})
	key := rapid.SampledFrom([]string{"1", "2", "3", "4", "5"}).Draw(t, "key")
	values := []string{key, value.Draw(t, "a"), value.Draw(t, "b")}
	keyed := tb.shape.KeyLen > 0
	taken := -1
	if keyed {
		taken = tb.find(row(key))
	}
	op := rapid.IntRange(0, 30).Draw(t, "op")
	switch {
	case op == 30:
		tb.rows = nil
		return Change{Op: Truncate}
	case len(tb.rows) == 0 || op < 10 && taken < 0:
		tb.rows = append(tb.rows, row(values...))
		return Change{Op: Insert, New: row(values...)}
	}
	at := taken
	if at < 0 {
		at = rapid.IntRange(0, len(tb.rows)-1).Draw(t, "row")
	}
	c := Change{Op: Update, Old: tb.shape.Identity(tb.rows[at])}
	if op < 16 {
		tb.rows = slices.Delete(tb.rows, at, at+1)
		return Change{Op: Delete, Old: c.Old}
	}
	for i := 1; i < len(values) && keyed; i++ {
		if rapid.Bool().Draw(t, "left out") {
			values[i] = "unchanged"
		}
	}
	if c.New = row(values...); taken >= 0 {
		c.Old = nil
	}
	tb.rows[at] = c.New.Over(tb.rows[at])
	return c
}

func (tb *table) counts() map[string]int {
	counts := map[string]int{}
	for _, r := range tb.rows {
		counts[fmt.Sprintf("%q", r)]++
	}
	return counts
}

func TestStepsLeadToTheSourcesRows(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		shape := shapeWithKey(rapid.IntRange(0, 1).Draw(t, "key length"))
		traits := Traits{OwnColumns: rapid.Bool().Draw(t, "own columns")}
		source, folded, unfolded := &table{shape: shape}, &table{shape: shape}, &table{shape: shape}
		fold := NewFold(shape, traits)
		for range rapid.IntRange(1, 5).Draw(t, "batches") {
			for range rapid.IntRange(0, 40).Draw(t, "changes") {
				c := source.mutate(t)
				fold.Add(c)
				for _, step := range Unfolded(nil, shape, traits, c) {
					unfolded.run(t, step)
				}
			}
			for _, step := range fold.Steps() {
				folded.run(t, step)
			}
			if want := source.counts(); !maps.Equal(folded.counts(), want) || !maps.Equal(unfolded.counts(), want) {
				t.Fatalf("source %v, folded %v, unfolded %v", want, folded.counts(), unfolded.counts())
			}
		}
	})
}

func TestManyChangesFoldToOneRowAKey(t *testing.T) {
	fold := NewFold(shapeWithKey(1), Traits{})
	for i := range 3000 {
		fold.Add(Change{Op: Update, New: row(fmt.Sprintf("%04d", 999-i%1000), fmt.Sprint(i), "b")})
	}
	steps := fold.Steps()
	if len(steps) != 1 || steps[0].Kind != StepUpsert || len(steps[0].Rows) != 1000 {
		t.Fatalf("got %d steps, the first with %d rows", len(steps), len(steps[0].Rows))
	}
	if first := steps[0].Rows[0]; !slices.Equal(first, row("0000", "2999", "b")) {
		t.Errorf("the first row is %q: want the lowest key, with its last values", first)
	}
}

func TestFoldOrdersNumbersInTextByTheirValue(t *testing.T) {
	fold := NewFold(&Shape{Columns: []Column{{Name: "id"}}, KeyLen: 1, Format: Portable}, Traits{})
	for _, key := range []string{"100", "9", "20000000001", "10", "20000000000"} {
		fold.Add(Change{Op: Update, New: Row(nil).Append([]byte(key))})
	}
	var got string
	for _, row := range fold.Steps()[0].Rows {
		got += " " + string(row.Field(0).Value())
	}
	if got != " 9 10 100 20000000000 20000000001" {
		t.Errorf("the order is%s", got)
	}
}
