package sandbox

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/lib/pq"
)

// Table names a table exactly as the database's catalog spells it.
type Table struct{ Schema, Name string }

// Public names a table in the schema "public".
func Public(name string) Table { return Table{Schema: "public", Name: name} }

// String is the name, quoted for SQL.
func (t Table) String() string {
	return pq.QuoteIdentifier(t.Schema) + "." + pq.QuoteIdentifier(t.Name)
}

// Difference is the error for a table whose copies differ.
type Difference struct {
	Table Table
	// Shape says how the definitions differ. If it is set, no rows were compared.
	Shape string
	// Missing counts the rows that only the source has, and Extra those that only
	// the target has. A changed row counts once in each.
	Missing, Extra int64
	// Examples shows the first few of each kind.
	Examples []string
}

func (d *Difference) Error() string {
	if d.Shape != "" {
		return fmt.Sprintf("table %s differs: %s", d.Table, d.Shape)
	}
	return fmt.Sprintf("table %s differs: the target lacks %d rows and has %d extra\n  %s",
		d.Table, d.Missing, d.Extra, strings.Join(d.Examples, "\n  "))
}

// Compare checks that tables hold the same rows in both databases, each as often.
// Columns are matched by name, and values by their text under fixed settings, so
// 1.0 differs from 1.00, and -0 from 0. Each database is read in one snapshot.
//
// With no tables named, it compares all that either database has outside the
// schema "cdr"; a partitioned table is one table. The error joins a *Difference
// for each table that differs.
func Compare(ctx context.Context, source, target *Database, tables ...Table) error {
	return withSnapshots(ctx, source, target, func(c comparison) (err error) {
		if len(tables) == 0 {
			if tables, err = c.allTables(ctx); err != nil {
				return err
			}
		}
		var differences []error
		for _, table := range tables {
			err := c.table(ctx, table, table, nil)
			if _, differs := errors.AsType[*Difference](err); err != nil && !differs {
				return fmt.Errorf("compare %s: %w", table, err)
			}
			differences = append(differences, err)
		}
		return errors.Join(differences...)
	})
}

// CompareTable is Compare for one table that the target may know under another
// name. If columns are named, the others are ignored.
func CompareTable(ctx context.Context, source *Database, from Table, target *Database, to Table, columns ...string) error {
	return withSnapshots(ctx, source, target, func(c comparison) error {
		return c.table(ctx, from, to, columns)
	})
}

// comparison holds a snapshot of each database.
type comparison struct{ source, target *sql.Tx }

func withSnapshots(ctx context.Context, source, target *Database, use func(comparison) error) error {
	var c comparison
	var err error
	if c.source, err = snapshot(ctx, source); err != nil {
		return err
	}
	defer c.source.Rollback()
	if c.target, err = snapshot(ctx, target); err != nil {
		return err
	}
	defer c.target.Rollback()
	return use(c)
}

// pinnedSettings make equal values print alike, whatever a database's defaults.
const pinnedSettings = `
	SET LOCAL DateStyle = 'ISO, MDY'; SET LOCAL IntervalStyle = postgres; SET LOCAL TimeZone = 'UTC';
	SET LOCAL extra_float_digits = 3; SET LOCAL bytea_output = hex; SET LOCAL lc_monetary = 'C';
	SET LOCAL search_path = pg_catalog; SET LOCAL row_security = off; SET LOCAL work_mem = '64MB';
	SET LOCAL statement_timeout = 0; SET LOCAL idle_in_transaction_session_timeout = 0`

func snapshot(ctx context.Context, db *Database) (*sql.Tx, error) {
	tx, err := db.Superuser.BeginTx(ctx, &sql.TxOptions{Isolation: sql.LevelRepeatableRead, ReadOnly: true})
	if err != nil {
		return nil, fmt.Errorf("read database %s: %w", db.Name, err)
	}
	if _, err := tx.ExecContext(ctx, pinnedSettings); err != nil {
		return nil, errors.Join(fmt.Errorf("pin settings: %w", err), tx.Rollback())
	}
	return tx, nil
}

const listTables = `
	SELECT n.nspname, c.relname FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
	WHERE c.relkind IN ('r', 'p') AND NOT c.relispartition
	  AND n.nspname NOT IN ('cdr', 'information_schema') AND n.nspname !~ '^pg_'
	ORDER BY 1, 2`

// allTables fails on finding none, since that would prove nothing.
func (c comparison) allTables(ctx context.Context) ([]Table, error) {
	var tables []Table
	for _, tx := range []*sql.Tx{c.source, c.target} {
		found, err := Query(ctx, tx, listTables)
		if err != nil {
			return nil, fmt.Errorf("list tables: %w", err)
		}
		for _, row := range found.Rows {
			if table := (Table{Schema: row[0], Name: row[1]}); !slices.Contains(tables, table) {
				tables = append(tables, table)
			}
		}
	}
	if len(tables) == 0 {
		return nil, errors.New("compare: neither database has a table")
	}
	return tables, nil
}

func (c comparison) table(ctx context.Context, from, to Table, columns []string) error {
	source, err := describe(ctx, c.source, from)
	if err != nil {
		return err
	}
	target, err := describe(ctx, c.target, to)
	if err != nil {
		return err
	}
	switch {
	case source == nil:
		return &Difference{Table: from, Shape: "the source has no such table"}
	case target == nil:
		return &Difference{Table: to, Shape: "the target has no such table"}
	case len(columns) > 0:
		source.columns, target.columns = columns, columns
	case !slices.Equal(source.columns, target.columns):
		shape := fmt.Sprintf("the source has columns %q, the target %q", source.columns, target.columns)
		return &Difference{Table: from, Shape: shape}
	}
	return compareRows(ctx, source, target)
}
