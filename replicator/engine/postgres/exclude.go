package postgres

import (
	"context"
	"strings"
	"time"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/replicator/engine"
	"cdr.example/cdr/replicator/retry"
)

// shortTransaction is how long a table's writers may stay for Exclude to queue behind them.
const shortTransaction = 500 * time.Millisecond

func (t *target) Exclude(ctx context.Context, names []catalog.Table) (waiting string, err error) {
	var tables []*relation
	for _, name := range names {
		table, err := t.table(ctx, name)
		if err == nil {
			waiting, err = t.outlast(ctx, table.relation)
		}
		if waiting != "" || err != nil {
			return waiting, t.failure(ctx, err)
		}
		tables = append(tables, table.relation)
	}
	err = t.lockAll(ctx, tables)
	if hasState(err, stateCanceled) && ctx.Err() == nil {
		return "", &engine.Failure{Err: &engine.Waiting{Reason: "waiting for a moment at which its tables can be locked"}, Locked: true}
	}
	return "", t.failure(ctx, err)
}

// lockAll keeps out writers in one statement, with one time limit. That is well below the
// second after which the database would end one of them for a deadlock.
func (t *target) lockAll(ctx context.Context, tables []*relation) error {
	// The manner that follows sets lock_timeout anew.
	err := t.act(ctx, manner{patience: shortTransaction})
	run := func(sql string, table *relation) {
		if err == nil {
			err = t.run(ctx, sql, params{}, queued{table: table})
		}
		// Preparing a statement does not wait its turn, and a limit holds from the next on.
		if err == nil {
			err = t.flush(ctx)
		}
	}
	run(outwaitVacuum, nil)
	var names []string
	for _, table := range tables {
		run("LOCK "+table.only()+" IN "+lockDefinition.name+" MODE", table)
		names = append(names, table.only())
	}
	run("SET LOCAL statement_timeout = '250ms'", nil)
	run("LOCK "+strings.Join(names, ", ")+" IN EXCLUSIVE MODE", nil)
	run("SET LOCAL statement_timeout = 0", nil)
	return err
}

// outlast waits, holding up nobody, for those who now have rows of a table locked. It names any that stay.
func (t *target) outlast(ctx context.Context, table *relation) (waiting string, err error) {
	open, err := t.holders(ctx, table.oid, lockers)
	for began := time.Now(); len(open) > 0 && err == nil; {
		if time.Since(began) > shortTransaction {
			return waitingFor(open, "before it can have "+table.name.String()+" to itself"), nil
		}
		if err = retry.Sleep(ctx, shortTransaction/50, nil); err == nil {
			open, err = t.stillHolding(ctx, table.oid, lockers, open)
		}
	}
	return "", err
}
