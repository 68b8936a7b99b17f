package postgres

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/lib/pq"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/replicator/change"
	"cdr.example/cdr/replicator/engine"
	"cdr.example/cdr/replicator/engine/sqldb"
)

func (d *database) IDs(ctx context.Context, lane string, serials []int64) ([]engine.IDPair, error) {
	some, which := `serial = ANY ($2)`, any(pq.Array(serials))
	if serials == nil {
		some, which = `true ORDER BY realid DESC LIMIT $2`, engine.MaxIDs
	}
	pairs, err := sqldb.Collect(ctx, d.pool, func(p *engine.IDPair) []any {
		return []any{&p.Serial, &p.Table.Schema, &p.Table.Name, &p.Local, &p.Real}
	},
		`SELECT serial, owner, tabname, localid, realid FROM cdr.idmap WHERE lane = $1 AND `+some, lane, which)
	return pairs, d.explain("read cdr.idmap", err)
}

// drawn is the values that a target has taken from a table's sequence and not committed. A transaction that
// is tried again gets the same ones, so that it does not use the sequence up.
type drawn struct {
	ids []int64
	// used counts those that the open transaction has.
	used int
}

func (t *target) NewIDs(ctx context.Context, name catalog.Table, column string, _ int64, n int) (ids []int64, err error) {
	d := t.drawn[name]
	if d.used == len(d.ids) {
		ids, err = t.draw(ctx, name, column, n)
		d.ids = append(d.ids, ids...)
	}
	ids = d.ids[d.used:min(d.used+n, len(d.ids))]
	t.drawn[name] = drawn{d.ids, d.used + len(ids)}
	return ids, err
}

// endDraws follows a transaction.
func (t *target) endDraws(committed bool) {
	for name, d := range t.drawn {
		if committed {
			d.ids = d.ids[d.used:]
		}
		t.drawn[name] = drawn{ids: d.ids}
	}
}

// draw passes over the values that rows were given by hand. A sequence needs no transaction.
func (t *target) draw(ctx context.Context, name catalog.Table, column string, n int) (ids []int64, err error) {
	table, err := t.table(ctx, name)
	var sequences []string
	if err == nil {
		sequences, err = sqldb.List[string](ctx, t.planned(t.pool), `SELECT seqrelid::regclass::text FROM (`+feeding+`) sequences WHERE attname = $2`, pq.Array([]int64{int64(table.oid)}), column)
	}
	if err == nil && len(sequences) == 0 {
		return nil, engine.Uncounted(t.Name, name, column)
	}
	for len(ids) == 0 && err == nil {
		ids, err = sqldb.List[int64](ctx, t.pool, fmt.Sprintf(`
			WITH v AS MATERIALIZED (SELECT nextval($1::regclass) id FROM generate_series(1, $2::int))
			SELECT v.id FROM v WHERE NOT EXISTS (SELECT FROM %s t WHERE t.%s = v.id) ORDER BY 1`, table.only(), pq.QuoteIdentifier(column)), sequences[0], n)
	}
	return ids, t.explain("number the rows of "+name.String(), err)
}

func (t *target) PairIDs(ctx context.Context, lane string, pairs []engine.IDPair) error {
	listed, err := json.Marshal(pairs)
	var args params
	args.add(oidText, change.Text, []byte(lane))
	args.add(oidText, change.Text, listed)
	if err == nil {
		err = t.act(ctx, t.manner.asOurselves())
	}
	if err == nil {
		err = t.run(ctx, `
			INSERT INTO cdr.idmap SELECT $1, "Serial", "Table" ->> 'Schema', "Table" ->> 'Name', "Local", "Real"
			FROM json_to_recordset($2::json) p("Serial" bigint, "Table" json, "Local" bigint, "Real" bigint)`, args, queued{})
	}
	return t.failure(ctx, err)
}
