package sandbox

import (
	"bytes"
	"context"
	"crypto/sha256"
	"database/sql"
	"encoding/binary"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/lib/pq"
	"golang.org/x/sync/errgroup"
)

// examplesPerKind is how many missing, and how many extra rows a Difference shows.
const examplesPerKind = 5

// tableCopy is one side of a comparison.
type tableCopy struct {
	tx          *sql.Tx
	table       Table
	partitioned bool
	columns     []string // in the order in which they are printed
}

const describeTable = `
	SELECT c.relkind = 'p',
	       ARRAY(SELECT attname::text FROM pg_attribute WHERE attrelid = c.oid AND attnum > 0 AND NOT attisdropped)
	FROM pg_class c JOIN pg_namespace n ON n.oid = c.relnamespace
	WHERE n.nspname = $1 AND c.relname = $2`

// describe returns nil if there is no such table.
func describe(ctx context.Context, tx *sql.Tx, table Table) (*tableCopy, error) {
	t := &tableCopy{tx: tx, table: table}
	err := tx.QueryRowContext(ctx, describeTable, table.Schema, table.Name).Scan(&t.partitioned, pq.Array(&t.columns))
	if errors.Is(err, sql.ErrNoRows) {
		return nil, nil
	}
	if err != nil {
		return nil, fmt.Errorf("describe table: %w", err)
	}
	slices.Sort(t.columns)
	return t, nil
}

// selectRows gives each row as one text, in which NULL and the empty string differ.
func (t *tableCopy) selectRows() string {
	quoted := make([]string, len(t.columns))
	for i, column := range t.columns {
		quoted[i] = "t." + pq.QuoteIdentifier(column)
	}
	from := "ONLY " + t.table.String() // children by inheritance are tables of their own
	if t.partitioned {
		from = t.table.String()
	}
	return fmt.Sprintf("SELECT ROW(%s)::text AS line FROM %s t", strings.Join(quoted, ", "), from)
}

// compareRows holds one row of each side in memory at a time. Equal tables cost
// one scan; only different ones are sorted, by the databases.
func compareRows(ctx context.Context, source, target *tableCopy) error {
	var sourceSum, targetSum digest
	var group errgroup.Group
	group.Go(func() error { return sourceSum.read(ctx, source) })
	group.Go(func() error { return targetSum.read(ctx, target) })
	if err := group.Wait(); err != nil || sourceSum == targetSum {
		return err
	}
	return findDifference(ctx, source, target)
}

// digest is a sum of row hashes: it ignores order, but not repetition.
type digest [sha256.Size / 8]uint64

func (d *digest) read(ctx context.Context, t *tableCopy) error {
	rows, err := openCursor(ctx, t.tx, t.selectRows())
	if err != nil {
		return err
	}
	for ; rows.valid; rows.advance() {
		hash := sha256.Sum256(rows.line)
		for i := range d {
			d[i] += binary.LittleEndian.Uint64(hash[8*i:])
		}
	}
	return rows.close()
}

// findDifference merges both sides in the byte order of their UTF-8 text, which
// no collation or encoding affects.
func findDifference(ctx context.Context, source, target *tableCopy) error {
	const sorted = "SELECT line FROM (%s) lines ORDER BY convert_to(line, 'UTF8')"
	left, err := openCursor(ctx, source.tx, fmt.Sprintf(sorted, source.selectRows()))
	if err != nil {
		return err
	}
	right, err := openCursor(ctx, target.tx, fmt.Sprintf(sorted, target.selectRows()))
	if err != nil {
		return errors.Join(err, left.close())
	}
	d := &Difference{Table: source.table, Examples: []string{"columns: (" + strings.Join(source.columns, ",") + ")"}}
	for left.valid || right.valid {
		switch order := left.compare(right); {
		case order < 0:
			d.count(&d.Missing, "missing", left.line)
			left.advance()
		case order > 0:
			d.count(&d.Extra, "extra", right.line)
			right.advance()
		default:
			left.advance()
			right.advance()
		}
	}
	if err := errors.Join(left.close(), right.close()); err != nil {
		return err
	}
	return d
}

func (d *Difference) count(total *int64, kind string, line []byte) {
	if *total++; *total <= examplesPerKind {
		d.Examples = append(d.Examples, fmt.Sprintf("%-8s %.400s", kind+":", line))
	}
}

// cursor stands on one row of a one-column query, until valid turns false.
type cursor struct {
	rows  *sql.Rows
	line  sql.RawBytes
	valid bool
	err   error
}

func openCursor(ctx context.Context, tx *sql.Tx, query string) (*cursor, error) {
	rows, err := tx.QueryContext(ctx, query) //nolint:rowserrcheck // close checks it
	if err != nil {
		return nil, fmt.Errorf("read rows: %w", err)
	}
	c := &cursor{rows: rows}
	c.advance()
	return c, nil
}

func (c *cursor) advance() {
	if c.valid = c.rows.Next(); c.valid {
		c.err = c.rows.Scan(&c.line)
		c.valid = c.err == nil
	}
}

// compare sorts a finished cursor last.
func (c *cursor) compare(other *cursor) int {
	switch {
	case !c.valid:
		return 1
	case !other.valid:
		return -1
	}
	return bytes.Compare(c.line, other.line)
}

func (c *cursor) close() error {
	if err := errors.Join(c.err, c.rows.Err(), c.rows.Close()); err != nil {
		return fmt.Errorf("read rows: %w", err)
	}
	return nil
}
