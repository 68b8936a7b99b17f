package postgres

import (
	"context"
	"database/sql"
	"fmt"
	"slices"

	"github.com/lib/pq"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/replicator/engine"
	"cdr.example/cdr/replicator/engine/sqldb"
)

// keySequence is an ascending sequence that feeds a key column.
type keySequence struct {
	// name is spelled for SQL.
	name, column string
	step         int64
}

func keySequences(ctx context.Context, q sqldb.Querier, r *relation) ([]keySequence, error) {
	return sqldb.Collect(ctx, q, func(s *keySequence) []any { return []any{&s.name, &s.column, &s.step} }, `
		SELECT seqrelid::regclass::text, attname, seqincrement FROM (`+feeding+`) sequences
		WHERE seqincrement > 0 AND attname = ANY ($2) ORDER BY 1`, pq.Array([]int64{int64(r.oid)}), pq.Array(r.keyColumns()))
}

func (s *source) Interleave(ctx context.Context, table catalog.Table, spacing engine.Spacing) (engine.Highs, error) {
	highs := engine.Highs{}
	err := s.inTx(ctx, func(tx *sql.Tx) error {
		r, err := s.findRelation(ctx, tx, table)
		if err != nil {
			return err
		}
		sequences, err := keySequences(ctx, tx, r)
		if err == nil {
			err = sqldb.ExecAll(ctx, tx, ifFrozen, "SET LOCAL lock_timeout = '250ms'")
		}
		for i := 0; i < len(sequences) && err == nil; i++ {
			q := sequences[i]
			highs[q.column], err = q.interleave(ctx, tx, r, spacing)
		}
		return err
	})
	if hasState(err, stateLockUnavailable) {
		return nil, &engine.Waiting{Reason: fmt.Sprintf("waiting for the transactions that use the sequence of %s to end", table)}
	}
	return highs, s.explain("interleave the sequence of "+table.String(), err)
}

// interleave returns the highest value that the sequence has given or the column holds.
func (q keySequence) interleave(ctx context.Context, tx *sql.Tx, r *relation, spacing engine.Spacing) (high int64, err error) {
	step, held := int64(spacing.Step), "0"
	if slices.Contains([]string{"int2", "int4", "int8", "numeric"}, r.column(q.column).base) {
		held = fmt.Sprintf("(SELECT least(coalesce(max(%s), 0), 9e18)::int8 FROM %s)", pq.QuoteIdentifier(q.column), r.only())
	}
	var last, used int64
	read := func() error {
		return tx.QueryRowContext(ctx, fmt.Sprintf("SELECT last_value, last_value - (NOT is_called)::int, %s FROM %s", held, q.name)).Scan(&last, &used, &high)
	}
	if err := read(); err != nil {
		return 0, err
	}
	// Other primaries' rows may be higher than a sequence that is in its place.
	if q.step == step && mod(last-int64(spacing.Offset), step) == 0 && used >= spacing.Above[q.column] {
		return max(high, used), nil
	}
	// This locks out nextval until the transaction ends, so the second reading holds.
	if err := sqldb.ExecAll(ctx, tx, fmt.Sprintf("ALTER SEQUENCE %s INCREMENT BY %d", q.name, step)); err != nil {
		return 0, err
	}
	if err := read(); err != nil {
		return 0, err
	}
	high = max(high, used)
	next := max(high, spacing.Above[q.column]) + 1
	_, err = tx.ExecContext(ctx, `SELECT setval($1::regclass, $2, false)`, q.name, next+mod(int64(spacing.Offset)-next, step))
	return high, err
}

// mod is never negative.
func mod(n, m int64) int64 { return (n%m + m) % m }
