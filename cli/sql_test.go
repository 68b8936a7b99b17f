package cli

import (
	"path/filepath"
	"strings"
	"testing"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/cli/login"
	"cdr.example/cdr/sqlfront"
)

func TestTableOutput(t *testing.T) {
	got := startServer(t, new(fakeNode)).client("", "-e", "SELECT 7 AS lag_ms, ' Zürich' AS a, NULL AS b; SHOW GROUPS", "-e", "SET @a = 1")
	const want = `+--------+---------+------+
| lag_ms | a       | b    |
+--------+---------+------+
|      7 |  Zürich | NULL |
+--------+---------+------+
+---------+-------+
| grpname | isseq |
+---------+-------+
OK
`
	if got != (outcome{out: want}) {
		t.Errorf("got %+v\nwant %s", got, want)
	}
}

func TestScripts(t *testing.T) {
	const script = "\uFEFF-- it's a script\r\nSET @a = 'x;y';;\r\n/* ; */ SELECT @a AS text, '007' AS code,\r\n" +
		" 9007199254740993 AS n, NULL AS nothing; # done;\r\nSHOW GROUPS;\r\nRETRY TRANSACTION ALL\r\n-- end"
	want := outcome{out: `[{"text":"x;y","code":"007","n":9007199254740993,"nothing":null}]` + "\n[]\n" + `[{"transactions":2}]` + "\n"}
	s := startServer(t, new(fakeNode))
	for _, got := range []outcome{s.client(script, "--json"), s.client("", "--json", writeFile(t, script)),
		s.client(strings.ReplaceAll(script, "\n", ""), "--json")} {
		if got != want {
			t.Errorf("got  %+v\nwant %+v", got, want)
		}
	}
}

func TestScriptStopsAtTheFirstError(t *testing.T) {
	s := startServer(t, new(fakeNode))
	got := s.client("SELECT 1 AS a; STOP GROUP g; SELECT 2", "--json")
	if want := (outcome{11, `[{"a":1}]` + "\n", "command failed -- no such group (11)\n"}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
	s.client("SELECT * FROM nope").wantFailure(t, catalog.CodeNoTable, "nope")
	s.client("SELECT nope FROM syscdrq").wantFailure(t, catalog.CodeDatabase, "nope")
	s.client("SELECT 'open").wantFailure(t, catalog.CodeSyntax, "syntax error")
	s.client("", "SHOW LAG").wantFailure(t, catalog.CodeSyntax, "use -e")
	s.stop()
	s.client("SELECT 1").wantFailure(t, catalog.CodeCannotConnect, s.sql)
}

func TestLogin(t *testing.T) {
	t.Setenv(login.PasswordVariable, "")
	s := startServer(t, new(fakeNode))
	s.client("SELECT 1").wantFailure(t, catalog.CodeNoPermission, "--password-file")
	t.Setenv("CDR_SERVER", s.sql)
	made := cdr(t.Context(), nil, "CREATE USER bi IDENTIFIED BY ' a b'; GRANT SELECT ON sysmaster.* TO bi",
		"sql", "--password-file", filepath.Join(s.data, sqlfront.PasswordFile))
	if made != (outcome{out: "OK\nOK\n"}) {
		t.Errorf("got %+v", made)
	}
	s.client("STOP GROUP g", "-u", "bi", "--password-file", writeFile(t, " a b\r\n")).wantFailure(t, catalog.CodeNoPermission, "may not change")
}

func TestPromptWaitsForAWholeStatement(t *testing.T) {
	for text, want := range map[string]bool{"\n": true, "SHOW LAG\n": false, "SHOW LAG; -- x\n": true, "SELECT ';\n": false, "SELECT 1; SELECT\n": false} {
		if got := complete(text); got != want {
			t.Errorf("%q: complete is %t", text, got)
		}
	}
}
