package filter_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/replicator/change"
	"cdr.example/cdr/replicator/filter"
)

var indexedShape = &change.Shape{Columns: []change.Column{{Name: "c", Type: "bpchar"}, {Name: "f", Type: "float4"}, {Name: "i", Type: "int4"}, {Name: "t", Type: "text"}}}

func textRow(values ...string) (row change.Row) {
	for _, value := range values {
		if value == "NULL" {
			row = row.AppendNull()
		} else {
			row = row.Append([]byte(value))
		}
	}
	return row
}

func TestIndexOffersEveryConditionThatHolds(t *testing.T) {
	parts := rapid.SampledFrom(strings.Split(`i = 1;2 = i;i = '2';i = 1.0;i = 1.5;i = NULL;i IN (1, 3);i IN (1, 2.0);i IN (NULL, 2);i > 1;i = f;i = 1 + 1;i <> 1;i = 'x';NOT i = 1;(i = 1 OR t = 'a');`+
		`t = 'a';t = 'a ';t IN ('a', 'b');c = 'a';c = text 'a';c IN ('a ', 'b');f = 0.1;f = '0.1';f IN (0.1, 1);f = 1;gone = 1;FALSE`, ";"))
	rapid.Check(t, func(t *rapid.T) {
		var conditions []catalog.Condition
		for _, conjuncts := range rapid.SliceOf(rapid.SliceOfN(parts, 0, 2)).Draw(t, "conditions") {
			conditions = append(conditions, catalog.Condition{Text: strings.Join(conjuncts, " AND ")})
		}
		draw := func(values ...string) string { return rapid.SampledFrom(append(values, "NULL")).Draw(t, "value") }
		row := textRow(draw("a ", "b "), draw("0.1", "1", "2"), draw("1", "2", "3"), draw("a", "a ", "b"))
		offered, sure := filter.NewIndex(conditions, indexedShape).Find(nil, row)
		for place, condition := range conditions {
			bound, err := filter.BindView(catalog.View{Takes: catalog.Condition{Text: condition.Text, Columns: "i"}}, indexedShape)
			if err != nil {
				continue
			}
			if holds, _ := bound.Inside(row); !sure || holds && !slices.Contains(offered, place) {
				t.Fatalf("%s holds, and is not among %v", condition.Text, offered)
			}
		}
	})
}

func TestIndexRulesOutOtherValues(t *testing.T) {
	slice, err := filter.ParseSlice("i > 0 AND t = :Name")
	if err != nil {
		t.Fatal(err)
	}
	var conditions []catalog.Condition
	for i := range 200 {
		name, _ := catalog.TextLiteral(fmt.Sprint(i, "' OR ''='"))
		condition, _ := slice.Fill([]catalog.Value{{Name: "name", Literal: name}})
		conditions = append(conditions, condition)
	}
	index := filter.NewIndex(conditions, indexedShape)
	if offered, sure := index.Find(nil, textRow("a", "1", "1", "7' OR ''='"), textRow("a", "1", "1", "3' OR ''='")); !sure || !slices.Equal(offered, []int{3, 7}) {
		t.Errorf("got %v, want the conditions of the two rows", offered)
	}
	if _, sure := index.Find(nil, textRow("a")); sure {
		t.Error("a row that lacks the column should rule out nothing")
	}
}
