package sqlite

import (
	"context"
	"fmt"
	"math/rand/v2"

	"cdr.example/cdr/replicator/engine/sqldb"
)

// SQLite gives a table no number, and one that is made again may get the very page and row of sqlite_master that
// the old one had. So a table that receives rows gets a trigger which never fires, and has a number in its name.
const (
	birthPrefix = "cdr_table_"
	fromBirths  = " FROM main.sqlite_master WHERE type = 'trigger' AND name GLOB '" + birthPrefix + "[0-9]*'"
)

func brand(t *sqldb.Table) string {
	return fmt.Sprintf("CREATE TRIGGER main.%s%d BEFORE UPDATE OF cdr_no_column ON %s BEGIN SELECT 0; END", birthPrefix, 1+rand.Int64N(1<<52), quote(t.Name.Name))
}

// readBirth gives zero for a table that has no such trigger.
func readBirth(ctx context.Context, q sqldb.Querier, table string) (birth uint64, err error) {
	err = q.QueryRowContext(ctx, "SELECT coalesce((SELECT CAST(substr(name, ?) AS INTEGER)"+fromBirths+" AND tbl_name = ? COLLATE NOCASE ORDER BY rowid), 0)", len(birthPrefix)+1, table).Scan(&birth)
	return birth, err
}

func dropBirths(ctx context.Context, q sqldb.Querier) error {
	names, err := sqldb.List[string](ctx, q, "SELECT name"+fromBirths)
	if err != nil {
		return err
	}
	return sqldb.ExecAll(ctx, q, each(names, func(name string) string { return "DROP TRIGGER main." + quote(name) })...)
}
