package postgres

import (
	"context"
	"database/sql"

	"github.com/lib/pq"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/replicator/engine"
	"cdr.example/cdr/replicator/engine/sqldb"
)

// feeding lists the sequences that feed the columns of the tables in $1. An identity's sequence
// depends on its column, and a default on each sequence that it names.
const feeding = `
	SELECT a.attrelid, a.attname, s.* FROM (
		SELECT refobjid, refobjsubid, objid FROM unnest($1::oid[]) t(oid)
		JOIN pg_depend ON refclassid = 'pg_class'::regclass AND refobjid = t.oid AND classid = refclassid AND deptype = 'i'
		UNION SELECT adrelid, adnum, refobjid FROM unnest($1::oid[]) t(oid) JOIN pg_attrdef d ON adrelid = t.oid
		JOIN pg_depend ON classid = 'pg_attrdef'::regclass AND objid = d.oid AND refclassid = 'pg_class'::regclass
	) fed(relation, number, sequence)
	JOIN pg_sequence s ON s.seqrelid = fed.sequence JOIN pg_attribute a ON (a.attrelid, a.attnum) = (fed.relation, fed.number)`

func (s *source) Sequences(ctx context.Context, tables []engine.TableRef) (map[engine.TableRef]engine.Highs, error) {
	type counter struct {
		table  engine.TableRef
		column string
		last   sql.Null[int64]
	}
	var counters []counter
	err := s.inTx(ctx, func(tx *sql.Tx) (err error) {
		if err = sqldb.ExecAll(ctx, tx, "SET LOCAL lock_timeout = '250ms'"); err == nil {
			counters, err = sqldb.Collect(ctx, s.planned(tx), func(c *counter) []any { return []any{&c.table, &c.column, &c.last} }, `
				SELECT attrelid, attname, CASE WHEN has_sequence_privilege(seqrelid, 'SELECT, USAGE') THEN pg_sequence_last_value(seqrelid) END
				FROM (`+feeding+`) sequences`, pq.Array(oids(tables)))
		}
		return err
	})
	if _, refused := serverError(err); refused {
		return nil, &engine.Waiting{Reason: "waiting for a migration to end, before it can read the sequences"}
	}
	all := map[engine.TableRef]engine.Highs{}
	for _, c := range counters {
		if !c.last.Valid {
			continue
		}
		if all[c.table] == nil {
			all[c.table] = engine.Highs{}
		}
		all[c.table][c.column] = c.last.V
	}
	return all, s.explain("read sequences", err)
}

func (t *target) RaiseSequences(ctx context.Context, name catalog.Table, to engine.Highs) error {
	table, err := t.table(ctx, name)
	if err != nil {
		return err
	}
	var columns []string
	var values []int64
	for column, value := range to {
		columns, values = append(columns, column), append(values, value)
	}
	return t.explain("advance the sequences of "+name.String(), t.inTx(ctx, func(tx *sql.Tx) error {
		if err := sqldb.ExecAll(ctx, tx, t.patience()); err != nil {
			return err
		}
		// A sequence that its source has outgrown goes to its end, where it fails rather than repeat a value.
		_, err := sqldb.List[int64](ctx, t.planned(tx), `
			SELECT setval(seqrelid, least(greatest(value, seqmin), seqmax)) FROM (`+feeding+`) sequences JOIN unnest($2::name[], $3::int8[]) source(attname, value) USING (attname)
			WHERE coalesce(sign(seqincrement) * (value::numeric - pg_sequence_last_value(seqrelid)) > 0, sign(seqincrement) * (value::numeric - seqstart) >= 0)`,
			pq.Array([]int64{int64(table.oid)}), pq.Array(columns), pq.Array(values))
		return err
	}))
}
