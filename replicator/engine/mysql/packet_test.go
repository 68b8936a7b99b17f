package mysql_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/cli/sandbox/sandboxtest"
	"cdr.example/cdr/replicator/change"
	"cdr.example/cdr/replicator/engine"
)

func TestStatementsKeepWithinThePacket(t *testing.T) {
	t.Parallel()
	ctx, db := t.Context(), databaseIn(t, sandboxtest.MariaDB(t, "--max-allowed-packet=32K"))
	_, err := db.App.ExecContext(ctx, "CREATE TABLE keyed (id int PRIMARY KEY, note text); CREATE TABLE bag (id int, note text)")
	sandboxtest.Must(t, err)
	target, err := open(t, db.CDR.URL()).Target(ctx, "lane")
	sandboxtest.Must(t, err)
	defer target.Close()
	// Each quote is spelled as two.
	rows := func(n, quotes int) (rows []change.Row) {
		for id := range n {
			rows = append(rows, change.Row(nil).Append(fmt.Append(nil, id)).Append([]byte(strings.Repeat("'", quotes))))
		}
		return rows
	}
	var count int64
	write := func(table string, keyLen int, kind change.StepKind, rows []change.Row) error {
		count++
		shape := &change.Shape{Columns: []change.Column{{Name: "id", Type: "int4", Modifier: -1}, {Name: "note", Type: "text", Modifier: -1}}, KeyLen: keyLen}
		err := target.Advance(ctx, engine.Progress{Count: count})
		_, refused := target.Write(ctx, engine.Destination{Table: catalog.Table{Schema: db.Name, Name: table}}, change.Step{Kind: kind, Shape: shape, Rows: rows})
		return errors.Join(err, refused, target.Commit(ctx)())
	}
	sandboxtest.Must(t, write("keyed", 1, change.StepUpsert, rows(8001, 30)))
	sandboxtest.Must(t, write("keyed", 1, change.StepDelete, rows(8000, 0)))
	sandboxtest.Must(t, write("bag", 0, change.StepInsert, rows(301, 200)))
	sandboxtest.Must(t, write("bag", 0, change.StepDelete, rows(300, 200)))
	var left string
	sandboxtest.Must(t, db.App.QueryRowContext(ctx, "SELECT GROUP_CONCAT(id, ':', LENGTH(note) ORDER BY id) FROM (SELECT * FROM keyed UNION ALL SELECT * FROM bag) both_tables").Scan(&left))
	if left != "300:200,8000:30" {
		t.Errorf("the tables hold %s", left)
	}
	if err := write("keyed", 1, change.StepUpsert, rows(2, 20000)); err == nil || engine.FailureOf(err).Class != engine.Structural || catalog.CodeOf(err) != catalog.CodeLimit {
		t.Errorf("a row beyond the packet gives %v", err)
	}
}
