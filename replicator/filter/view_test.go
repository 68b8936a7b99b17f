package filter_test

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/replicator/change"
	"cdr.example/cdr/replicator/filter"
)

func intShape(key []string, names ...string) *change.Shape {
	var columns []change.Column
	for _, name := range names {
		columns = append(columns, change.Column{Name: name, Type: "int4", Modifier: -1})
	}
	shape, _ := change.NewShape(columns, key, change.Text)
	return shape
}

func intRow(values ...int) (row change.Row) {
	for _, v := range values {
		row = row.Append([]byte(strconv.Itoa(v)))
	}
	return row
}

func condition(t *testing.T, text string) catalog.Condition {
	t.Helper()
	c, err := filter.ConditionOf(text)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func bindView(t *testing.T, view catalog.View, shape *change.Shape) *filter.Bound {
	t.Helper()
	b, err := filter.BindView(view, shape)
	if err != nil {
		t.Fatal(err)
	}
	return b
}

// The source has (a, b | c, d, e). The receiver has its first four as (z, y | x, w), so that both parts change their order.
func TestAReceiverThatAppliesWhatAViewSendsHoldsTheRowsInsideIt(t *testing.T) {
	shape := intShape([]string{"a", "b"}, "a", "b", "c", "d", "e")
	for _, test := range []struct {
		sends, takes string
		inside       func(r [5]int) bool
	}{
		{"", "", func([5]int) bool { return true }},
		{"a < 2", "y > 0", func(r [5]int) bool { return r[0] < 2 && r[1] > 0 }},
		{"e = 1", "x <> w", func(r [5]int) bool { return r[4] == 1 && r[2] != r[3] }},
	} {
		view := catalog.View{
			From: catalog.ListColumns([]string{"a", "b", "c", "d"}), To: catalog.ListColumns([]string{"z", "y", "x", "w"}),
			Sends: condition(t, test.sends), Takes: condition(t, test.takes),
		}
		b, random := bindView(t, view, shape), rand.New(rand.NewPCG(1, 2))
		source, receiver := map[[2]int][5]int{}, map[string]string{}
		for step := range 5000 {
			c, before := randomChange(random, source)
			if b.ByKey && step%2 == 0 {
				before = nil
			}
			seen, err := b.Narrow(c, before)
			if err != nil {
				t.Fatal(err)
			}
			seen = b.Project(seen)
			if _, held := receiver[string(seen.Old)]; len(seen.Old) > 0 && !held {
				t.Fatalf("%v, step %d: the key of a row outside the view was sent", test, step)
			}
			if delete(receiver, string(seen.Old)); len(seen.New) > 0 {
				receiver[string(b.Shape.Identity(seen.New))] = string(seen.New)
			}
			want := map[string]string{}
			for _, r := range source {
				if test.inside(r) {
					want[string(intRow(r[1], r[0]))] = string(intRow(r[1], r[0], r[3], r[2]))
				}
			}
			if !maps.Equal(receiver, want) {
				t.Fatalf("%v, step %d: got %q, want %q", test, step, receiver, want)
			}
		}
		if got := filter.SourceKey(view, []string{"b", "a"}, intRow(7, 8)); !slices.Equal(got, intRow(8, 7)) {
			t.Errorf("the source's key is %q", got)
		}
	}
}

// randomChange inserts, deletes or updates a row, perhaps to another key.
func randomChange(random *rand.Rand, table map[[2]int][5]int) (c change.Change, before change.Row) {
	next := [5]int{random.IntN(3), random.IntN(3), random.IntN(2), random.IntN(2), random.IntN(2)}
	key := [2]int{random.IntN(3), random.IntN(3)}
	old, exists := table[key]
	if _, taken := table[[2]int(next[:2])]; taken || !exists {
		copy(next[:], key[:])
	}
	if delete(table, key); exists && random.IntN(4) == 0 {
		return change.Change{Op: change.Delete, Old: intRow(key[:]...)}, intRow(old[:]...)
	}
	table[[2]int(next[:2])], c = next, change.Change{Op: change.Insert, New: intRow(next[:]...)}
	if !exists {
		return c, nil
	}
	if c.Op = change.Update; [2]int(next[:2]) != key {
		c.Old = intRow(key[:]...)
	}
	return c, intRow(old[:]...)
}

func TestAShareShowsTheReceiversRowsAsItsViewShowsTheSources(t *testing.T) {
	view := catalog.View{From: catalog.ListColumns([]string{"id", "region"}), To: catalog.ListColumns([]string{"no", "area"}), Sends: condition(t, "region = 1")}
	sent := bindView(t, view, intShape([]string{"id"}, "id", "region", "secret"))
	held := bindView(t, view.Share(), intShape([]string{"no"}, "no", "area", "region"))
	if !sent.Shape.Equal(held.Shape) {
		t.Fatalf("shapes %v and %v", sent.Shape, held.Shape)
	}
	for region := range 3 {
		if a, b := fmt.Sprint(sent.Row(intRow(5, region, 9))), fmt.Sprint(held.Row(intRow(5, region, 1))); a != b {
			t.Errorf("region %d: %s is sent, and %s held", region, a, b)
		}
	}
}
