package e2e

import (
	"fmt"
	"strings"
	"testing"

	"github.com/lib/pq"
)

// samples lists a type's name, then values of it as text.
type samples []string

// column is a type, with values as expressions.
type column struct {
	kind   string
	values []string
}

func (s samples) scalar() column {
	c := column{kind: s[0], values: []string{"NULL::" + s[0]}}
	for _, text := range s[1:] {
		c.values = append(c.values, pq.QuoteLiteral(text)+"::"+c.kind)
	}
	return c
}

func (s samples) array() column {
	all := "ARRAY[" + strings.Join(s.scalar().values, ", ") + "]"
	return column{s[0] + "[]", []string{"NULL", "'{}'", all, "ARRAY[" + all + ", " + all + "]"}}
}

// typeScenario copies, inserts, updates and deletes every value: in a table for
// each type, in one of all their arrays, and in one with no key, whose rows are
// found by their values.
func typeScenario(schema string, types ...samples) scenario {
	s := scenario{schema: schema, changes: make([]string, 3)}
	var scalars, arrays []column
	for _, kind := range types {
		s.addTable(pq.QuoteIdentifier("of "+kind[0]), "PRIMARY KEY", kind.scalar())
		scalars, arrays = append(scalars, kind.scalar()), append(arrays, kind.array())
	}
	s.addTable("arrays", "PRIMARY KEY", arrays...)
	s.addTable("keyless", "", append(scalars, arrays...)...)
	return s
}

func (s *scenario) addTable(table, key string, columns ...column) {
	var names, definitions []string
	rows := 0
	for i, c := range columns {
		names, definitions = append(names, fmt.Sprint("c", i)), append(definitions, fmt.Sprint("c", i, " ", c.kind))
		rows = max(rows, len(c.values))
	}
	s.schema += fmt.Sprintf("CREATE TABLE %s (id int %s, %s);", table, key, strings.Join(definitions, ", "))
	for row := range rows {
		s.rows += fmt.Sprintf("INSERT INTO %s VALUES (%d", table, row)
		for _, c := range columns {
			s.rows += ", " + c.values[row%len(c.values)]
		}
		s.rows += ");"
	}
	all := strings.Join(names, ", ")
	s.changes[0] += fmt.Sprintf("INSERT INTO %s SELECT id + step, %s FROM %[1]s, (VALUES (100), (200)) steps(step);", table, all)
	s.changes[1] += fmt.Sprintf("UPDATE %s t SET (%s) = (SELECT %[2]s FROM %[1]s WHERE id = (t.id + 1) %% %[3]d) WHERE id < 100;", table, all, rows)
	s.changes[2] += fmt.Sprintf("DELETE FROM %s WHERE id >= 200;", table)
}

var (
	floats = []samples{
		{"float4", "NaN", "Infinity", "-Infinity", "-0", "1e-45", "3.4028235e38", "1.0000001"},
		{"float8", "NaN", "Infinity", "-Infinity", "-0", "5e-324", "1.7976931348623157e308", "0.30000000000000004"},
	}
	times = []samples{
		{"date", "2024-02-03", "infinity", "-infinity", "4713-01-01 BC", "0001-12-31 BC", "5874897-12-31"},
		{"time", "00:00", "24:00", "23:59:59.999999"},
		{"timetz", "01:02:03.000004+15:59", "24:00-15:59"},
		{"timestamp", "2024-02-03 04:05:06.789012", "infinity", "-infinity", "0044-03-15 12:00 BC", "294276-12-31 23:59:59"},
		{"timestamptz", "2024-10-27 00:30+00", "2024-10-27 01:30+00", "infinity", "-infinity", "1800-01-01 00:00+00", "0044-03-15 12:00+00 BC"},
		{"interval", "0", "-1 year +2 months -3 days +04:05:06.000007", "-1 day -02:00", "36 hours", "178000000 years"},
	}
	// These have no binary form, or one that holds an OID.
	localTypes = []samples{
		{"regclass", "pg_class", "public.arrays"},
		{"regtype", "integer", "public.mood"},
		{"regproc", "now", "public.answer"},
		{"regprocedure", "abs(integer)", "public.answer()"},
		{"regoper", "||/"},
		{"regoperator", "+(integer,integer)"},
		{"regnamespace", "public", "pg_catalog"},
		{"regrole", "pg_monitor"},
		{"regconfig", "english"},
		{"regdictionary", "english_stem"},
		{"regcollation", `"C"`},
		{"aclitem", "pg_monitor=r*w/pg_monitor", "=r/pg_monitor"},
	}
)

func TestV1Numbers(t *testing.T) {
	digits := strings.Repeat("1234567890", 10)
	typeScenario("", append([]samples{
		{"int2", "0", "-32768", "32767"},
		{"int4", "-2147483648", "2147483647"},
		{"int8", "-9223372036854775808", "9223372036854775807"},
		{"numeric", "NaN", "Infinity", "-Infinity", "0.000", "1.10", digits, "-" + digits + "." + digits, "1e-1000", "1e1000"},
		{"numeric(10,3)", "1.5", "-9999999.999", "NaN"},
		{"money", "0", "-92233720368547758.08", "1234.56"},
	}, floats...)...).run(t)
}

func TestV2TextAndTimes(t *testing.T) {
	typeScenario("", append([]samples{
		{"text", "", " ", "NULL", `\N`, `\.`, "tab\t, line\n, return\r", `"quoted" 'both' \ {a,b} (c)`, "żółć 日本語 🙂"},
		{"varchar(5)", "", "ab  ", "ééééé"},
		{"char(5)", "", "ab"},
		{`"char"`, "", "a", `\`},
		{"name", "", strings.Repeat("n", 63)},
		{"bytea", "", `\x00`, `\x00ff5c4e0a27`},
		{"json", "null", `""`, `{"a": 1,  "a": 2}`, `"\u0000"`, "1.000"},
		{"jsonb", "null", `"null"`, "{}", "[]", `{"a": [1.10, null, {"é": "\n"}]}`},
		{"jsonpath", "$.a[*] ? (@ > 1)", "strict $"},
		{"xml", "", "text <b>and</b> more", `<a b="é">&amp;</a>`},
	}, times...)...).run(t)
}

func TestV2OddArrays(t *testing.T) {
	s := scenario{changes: make([]string, 3)}
	columns := []column{
		samples{"int4[]", "{}", "{NULL}", "[0:2]={1,NULL,3}", "[-5:-4][7:8]={{1,2},{3,NULL}}", "{{{{{{1}}}}}}"}.scalar(),
		samples{"text[]", `{""}`, `{"NULL",NULL}`, `[2:3]={"{a,b}","\"\\"}`}.scalar(),
		samples{"box[]", "{(1,1),(0,0);(3,3),(2,2)}"}.scalar(),
		samples{"int2vector", "", "1 2 3"}.scalar(),
		samples{"oidvector", "1 2 3"}.scalar(),
	}
	s.addTable("keyed", "PRIMARY KEY", columns...)
	s.addTable("keyless", "", columns...)
	s.run(t)
}

func TestV2OtherBuiltInTypes(t *testing.T) {
	typeScenario("",
		samples{"bool", "true", "false"},
		samples{"uuid", "00000000-0000-0000-0000-000000000000", "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"},
		samples{"bit(3)", "000", "101"},
		samples{"varbit", "", "0", "101010101"},
		samples{"inet", "192.0.2.1", "192.0.2.1/24", "2001:db8::1"},
		samples{"cidr", "192.0.2.0/24", "::/0"},
		samples{"macaddr", "08:00:2b:01:02:03"},
		samples{"macaddr8", "08:00:2b:01:02:03:04:05"},
		samples{"point", "(0.1,-0)", "(NaN,Infinity)"},
		samples{"line", "{1,-1,0.1}"},
		samples{"lseg", "[(0,0),(1,1.5)]"},
		samples{"box", "(1,1),(0,0)", "(2,2),(1,1)"},
		samples{"path", "[(0,0),(1,1)]", "((0,0),(1,1),(2,0))"},
		samples{"polygon", "((0,0),(1,1),(2,0))"},
		samples{"circle", "<(1,2),0.3>"},
		samples{"tsvector", "", "a:1A 'two words':2,3"},
		samples{"tsquery", "a & !(b | c:*) <2> d"},
		samples{"oid", "0", "4294967295"},
		samples{"tid", "(4294967295,65535)"},
		samples{"xid", "4294967295"},
		samples{"xid8", "18446744073709551615"},
		samples{"cid", "7"},
		samples{"pg_lsn", "FFFFFFFF/FFFFFFFF"},
		samples{"pg_snapshot", "10:20:10,14"},
		samples{"txid_snapshot", "10:20:"},
		samples{"refcursor", "a cursor"},
	).run(t)
}

func TestV2Ranges(t *testing.T) {
	typeScenario("",
		samples{"int4range", "empty", "(,)", "[1,5]"},
		samples{"int8range", "[1,)"},
		samples{"numrange", "(1.0,1.500]", "[-Infinity,Infinity]"},
		samples{"daterange", "[-infinity,2024-02-03)"},
		samples{"tsrange", "[2024-02-03 04:05,infinity]"},
		samples{"tstzrange", "(,2024-02-03 04:05+06]"},
		samples{"int4multirange", "{}", "{[1,3),[7,)}"},
		samples{"int8multirange", "{(,)}"},
		samples{"nummultirange", "{(1.0,2.00],[3,4)}"},
		samples{"datemultirange", "{[2024-02-03,2024-03-02)}"},
		samples{"tsmultirange", "{(,2024-02-03 04:05]}"},
		samples{"tstzmultirange", "{[2024-02-03 04:05+06,)}"},
	).run(t)
}
