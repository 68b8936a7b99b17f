package postgres

import (
	"context"
	"fmt"
	"strings"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/replicator/engine/postgres/blueprint"
	"cdr.example/cdr/replicator/engine/sqldb"
	"cdr.example/cdr/replicator/schema"
)

func (a *alterer) alterPartitions(ctx context.Context) error {
	if len(a.Removed)+len(a.Added) == 0 || a.Blueprint == nil || len(a.outcome.Undone) > 0 {
		return nil
	}
	own, err := blueprint.Draw(ctx, a.d.planned(a.q), a.table.oid)
	for i := 0; i < len(a.Removed) && err == nil; i++ {
		err = a.removePartition(ctx, own, a.Removed[i])
	}
	// Without Follow, a row that finds no partition holds the lane.
	if err != nil || a.editor == nil {
		return err
	}
	if own, err = blueprint.Draw(ctx, a.d.planned(a.q), a.table.oid); err != nil {
		return err
	}
	return a.editor.AddPartitions(ctx, own, a.Added, func(statement string) (bool, error) { return a.addPartition(ctx, statement) })
}

// removePartition takes the rows of a partition that has left the source out of the table. Its like here becomes a table of its own.
func (a *alterer) removePartition(ctx context.Context, own blueprint.Blueprint, bound string) error {
	if a.Mixed {
		a.refresh(schema.Match)
		return nil
	}
	// What a default partition holds depends on the others, and a hash has no condition that another table could use.
	bounded := bound != "DEFAULT" && !strings.HasPrefix(bound, "FOR VALUES WITH")
	if name, found := own.Partition(a.source, bound); found {
		if bound == "DEFAULT" {
			a.refresh(schema.Match)
		}
		return a.need(ctx, catalog.CodeNoTable, fmt.Sprintf("ALTER TABLE %s DETACH PARTITION %s", sqlName(a.Table), sqlName(name)))
	}
	refusal, err := a.try(ctx, fmt.Sprintf(
		"CREATE TEMP TABLE cdr_whole (LIKE %s) PARTITION BY %s; CREATE TEMP TABLE cdr_part PARTITION OF pg_temp.cdr_whole %s", sqlName(a.Table), a.source.PartitionKey(), bound))
	if err != nil || refusal != nil {
		a.refresh(schema.Match)
		return err
	}
	var condition string
	if err = a.q.QueryRowContext(ctx, `SELECT coalesce(pg_get_partition_constraintdef('pg_temp.cdr_part'::regclass), '')`).Scan(&condition); err != nil {
		return err
	}
	if !bounded {
		a.refresh(schema.Match)
		condition = "false"
	}
	return sqldb.ExecAll(ctx, a.q, "DROP TABLE pg_temp.cdr_whole", a.table.truncate(condition))
}

// addPartition reports whether the partition was made. It is not if the table has its own for those rows.
func (a *alterer) addPartition(ctx context.Context, statement string) (made bool, err error) {
	refusal, err := a.try(ctx, statement)
	switch {
	case refusal == nil:
		return err == nil, err
	case hasState(refusal, stateBadDefinition), hasState(refusal, stateCheckViolation) && a.Mixed:
		return false, err
	case hasState(refusal, stateCheckViolation):
		// The default partition has rows that the source has moved since.
		err = a.empty(ctx)
	}
	if err == nil {
		err = a.need(ctx, catalog.CodeNoTable, statement)
	}
	return err == nil, err
}
