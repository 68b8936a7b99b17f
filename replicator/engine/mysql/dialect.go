package mysql

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/replicator/change"
	"cdr.example/cdr/replicator/engine"
	"cdr.example/cdr/replicator/engine/sqldb"
	"cdr.example/cdr/replicator/typemap"
)

// dialect implements sqldb.Dialect.
type dialect struct{ *database }

func (d dialect) Syntax() sqldb.Syntax {
	return sqldb.Syntax{
		Ours: quote(d.ours) + ".", AnyUnique: true, TableOptions: "ENGINE = InnoDB",
		Desk: sqldb.DeskSyntax{
			Clients: d.ourSQL("$.clients"), Entries: d.ourSQL("$.iqueue"), Entered: "CAST(UNIX_TIMESTAMP(entered) * 1000000 AS SIGNED)",
			Create: []string{d.ourSQL(createDatabase), d.ourSQL(createClients), d.ourSQL(createEntries)},
		},
		OnKey: func(_, columns []string) string {
			assignments := make([]string, len(columns))
			for i, column := range columns {
				assignments[i] = column + " = VALUES(" + column + ")"
			}
			return "ON DUPLICATE KEY UPDATE " + strings.Join(assignments, ", ")
		},
		DeleteSome: func(t *sqldb.Table, rows int) (before, after string) {
			return "DELETE FROM " + t.SQL + " WHERE ", fmt.Sprint(" LIMIT ", rows)
		},
	}
}

func (dialect) Quote(name string) string   { return quote(name) }
func (dialect) Literal(text string) string { return string(appendLiteral(nil, []byte(text))) }

func (dialect) Draw(_ context.Context, _ sqldb.Querier, t *sqldb.Table) (json.RawMessage, error) {
	return json.Marshal(definitionOf(t).Body)
}

func (dialect) Build(blueprint json.RawMessage, name catalog.Table) ([]string, error) {
	var body string
	err := json.Unmarshal(blueprint, &body)
	return []string{"CREATE TABLE " + quote(name.Name) + " " + body}, err
}

// Declare has text compare exactly, as it does in the other engines.
func (d dialect) Declare(c change.Column, place sqldb.Place) (string, error) {
	if !typemap.Mapped(c) {
		return "", fmt.Errorf("MySQL has no type for %s", typemap.Name(c))
	}
	declared, text := typemap.ToMySQL(c, place.Indexed)
	switch {
	case place.Counted:
		return declared + " AUTO_INCREMENT", nil
	case !text:
		return declared, nil
	case d.mariaDB():
		return declared + " CHARACTER SET utf8mb4 COLLATE utf8mb4_nopad_bin", nil
	}
	return declared + " CHARACTER SET utf8mb4 COLLATE utf8mb4_0900_bin", nil
}

// Foresee also lists the table's Referrers, for which MariaDB opens every table.
func (d dialect) Foresee(ctx context.Context, q sqldb.Querier, t *sqldb.Table, p engine.Prospect) (notes []string, err error) {
	if copied, err := d.cascading(ctx, t.Name.Name); err != nil {
		return nil, err
	} else if len(copied.Links) > 0 {
		notes = append(notes, "keeps a copy of the table in the data folder, from which to tell what its foreign keys do")
	}
	if !p.Shared {
		return notes, nil
	}
	if counted(t) != nil {
		notes = append(notes, "needs the server's auto_increment_increment to be the SEQUENCE STEP, and an auto_increment_offset of its own, which START names")
	}
	t.Referrers, err = sqldb.List[string](ctx, q, `SELECT DISTINCT table_name FROM information_schema.key_column_usage
		WHERE table_schema = ? AND referenced_table_schema = ? AND referenced_table_name = ? ORDER BY 1`, d.schema, d.schema, t.Name.Name)
	return notes, err
}
