package postgres

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"

	"github.com/lib/pq"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/replicator/change"
	"cdr.example/cdr/replicator/engine/sqldb"
	"cdr.example/cdr/replicator/filter"
)

// inShare returns the condition that the rows of a share meet in table t, or "" if all do.
func (r *relation) inShare(share catalog.View) (string, error) {
	sends, err := r.spell(share.Sends, func(name string) string { name, _ = share.Receiver(name); return name })
	if err != nil {
		return "", err
	}
	takes, err := r.spell(share.Takes, func(name string) string { return name })
	return allOf(sends, takes), err
}

func (r *relation) spell(condition catalog.Condition, own func(string) string) (string, error) {
	if condition.Text == "" {
		return "", nil
	}
	p, err := filter.Parse(condition.Text)
	if err != nil {
		return "", err
	}
	return p.Guarded().Spell(func(name string) string {
		spelled := "t." + pq.QuoteIdentifier(own(name))
		switch c := r.column(own(name)); {
		case c == nil:
		case c.modifier == change.Enum:
			return spelled + "::text" // so that a string which is no label equals nothing, and is no error
		case filter.Collated(change.Column{Type: c.base}):
			return "(" + spelled + ` COLLATE "C")`
		}
		return spelled
	}), nil
}

// allOf joins the conditions that are not empty.
func allOf(conditions ...string) string {
	if conditions = slices.DeleteFunc(conditions, func(c string) bool { return c == "" }); len(conditions) == 0 {
		return ""
	}
	return "(" + strings.Join(conditions, ") AND (") + ")"
}

func (r *relation) lacksTested(share catalog.View) bool {
	return slices.ContainsFunc(share.Renamed(share.Tested()), func(name string) bool { return r.column(name) == nil })
}

// confine limits a step that removes rows to those of a share.
func (r *relation) confine(step change.Step, share catalog.View) (change.Step, error) {
	// A select is often changed because a column has gone. Nothing tells then which rows the old one had.
	if step.Keep != (catalog.View{}) && (r.lacksTested(share) || r.lacksTested(step.Keep)) {
		step.Condition = "false"
		return step, nil
	}
	inside, err := r.inShare(share)
	if err != nil {
		return step, err
	}
	kept, err := r.inShare(step.Keep)
	if kept != "" {
		kept = "(" + kept + ") IS NOT TRUE"
	}
	step.Condition = allOf(step.Condition, inside, kept)
	return step, err
}

// narrow leaves a table that has just been made like its source with the columns of a view.
func (d *database) narrow(ctx context.Context, tx *sql.Tx, table catalog.Table, view catalog.View) error {
	r, err := d.findRelation(ctx, tx, table)
	if err != nil {
		return err
	}
	// Names change in two steps, since columns may swap them.
	var drops, aside, renames []string
	for i, c := range r.columns {
		alter, column := "ALTER TABLE "+sqlName(table), pq.QuoteIdentifier(c.name)
		if name, sent := view.Receiver(c.name); !sent {
			drops = append(drops, alter+" DROP COLUMN IF EXISTS "+column+" CASCADE")
		} else if name != c.name {
			aside = append(aside, fmt.Sprintf("%s RENAME COLUMN %s TO cdr_renamed_%d", alter, column, i))
			renames = append(renames, fmt.Sprintf("%s RENAME COLUMN cdr_renamed_%d TO %s", alter, i, pq.QuoteIdentifier(name)))
		}
	}
	if err := sqldb.ExecAll(ctx, tx, slices.Concat(drops, aside, renames)...); hasState(err, "42P16") {
		return catalog.Errorf(catalog.CodeUnsupported, "cannot create %s without a column that its source is partitioned by: select that too, or create the table yourself", table)
	} else if err != nil {
		return err
	}
	return nil
}
