package mysql_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/cli/sandbox/sandboxtest"
	"cdr.example/cdr/replicator/change"
	"cdr.example/cdr/replicator/engine"
	"cdr.example/cdr/replicator/typemap"
)

// sample is a type with values in SQL, each followed by its spelling in a row. A stray's has an exclamation mark before it.
type sample struct {
	declared string
	values   []string
}

var samples = []sample{
	{"tinyint(1)", []string{"0", "f", "1", "t", "7", "!7", "-1", "!-1"}},
	{"tinyint", []string{"-128", "-128", "127", "127"}},
	{"tinyint unsigned", []string{"255", "255"}},
	{"smallint unsigned", []string{"65535", "65535"}},
	{"mediumint", []string{"-8388608", "-8388608"}},
	{"year", []string{"0", "0", "1901", "1901", "2155", "2155"}},
	{"int(6) unsigned zerofill", []string{"4294967295", "4294967295", "12", "12"}},
	{"bigint", []string{"-9223372036854775808", "-9223372036854775808"}},
	{"bigint unsigned", []string{"18446744073709551615", "18446744073709551615"}},
	{"decimal(65,30)", []string{"-1e-30", "-0.000000000000000000000000000001", "12345678901234567890123456789012345.5", "12345678901234567890123456789012345.500000000000000000000000000000"}},
	{"decimal(9,0)", []string{"0", "0", "-999999999", "-999999999"}},
	{"decimal(4,4)", []string{"-0.25", "-0.2500", "0", "0.0000"}},
	{"decimal(6,2) zerofill", []string{"1.5", "1.50"}},
	{"float", []string{"0.1", "0.1", "16777215", "1.6777215e+07", "3.4028234e38", "3.4028235e+38", "1e-45", "1e-45"}},
	{"float(7,3)", []string{"1.1", "1.1", "-1234.567", "-1234.567"}},
	{"double", []string{"0.1e0 + 0.2e0", "0.30000000000000004", "-1.7976931348623157e308", "-1.7976931348623157e+308"}},
	{"double(10,2)", []string{"-1.15", "-1.15", "4.35", "4.35"}},
	{"bit(1)", []string{"1", "t", "0", "f"}},
	{"bit(10)", []string{"b'1000000001'", "513"}},
	{"bit(64)", []string{"18446744073709551615", "18446744073709551615"}},
	{"date", []string{"'0000-00-00'", "!0000-00-00", "'2024-02-30'", "!2024-02-30", "'2024-00-01'", "!2024-00-01", "'9999-12-31'", "9999-12-31"}},
	{"datetime", []string{"0", "!0000-00-00 00:00:00", "'1000-01-01 00:00:10'", "1000-01-01 00:00:10"}},
	{"datetime(3)", []string{"'2024-02-29 23:59:59.120'", "2024-02-29 23:59:59.12", "'2024-01-10'", "2024-01-10 00:00:00"}},
	{"timestamp(6) NULL", []string{"0", "!0000-00-00 00:00:00", "'2024-06-01 12:00:00.000001'", "2024-06-01 06:30:00.000001+00"}},
	{"time", []string{"'-838:59:59'", "!-838:59:59", "'24:00:00'", "24:00:00", "'24:00:01'", "!24:00:01", "0", "00:00:00"}},
	{"time(1)", []string{"'-00:00:00.1'", "!-00:00:00.1", "'01:02:03.4'", "01:02:03.4"}},
	{"time(4)", []string{"'-100:00:01.0001'", "!-100:00:01.0001"}},
	{"time(6)", []string{"'-01:00:00.999999'", "!-01:00:00.999999"}},
	{"char(100)", []string{"'a  '", "a", "''", "", "'😀'", "😀"}},
	{"varchar(20)", []string{"'a  '", "a  ", `'\\''"\0?'`, "\\'\"\x00?", `'\0x'`, "!\x00x"}},
	{"varchar(300) CHARACTER SET latin1", []string{"'€é'", "€é", "_latin1 x'81'", "\u0081"}},
	{"tinytext CHARACTER SET koi8r", []string{"'Жук'", "Жук"}},
	{"text CHARACTER SET sjis", []string{"'表ｱ?a'", "表ｱ?a"}},
	{"varchar(9) CHARACTER SET cp1250", []string{"_cp1250 x'9e8127'", "!\xffcp1250:\x9e\x81'", "'ž?'", "ž?", "''", ""}},
	{"text CHARACTER SET gbk", []string{"_gbk x'aaa1b0a1'", "!\xffgbk:\xaa\xa1\xb0\xa1", "'啊'", "啊"}},
	{"char(3) CHARACTER SET ujis", []string{"'丂日a'", "丂日a"}},
	{"char(3) CHARACTER SET utf16", []string{"'😀a'", "😀a"}},
	{"char(3) CHARACTER SET utf32", []string{"'😀a'", "😀a"}},
	{"varchar(3) CHARACTER SET utf8mb3", []string{"'日'", "日"}},
	{"enum('b', 'a''s', '2', 'é') CHARACTER SET latin1", []string{"'a''s'", "a's", "3", "2", "'É'", "é"}},
	{"set('z', 'y', 'é') CHARACTER SET utf16", []string{"'é,z'", "z,é", "''", ""}},
	{"binary(4)", []string{"x'01'", `\x01000000`, "''", `\x00000000`, "' '", `\x20000000`}},
	{"varbinary(300)", []string{"x'ff0000'", `\xff0000`, "''", `\x`}},
	{"mediumblob", []string{"x'00'", `\x00`}},
	{"json", []string{`'{"a": [1.5, "x, y\\":"], "bb": null}'`, `{"a": [1.5, "x, y\":"], "bb": null}`, "'null'", "null"}},
	{"point", []string{"POINT(0, 0)", `\x00000000010100000000000000000000000000000000000000`}},
}

var mariaSamples = []sample{
	{"char(3) CHARACTER SET tis620", []string{"_tis620 x'dbdc'", "!\xfftis620:\xdb\xdc"}},
	{"char(3) CHARACTER SET ascii", []string{"_ascii x'61e9'", "!\xffascii:a\xe9", "'a?'", "a?"}},
	{"uuid", []string{"'123e4567-e89b-12d3-a456-426614174000'", "123e4567-e89b-12d3-a456-426614174000", "'018f4567-e89b-72d3-a456-426614174000'", "018f4567-e89b-72d3-a456-426614174000"}},
	{"inet6", []string{"'2001:db8::'", "2001:db8::", "'::ffff:1.2.3.4'", "::ffff:1.2.3.4"}},
	{"inet4", []string{"'10.0.0.0'", "10.0.0.0"}},
}

func shown(field change.Field) string {
	if _, payload, stray := typemap.Stray(field.Value()); stray {
		return "!" + string(payload)
	}
	return spell(change.Row(field))
}

func TestValuesAreSpelledAlikeAndArriveExactly(t *testing.T) {
	t.Parallel()
	from, to := attach(t, newDatabase(t)), attach(t, newDatabase(t))
	all := samples
	if !shared.MySQL {
		all = slices.Concat(samples, mariaSamples)
	}
	var columns, exact []string
	rows := make([][]string, 4)
	for i, s := range all {
		columns, exact = append(columns, fmt.Sprintf("c%02d %s", i, s.declared)), append(exact, fmt.Sprintf("HEX(CAST(c%02d AS BINARY))", i))
		for j := range rows {
			rows[j] = append(rows[j], append(s.values, "NULL", "", "NULL", "", "NULL")[2*j])
		}
	}
	from.exec("CREATE TABLE bag ("+strings.Join(columns, ", ")+")",
		"CREATE TABLE keyed ("+strings.Join(columns, ", ")+", id int AUTO_INCREMENT PRIMARY KEY, twice int AS (c01 * 2) STORED, half int AS (c01 DIV 2), secret int DEFAULT 5 INVISIBLE)")
	described, err := from.engine.Describe(t.Context(), []catalog.Table{table("bag"), table("keyed")}, true)
	from.must(err)
	to.must(to.engine.Admit(t.Context(), []engine.Admission{{Table: table("bag"), Source: described[0]}, {Table: table("keyed"), Source: described[1]}}, false))
	from.publish("bag", "keyed")

	app := from.session("SET sql_mode = 'ALLOW_INVALID_DATES,NO_AUTO_VALUE_ON_ZERO', time_zone = '+05:30'")
	for id, row := range rows {
		values := strings.Join(row, ", ")
		sandboxtest.Exec(t, app, fmt.Sprintf("INSERT INTO bag VALUES (%s), (%[1]s); INSERT INTO keyed VALUES (%[1]s, %d, DEFAULT, DEFAULT)", values, id))
	}
	logged := from.read()
	shape, copied := from.rows("keyed")
	for j, row := range copied {
		if e := logged[3*j+2]; !e.shape.Equal(shape) || !e.shape.Equal(described[1].Shape) {
			t.Fatalf("the log has the shape\n%v\nand a copy\n%v", e.shape, shape)
		}
		for i, s := range all {
			want := append(s.values, "", "NULL", "", "NULL", "", "NULL")[2*j+1]
			if inLog, inCopy := shown(logged[3*j+2].New.Field(i+1)), shown(row.Field(i+1)); inLog != want || inCopy != want {
				t.Errorf("%s: the log has %q and a copy %q, want %q", s.declared, inLog, inCopy, want)
			}
		}
	}

	// One of each pair of twins must be found by all its values.
	sandboxtest.Exec(t, app, "DELETE FROM bag WHERE c00 = 0 LIMIT 1; DELETE FROM bag WHERE c00 = 1 LIMIT 1; UPDATE bag SET c01 = 0 WHERE c00 = 7 LIMIT 1",
		"DELETE FROM bag WHERE c00 < 0 LIMIT 1; UPDATE keyed SET secret = id")
	to.must(to.apply(append(logged, from.read()...)...))
	for _, query := range []string{"SELECT c01, " + strings.Join(exact, ", ") + " FROM bag ORDER BY c00, c01", "SELECT id, twice, half, secret, c13 * 1e0, " + strings.Join(exact, ", ") + " FROM keyed ORDER BY id"} {
		if ours, theirs := sandboxtest.Query(t, from.App, query), sandboxtest.Query(t, to.App, query); ours != theirs {
			t.Errorf("the source has\n%s\nand the target\n%s", ours, theirs)
		}
	}
}

func textRow(values ...string) (row change.Row) {
	for _, value := range values {
		row = row.Append([]byte(value))
	}
	return row
}

func TestNoValueIsChangedInSilence(t *testing.T) {
	t.Parallel()
	s := attach(t, newDatabase(t))
	cases := [][2]string{
		{"tinyint unsigned", "-1"}, {"tinyint", "128"}, {"year", "24"}, {"year", "1900"}, {"bit(3)", "8"}, {"bit(63)", "-1"}, {"decimal(4,1)", "1.15"}, {"decimal(4,1)", "NaN"},
		{"double", "Infinity"}, {"double(5,1)", "1.25"}, {"date", "infinity"}, {"date", "0044-03-15 BC"}, {"date", "10000-01-01"}, {"datetime", "2024-01-01 00:00:00.5"},
		{"timestamp NULL", "1960-01-01 00:00:00"}, {"char(5)", "a "}, {"varchar(2)", "ab "}, {"varchar(9) CHARACTER SET latin1", "Жук"}, {"text CHARACTER SET utf8mb3", "😀"},
		{"tinytext", strings.Repeat("a", 255) + " "}, {"enum('a', 'b')", "A"}, {"enum('a', 'b')", "1"}, {"enum('a', 'b')", ""}, {"set('a', 'b')", "b,a"}, {"set('a', 'b')", "a,a"}, {"binary(4)", "abc"}, {"json", "{"},
	}
	if shared.MySQL {
		cases = append(cases, [2]string{"json", "[0.12345678901234567890123]"})
	}
	var columns []string
	for i, c := range cases {
		columns = append(columns, fmt.Sprintf("c%d %s", i, c[0]))
	}
	s.exec("CREATE TABLE t (" + strings.Join(columns, ", ") + ")")
	for i, c := range cases {
		shape := &change.Shape{Columns: []change.Column{{Name: fmt.Sprint("c", i), Type: typemap.Text, Modifier: -1}}}
		err := s.apply(entry{table: "t", shape: shape, Change: change.Change{Op: change.Insert, New: textRow(c[1])}})
		if err == nil || engine.FailureOf(err).Class != engine.Data {
			t.Errorf("%.20q in %s: got %v, want a data error", c[1], c[0], err)
		}
	}
}

func TestATriggersRefusalIsADataErrorThatQuotesNothing(t *testing.T) {
	t.Parallel()
	s := attach(t, newDatabase(t))
	shape := &change.Shape{Columns: []change.Column{{Name: "v", Type: typemap.Text, Modifier: -1}}}
	for i, signal := range []string{"'45000' SET", "'HY000' SET", "'42000' SET", "'02000' SET", "'50001' SET MYSQL_ERRNO = 30001,"} {
		name := fmt.Sprint("t", i)
		s.exec("CREATE TABLE "+name+" (v text)",
			fmt.Sprintf("CREATE TRIGGER %s BEFORE INSERT ON %[1]s FOR EACH ROW IF @cdr_applying IS NULL THEN SIGNAL SQLSTATE %s MESSAGE_TEXT = NEW.v; END IF", name, signal))
		target, err := s.engine.Target(t.Context(), name)
		s.must(err)
		s.must(target.Advance(t.Context(), engine.Progress{Count: 1}))
		_, err = target.Write(t.Context(), engine.Destination{Table: table(name), FireTriggers: true}, change.Step{Kind: change.StepInsert, Shape: shape, Rows: []change.Row{textRow("secret")}})
		if err == nil {
			err = target.Commit(t.Context())()
		}
		if target.Close(); err == nil || engine.FailureOf(err).Class != engine.Data || strings.Contains(err.Error(), "secret") {
			t.Errorf("%s: got %v, want a data error without the value", signal, err)
		}
	}
}

// The server is the judge of which keys are one.
func TestKeysAreOneJustWhenTheServerSaysSo(t *testing.T) {
	t.Parallel()
	s := attach(t, newDatabase(t))
	texts := []string{"", " ", "a", "A", "á", "a ", " a", "a b", "ab", "a\t", "ss", "ß", "s", "ü", "ue", "u", "?", "😀", "😁", "𠀀", "ſ"}
	collations := []string{"utf8mb4_general_ci", "utf8mb4_unicode_ci", "utf8mb4_bin", "latin1_german2_ci", "utf8mb4_uca1400_ai_ci"}
	if shared.MySQL {
		collations[4] = "utf8mb4_0900_ai_ci"
	}
	for _, collation := range collations {
		s.exec(fmt.Sprintf("CREATE TABLE %s (k varchar(9) COLLATE %[1]s PRIMARY KEY)", collation))
		shape := &change.Shape{Columns: []change.Column{{Name: "k", Type: typemap.Text, Modifier: -1}}, KeyLen: 1}
		canonical, err := s.engine.Canonical(t.Context(), engine.Subject{Table: table(collation)}, shape)
		s.must(err)
		charset, _, _ := strings.Cut(collation, "_")
		held := slices.DeleteFunc(slices.Clone(texts), func(text string) bool {
			return charset == "latin1" && strings.ContainsFunc(text, func(r rune) bool { return r > 255 })
		})
		for _, a := range held {
			folded := canonical(nil, textRow(a))
			var terms, want []string
			for _, b := range append(held, spell(folded)) {
				terms = append(terms, fmt.Sprintf("CONVERT('%s' USING %s) COLLATE %s = '%s'", a, charset, collation, b))
				want = append(want, map[bool]string{true: "1", false: "0"}[slices.Equal(folded, canonical(nil, textRow(b)))])
			}
			if got := sandboxtest.Query(t, s.App, "SELECT "+strings.Join(terms, ", ")); got != strings.Join(want, "|") {
				t.Errorf("%s: for %q the server says\n%s\nand the keys\n%s", collation, a, got, strings.Join(want, "|"))
			}
		}
	}
}
