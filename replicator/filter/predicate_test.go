package filter_test

import (
	"encoding/binary"
	"reflect"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/cli/sandbox/sandboxtest"
	"cdr.example/cdr/replicator/change"
	"cdr.example/cdr/replicator/filter"
)

// orders returns one row of a typical table.
func orders(format change.Format) table {
	shape := &change.Shape{KeyLen: 1, Format: format}
	var row change.Row
	for _, c := range []struct{ name, typ, text, binary string }{
		{"id", "int8", "7", string(binary.BigEndian.AppendUint64(nil, 7))},
		{"doc", "jsonb", "{}", "\x01{}"},
		{"key", "text", "emea", "emea"},
		{"mood", "mood", "glad", "glad"},
		{"paid", "bool", "t", "\x01"},
		{"placed", "timestamptz", "2000-01-01 00:00:01+00", string(binary.BigEndian.AppendUint64(nil, 1e6))},
		{"total", "numeric", "19.50", "\x00\x02\x00\x00\x00\x00\x00\x02\x00\x13\x13\x88"},
		{"weight", "float8", "2", "\x40\x00\x00\x00\x00\x00\x00\x00"},
	} {
		shape.Columns = append(shape.Columns, change.Column{Name: c.name, Type: c.typ})
		row = row.Append([]byte([]string{c.text, c.binary}[format]))
	}
	shape.Columns[3].Modifier = change.Enum
	return table{shape, []change.Row{row}}
}

func TestRefusals(t *testing.T) {
	for _, c := range []struct {
		text string
		code catalog.Code
		says string
	}{
		{``, 39, "ends too early"},
		{`id =`, 39, "ends too early"},
		{`id = = 1`, 39, "near ="},
		{`id = 1 2 + 3`, 39, "near 2"},
		{`id = 1)`, 39, "near )"},
		{`id = 1; drop table x`, 39, "near ;"},
		{`id IN ()`, 39, "syntax error"},
		{`key = 'open`, 39, "not closed"},
		{`id = 1 /* open`, 39, "not closed"},
		{"key = '\x00'", 39, "NUL"},
		{`"Key" = 'a'`, 3, `no column "Key"`},
		{`key = "emea"`, 3, "single quotes"},
		{`id IN (SELECT 1)`, 40, "its own row"},
		{`id = 1 ORDER BY id`, 40, "ORDER"},
		{`placed > now()`, 40, "function now"},
		{`placed > current_date`, 40, "same answer"},
		{`placed > 'today'`, 40, "write it as"},
		{`placed > '2023-02-29'`, 40, "not a valid"},
		{`placed > placed - interval '1 day'`, 40, "interval"},
		{`id::text = '1'`, 40, "::"},
		{`key = E'\n'`, 40, "plain string"},
		{`key ILIKE 'a'`, 40, "lower()"},
		{`key LIKE 'a\'`, 40, "escape character"},
		{`key LIKE 'a' ESCAPE 'ab'`, 40, "one character"},
		{`key = 1`, 40, `"key" (text) cannot be compared with 1 (int4)`},
		{`key || id = 'a'`, 40, "needs text"},
		{`id`, 40, "needs a condition"},
		{`id ^ 2 = 4`, 40, "^"},
		{`id > 1 / 0`, 40, "divides by zero"},
		{`(id, key) = (1, 'a')`, 40, "one by one"},
		{`doc = '{}'`, 40, "only in IS NULL"},
		{`mood > 'sad'`, 40, "enum"},
		{`'a' < 'B'`, 40, "text column"},
		{`key = lower('É')`, 40, "text column"},
		{`abs(id, 1) = 1`, 40, "2 arguments"},
		{`extract(epoch FROM placed) > 1`, 40, "year"},
		{strings.Repeat("(", 1e4) + "paid" + strings.Repeat(")", 1e4), 40, "nested"},
		{strings.Repeat("NOT ", 1e4) + "paid", 40, "nested"},
		{strings.Repeat("id + ", 100) + "1 > 0", 40, "nested"},
	} {
		_, err := bind(c.text, orders(change.Text).shape)
		if err == nil || catalog.CodeOf(err) != c.code || !strings.Contains(err.Error(), c.says) {
			t.Errorf("%.60s: got %v (%d), want code %d and %q", c.text, err, catalog.CodeOf(err), c.code, c.says)
		}
	}
}

func TestParseSelect(t *testing.T) {
	for text, want := range map[string]filter.Select{
		`select * from stock`:                                  {Table: "stock"},
		"\uFEFFSELECT *\r\nFROM Informix.Stock; -- all\r\n":    {Schema: "informix", Table: "stock"},
		`select Key, "A ""b""" from "Joe".order where KEY>-1`:  {[]string{"key", `A "b"`}, "Joe", "order", `("key" > (-1))`},
		`select s.a from stock AS s where s.b not like 'x''\'`: {[]string{"a"}, "", "stock", `(NOT ("b" LIKE 'x''\'))`},
		`select stock.* from stock where a or b and c or d`:    {nil, "", "stock", `("a" OR ("b" AND "c") OR "d")`},
	} {
		if got, err := filter.ParseSelect(text); err != nil || !reflect.DeepEqual(got, want) {
			t.Errorf("%s: got %+v, %v; want %+v", text, got, err, want)
		}
	}
	for code, texts := range map[catalog.Code][]string{
		39: {``, `stock`, `select *`, `select * from`, `select from t`, `select a, from t`, `select * from t where`, `select * from t were a = 1`, `delete from t`},
		40: {`select distinct a from t`, `select a as b from t`, `select a b from t`, `select a + 1 from t`, `select 1 from t`, `select count(*) from t`,
			`select *, a from t`, `select a, a from t`, `select * from t, u`, `select * from t join u using (a)`, `select * from t x left join u on true`,
			`select * from (select 1) t`, `select * from t group by a`, `select * from t where a order by a`, `select * from t limit 1`,
			`select * from t union select * from u`, `select * from t where u.a = 1`, `with u as (select 1) select * from u`},
	} {
		for _, text := range texts {
			if _, err := filter.ParseSelect(text); err == nil || catalog.CodeOf(err) != code {
				t.Errorf("%s: got %v (%d), want code %d", text, err, catalog.CodeOf(err), code)
			}
		}
	}
}

func TestColumns(t *testing.T) {
	p, err := filter.Parse(`B = 'c' OR extract(year FROM "A") IN (b, 1)`)
	sandboxtest.Must(t, err)
	if got := strings.Join(p.Columns(), " "); got != "A b" {
		t.Errorf("got %s", got)
	}
}

func TestOnlyTrueIsInside(t *testing.T) {
	orders := orders(change.Text)
	row := orders.rows[0].Without([]int{2})
	for _, c := range []struct {
		text   string
		inside bool
		code   catalog.Code
	}{
		{`id = 7`, true, 0},
		{`id = NULL`, false, 0},
		{`id / (id - 7) > 0 OR paid`, false, catalog.CodeData},
		{`key = 'emea'`, false, catalog.CodeData},
		{strings.Repeat("id = 1 OR ", 5000) + "id = 7", true, 0},
		{strings.Repeat("(", 60) + "paid" + strings.Repeat(" BETWEEN true AND true)", 60), true, 0},
	} {
		test, err := bind(c.text, orders.shape)
		sandboxtest.Must(t, err)
		if inside, err := test(row); inside != c.inside || (err != nil) != (c.code != 0) || err != nil && catalog.CodeOf(err) != c.code {
			t.Errorf("%.60s: got %v, %v", c.text, inside, err)
		}
	}
}

// TestAnyTextGetsACode joins tokens at random. What parses must spell as text that parses the same.
func TestAnyTextGetsACode(t *testing.T) {
	words := strings.Fields(`id key total mood placed doc 1 'a' NULL true ( ( ) ) , + - * || = < NOT AND IS IN LIKE ESCAPE BETWEEN DISTINCT FROM FOR
		CASE WHEN THEN ELSE END abs( substring( extract( nullif( greatest( year date :: . ; select where t`)
	orders := orders(change.Text)
	rapid.Check(t, func(t *rapid.T) {
		for _, picked := range rapid.SliceOfN(rapid.SliceOfN(rapid.SampledFrom(words), 1, 7), 100, 100).Draw(t, "texts") {
			s, err := filter.ParseSelect("select * from t where " + strings.Join(picked, " "))
			if err == nil {
				if again, err := filter.Parse(s.Where); err != nil || again.Spell(filter.Quote) != s.Where {
					t.Fatalf("%v: %s does not parse as itself: %v", picked, s.Where, err)
				}
				_, err = bind(s.Where, orders.shape)
			}
			if code := catalog.CodeOf(err); err != nil && code != 3 && code != 39 && code != 40 {
				t.Fatalf("%v: %v (%d)", picked, err, code)
			}
		}
	})
}

func TestWhatIsRefusedIsNotEvaluated(t *testing.T) {
	for _, text := range []string{"greatest(id, key)", "end()"} {
		if _, err := bind(text, orders(change.Text).shape); catalog.CodeOf(err) != catalog.CodeUnsupportedSQL {
			t.Errorf("%s: got %v", text, err)
		}
	}
}

// typical lists conditions that are true of the row of orders.
var typical = []string{
	`id > 5`, `id % 4 = 3 AND paid`, `key = 'emea'`, `key IN ('apac', 'emea', 'amer') AND mood = 'glad'`, `upper(key) || 'x' LIKE '%ME_x'`,
	`total BETWEEN 10 AND 99.99`, `total * 2 > id`, `weight < 2.5`, `placed >= '2000-01-01' AND doc IS NOT NULL`,
}

func TestTypicalConditionsDoNotAllocate(t *testing.T) {
	for _, orders := range []table{orders(change.Text), orders(change.PostgresBinary)} {
		for _, text := range typical {
			test, err := bind(text, orders.shape)
			sandboxtest.Must(t, err)
			inside := false
			if n := testing.AllocsPerRun(10, func() { inside, err = test(orders.rows[0]) }); n > 0 || !inside {
				t.Errorf("%s in format %d: %v, %v, with %v allocations", text, orders.shape.Format, inside, err, n)
			}
		}
	}
}

func BenchmarkTest(b *testing.B) {
	orders := orders(change.PostgresBinary)
	for _, text := range typical {
		test, err := bind(text, orders.shape)
		sandboxtest.Must(b, err)
		b.Run(text, func(b *testing.B) {
			for b.Loop() {
				_, err = test(orders.rows[0])
			}
			sandboxtest.Must(b, err)
		})
	}
}
