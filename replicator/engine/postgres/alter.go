package postgres

import (
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/lib/pq"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/replicator/engine"
	"cdr.example/cdr/replicator/engine/postgres/blueprint"
	"cdr.example/cdr/replicator/engine/sqldb"
	"cdr.example/cdr/replicator/schema"
)

// alterer carries out one engine.Alter. It goes by what the table has, so it leaves alone what the administrator has done already.
type alterer struct {
	engine.Alter
	d *database
	// q is the transaction, except while enums get their labels.
	q      sqldb.Querier
	table  *relation
	source blueprint.Blueprint
	// editor is nil unless the table is altered.
	editor  *blueprint.Editor
	outcome engine.Altered
	// added lists the new columns that the table has already, with values that may not be the source's.
	added schema.Columns
}

// errUndone rolls back an Alter that must be looked at again.
var errUndone = errors.New("the table is still to be altered")

func (t *target) Alter(ctx context.Context, frame uint64, request engine.Alter) (engine.Altered, error) {
	defer delete(t.tables, request.Table)
	a := &alterer{Alter: request, d: t.database, q: t.pool, outcome: engine.Altered{Refresh: request.Refresh}}
	// A label can be used only once it is committed.
	err := a.addLabels(ctx)
	if err == nil {
		err = t.once(ctx, request.Replicate.String(), frame, &a.outcome, func(tx *sql.Tx) error { return a.run(ctx, tx) })
	}
	if errors.Is(err, errUndone) {
		err = nil
	} else if _, coded := err.(*catalog.Error); coded { //nolint:errorlint // a Failure has its class already
		err = &engine.Failure{Class: engine.Structural, Err: err}
	}
	return a.outcome, t.explain("alter "+request.Table.String(), err)
}

func (a *alterer) run(ctx context.Context, tx *sql.Tx) (err error) {
	a.q = tx
	if a.table, err = a.d.findRelation(ctx, tx, a.Table); err != nil {
		return err
	}
	if a.Blueprint != nil {
		if err := json.Unmarshal(a.Blueprint, &a.source); err != nil {
			return fmt.Errorf("read the blueprint of %s: %w", a.Table, err)
		}
	}
	if err = sqldb.ExecAll(ctx, tx, "SET LOCAL session_replication_role = replica"); err == nil {
		err = a.dropClashingDefaults(ctx)
	}
	if err == nil {
		err = a.rename(ctx)
	}
	if err == nil && a.Follow && a.Blueprint != nil {
		a.editor, err = blueprint.Edit(ctx, a.d.planned(tx), a.source, a.Table)
	}
	for _, step := range []func(context.Context) error{a.alterColumns, a.loosenLeftovers, a.alterPartitions, a.judgeValues} {
		if err == nil {
			err = step(ctx)
		}
	}
	if err == nil && len(a.outcome.Undone) > 0 {
		return errUndone
	}
	return err
}

// need runs a statement that rows depend on or, unless the table may be altered, notes it.
func (a *alterer) need(ctx context.Context, code catalog.Code, statement string) error {
	if !a.Follow {
		a.outcome.Undone, a.outcome.Code = append(a.outcome.Undone, statement), cmp.Or(a.outcome.Code, code)
		return nil
	}
	err := a.d.refusal("the primary's schema change", sqldb.ExecAll(ctx, a.q, statement))
	if failure, ok := errors.AsType[*engine.Failure](err); ok && failure.Class == engine.Structural {
		failure.Fix = "remove the cause, or make the change yourself: " + statement
	}
	return err
}

// try runs statements, or undoes them and returns the database's refusal. Err is for anything else.
func (a *alterer) try(ctx context.Context, statements ...string) (refusal, err error) {
	if err := sqldb.ExecAll(ctx, a.q, "SAVEPOINT try"); err != nil {
		return nil, err
	}
	if refusal = sqldb.ExecAll(ctx, a.q, statements...); refusal == nil {
		return nil, sqldb.ExecAll(ctx, a.q, "RELEASE try")
	}
	if engine.FailureOf(a.d.refusal("", refusal)).Class == engine.Passing {
		return nil, refusal
	}
	return refusal, sqldb.ExecAll(ctx, a.q, "ROLLBACK TO try; RELEASE try")
}

// alter spells an ALTER TABLE, whose clause starts with a column.
func (a *alterer) alter(verb, column, rest string) string {
	return strings.TrimSpace(fmt.Sprintf("ALTER TABLE %s %s COLUMN %s %s", sqlName(a.Table), verb, pq.QuoteIdentifier(column), rest))
}

func (a *alterer) refresh(r schema.Refresh) { a.outcome.Refresh = max(a.outcome.Refresh, r) }

// empty makes room for a change that the table's rows stand in the way of.
func (a *alterer) empty(ctx context.Context) error {
	a.refresh(schema.Replace)
	return a.need(ctx, catalog.CodeMismatch, a.table.truncate(""))
}

// addLabels puts each new label of an enum in its place.
func (a *alterer) addLabels(ctx context.Context) error {
	for _, e := range a.Enums {
		labels, err := sqldb.List[sql.Null[string]](ctx, a.q, `
			SELECT enumlabel FROM pg_type t LEFT JOIN pg_enum ON enumtypid = t.oid
			WHERE typtype = 'e' AND replace(t.oid::regtype::text, '"', '') = replace($1, '"', '') ORDER BY enumsortorder`, e.Name)
		// A type that is absent is made with its column.
		for i := 0; i < len(e.Labels) && len(labels) > 0 && err == nil; i++ {
			statement := "ALTER TYPE " + e.Name + " ADD VALUE IF NOT EXISTS " + pq.QuoteLiteral(e.Labels[i].Text)
			if i > 0 {
				statement += " AFTER " + pq.QuoteLiteral(e.Labels[i-1].Text)
			} else if labels[0].Valid {
				statement += " BEFORE " + pq.QuoteLiteral(labels[0].V)
			}
			if !slices.Contains(labels, sql.Null[string]{V: e.Labels[i].Text, Valid: true}) {
				err = a.need(ctx, catalog.CodeMismatch, statement)
			}
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// judgeValues finds out whether the rows need more of a refresh than the source knows.
func (a *alterer) judgeValues(ctx context.Context) error {
	for _, c := range a.added {
		if a.outcome.Refresh != 0 || len(a.outcome.Undone) > 0 {
			break
		}
		differing, err := sqldb.List[bool](ctx, a.q, fmt.Sprintf("SELECT true FROM %s WHERE %s::text IS DISTINCT FROM (%s::%s)::text COLLATE \"C\" LIMIT 1",
			a.table.only(), pq.QuoteIdentifier(c.Name), fillLiteral(c), a.table.column(c.Name).declared))
		if err != nil {
			return err
		}
		if len(differing) > 0 {
			a.refresh(schema.Mend)
		}
	}
	// Old values and new ones may clash while both are there.
	clashing := slices.ContainsFunc(a.table.indexes, func(x index) bool {
		return x.unique && !engine.SameColumns(x.columns, a.Key) && slices.ContainsFunc(x.columns, a.IsStale)
	})
	if a.outcome.Refresh != 0 && clashing {
		a.refresh(schema.Replace)
	} else if a.outcome.Refresh != 0 && len(a.Key) == 0 {
		a.refresh(schema.Match)
	}
	return nil
}

func fillLiteral(c schema.Column) string {
	if c.Fill == nil {
		return "NULL"
	}
	return pq.QuoteLiteral(c.Fill.Text)
}
