package sqldb

import (
	"context"
	"database/sql"
	"slices"
	"strconv"
	"strings"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/replicator/engine"
)

// idTable holds the pairs of ids. It is made when the first is stored.
const (
	idTable   = "cdr_idmap"
	idColumns = ` (
		lane VARCHAR(400) NOT NULL, serial BIGINT NOT NULL PRIMARY KEY, owner VARCHAR(190) NOT NULL, tabname VARCHAR(190) NOT NULL,
		localid BIGINT NOT NULL, realid BIGINT NOT NULL, UNIQUE (tabname, realid, serial))`
	// pairsAtOnce is how many pairs one statement reads or writes.
	pairsAtOnce = 1000
)

// IDs is that of an engine.Database.
func (d *Database) IDs(ctx context.Context, lane string, serials []int64) (pairs []engine.IDPair, err error) {
	var selections []string
	for some := range slices.Chunk(serials, pairsAtOnce) {
		numbers := make([]string, len(some))
		for i, serial := range some {
			numbers[i] = strconv.FormatInt(serial, 10)
		}
		selections = append(selections, "AND serial IN ("+strings.Join(numbers, ", ")+")")
	}
	if serials == nil {
		selections = []string{"ORDER BY realid DESC LIMIT " + strconv.Itoa(engine.MaxIDs)}
	}
	for i := 0; i < len(selections) && err == nil; i++ {
		var some []engine.IDPair
		some, err = Collect(ctx, d.pool, func(p *engine.IDPair) []any {
			return []any{&p.Serial, &p.Table.Schema, &p.Table.Name, &p.Local, &p.Real}
		},
			"SELECT serial, owner, tabname, localid, realid FROM "+d.ours(idTable)+" WHERE lane = ? "+selections[i], lane)
		pairs = append(pairs, some...)
	}
	if err = d.Explain("read "+idTable, err); absent(err) {
		return nil, nil
	}
	return pairs, err
}

// NewIDs goes on from the highest value so far. Writing the rows moves the table's counter past them.
func (t *target) NewIDs(ctx context.Context, name catalog.Table, column string, above int64, n int) (ids []int64, err error) {
	table, err := t.table(ctx, name)
	if err != nil {
		return nil, err
	}
	if c := table.Column(column); c == nil || !c.Counted {
		return nil, engine.Uncounted(t.d.name, name, column)
	}
	err = t.now("number the rows of "+name.String(), func() error {
		var held, paired sql.Null[int64]
		err := t.q.QueryRowContext(ctx, "SELECT (SELECT max("+t.d.dialect.Quote(column)+") FROM "+table.SQL+"), (SELECT max(realid) FROM "+t.d.ours(idTable)+" WHERE tabname = ?)", table.Name.Name).Scan(&held, &paired)
		if t.lacksIDs = absent(t.d.Explain("read "+idTable, err)); t.lacksIDs {
			return engine.ErrAltered
		}
		var counter Counter
		if err == nil {
			counter, err = t.d.dialect.Counter(ctx, t.q, table.Table)
		}
		for id := max(above, held.V, paired.V); err == nil && len(ids) < n; ids = append(ids, id) {
			id = counter.after(id)
		}
		return err
	})
	return ids, err
}

// makeIDs follows the rollback of a transaction that lacked the table. Making it there would have altered the database under that.
func (t *target) makeIDs(ctx context.Context) error {
	if !t.lacksIDs {
		return nil
	}
	t.lacksIDs = false
	return t.d.Explain("make "+idTable, ExecAll(ctx, t.d.pool, "CREATE TABLE IF NOT EXISTS "+t.d.ours(idTable)+idColumns+" "+t.d.syntax.TableOptions))
}

// Counter is how a database numbers a table's rows: with the values above Last that leave Offset when divided by Step.
type Counter struct{ Last, Step, Offset int64 }

func (c Counter) after(id int64) int64 {
	id, step := max(id, c.Last)+1, max(c.Step, 1)
	return id + ((c.Offset-id)%step+step)%step
}

func (t *target) PairIDs(ctx context.Context, lane string, pairs []engine.IDPair) error {
	return t.now("write "+idTable, func() (err error) {
		for some := range slices.Chunk(pairs, pairsAtOnce) {
			var args []any
			for _, p := range some {
				args = append(args, lane, p.Serial, p.Table.Schema, p.Table.Name, p.Local, p.Real)
			}
			if _, err := t.q.ExecContext(ctx, "INSERT INTO "+t.d.ours(idTable)+" VALUES "+strings.Repeat(", (?, ?, ?, ?, ?, ?)", len(some))[2:], args...); err != nil {
				return err
			}
		}
		return nil
	})
}

// forgetIDs deletes a lane's pairs, and their table with the last lane.
func (d *Database) forgetIDs(ctx context.Context, lane string) error {
	_, err := d.pool.ExecContext(ctx, "DELETE FROM "+d.ours(idTable)+" WHERE lane = ?", lane)
	if absent(d.Explain("remove pairs", err)) {
		return nil
	}
	var lanes []int
	if err == nil {
		lanes, err = List[int](ctx, d.pool, "SELECT 1 FROM "+d.ours(ProgressTable)+" LIMIT 1")
	}
	if err != nil || len(lanes) > 0 {
		return err
	}
	return ExecAll(ctx, d.pool, "DROP TABLE "+d.ours(idTable))
}
