package postgres

import (
	"context"
	"fmt"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/lib/pq"

	"cdr.example/cdr/replicator/change"
	"cdr.example/cdr/replicator/engine/sqldb"
)

// siftEvery is how many rows are written between two checks inside a transaction.
const siftEvery = 50000

// Deferrable unique and exclusion constraints are checked by triggers, which are
// off while we apply. So we check the rows that we wrote.

// deferredCheck finds the rows that break one constraint, among those at the places $1.
type deferredCheck struct {
	constraint string
	// table holds the rows: the table itself, or one of its partitions.
	table string
	query string
}

// place is where a row was written, as the database spells it.
type place struct{ table, ctid string }

func deferredChecks(ctx context.Context, q sqldb.Querier, r *relation) ([]deferredCheck, error) {
	type constraint struct {
		name, oid, table, predicate string
		terms, operators            []string
		nullsEqual                  bool
	}
	constraints, err := sqldb.Collect(ctx, q, func(c *constraint) []any {
		return []any{&c.name, &c.oid, &c.table, &c.predicate, &c.nullsEqual, pq.Array(&c.terms), pq.Array(&c.operators)}
	}, `
		WITH RECURSIVE tree(oid) AS (
			SELECT $1::oid UNION ALL SELECT inhrelid FROM tree JOIN pg_inherits ON inhparent = tree.oid JOIN pg_class c ON c.oid = inhrelid AND c.relispartition)
		SELECT k.conname, c.oid::text, c.oid::regclass::text, coalesce(pg_get_expr(x.indpred, c.oid), 'true'),
		       coalesce((to_jsonb(x) ->> 'indnullsnotdistinct')::bool, false),
		       array_agg(pg_get_indexdef(x.indexrelid, n, false) ORDER BY n), array_agg(format('OPERATOR(%s.%s)', p.oprnamespace::regnamespace, p.oprname) ORDER BY n)
		FROM tree JOIN pg_class c ON c.oid = tree.oid AND c.relkind = 'r'
		JOIN pg_constraint k ON k.conrelid = c.oid AND k.condeferrable AND k.contype IN ('p', 'u', 'x')
		JOIN pg_index x ON x.indexrelid = k.conindid CROSS JOIN generate_series(1, x.indnkeyatts) n
		JOIN pg_opclass o ON o.oid = x.indclass[n - 1]
		JOIN pg_operator p ON p.oid = coalesce(k.conexclop[n], (
			SELECT amopopr FROM pg_amop WHERE amopfamily = o.opcfamily AND amoplefttype = o.opcintype AND amoprighttype = o.opcintype AND amopstrategy = 3))
		GROUP BY k.oid, 1, 2, 3, 4, 5`, r.oid)
	var checks []deferredCheck
	for _, c := range constraints {
		var terms, clashes []string
		for i, term := range c.terms {
			clash := fmt.Sprintf("a.k%d %s b.k%[1]d", i, c.operators[i])
			if c.nullsEqual {
				clash = fmt.Sprintf("(%s OR a.k%d IS NULL AND b.k%[2]d IS NULL)", clash, i)
			}
			terms, clashes = append(terms, fmt.Sprintf("%s AS k%d", term, i)), append(clashes, clash)
		}
		rows := fmt.Sprintf("(SELECT ctid AS place, %s FROM ONLY %s WHERE %s)", strings.Join(terms, ", "), c.table, c.predicate)
		checks = append(checks, deferredCheck{c.name, c.oid, fmt.Sprintf(
			"SELECT a.place FROM %s a WHERE a.place = ANY ($1::text::tid[]) AND EXISTS (SELECT FROM %[1]s b WHERE b.place <> a.place AND %s)", rows, strings.Join(clashes, " AND "))})
	}
	return checks, err
}

// sift keeps a large transaction's list of suspects short. A row that clashes
// with none now can only clash with one written later, which will be checked.
func (t *target) sift(ctx context.Context, table *targetTable) error {
	if len(table.deferred) == 0 {
		return nil
	}
	if err := t.land(); err != nil || len(table.suspects) < table.sifted+siftEvery {
		return err
	}
	_, err := t.findClashes(ctx, table)
	return err
}

// findClashes keeps only the suspects that break a constraint now, and names one such constraint.
func (t *target) findClashes(ctx context.Context, table *targetTable) (broken string, err error) {
	err = t.flush(ctx)
	var clashing []place
	for i := 0; i < len(table.deferred) && err == nil; i++ {
		check := table.deferred[i]
		var ctids []string
		for _, p := range table.suspects {
			if p.table == check.table {
				ctids = append(ctids, `"`+p.ctid+`"`)
			}
		}
		var args params
		args.add(oidText, change.Text, []byte("{"+strings.Join(ctids, ",")+"}"))
		err = t.run(ctx, check.query, args, queued{table.relation, func(values [][]byte) {
			broken, clashing = check.constraint, append(clashing, place{check.table, string(values[0])})
		}})
	}
	if err == nil {
		err = t.flush(ctx)
	}
	table.suspects, table.sifted = clashing, len(clashing)
	return broken, err
}

func (t *target) checkDeferred(ctx context.Context, table *targetTable) error {
	if len(table.deferred) == 0 {
		return nil
	}
	broken, err := t.findClashes(ctx, table)
	if err != nil || broken == "" {
		return err
	}
	return statementError{&pgconn.PgError{Code: stateUniqueViolation, ConstraintName: broken, Message: "rows clash under the deferrable constraint " + broken}, table.relation}
}
