package postgres

import (
	"context"
	"database/sql"
	"errors"

	"github.com/lib/pq"

	"cdr.example/cdr/replicator/engine"
	"cdr.example/cdr/replicator/engine/sqldb"
)

// adopt publishes the new partitions of tables that are published leaf by leaf, if
// they have never had a row, so that no row has been missed. It returns the ones
// that it cannot lock just now, and why.
func (s *source) adopt(ctx context.Context, tables []engine.Named) (later []int64, waiting string, err error) {
	for _, table := range tables {
		if !table.Partitioned {
			continue
		}
		leaves, err := s.unpublishedLeaves(ctx, uint32(table.Ref))
		for i := 0; i < len(leaves) && err == nil; i++ {
			if err = s.adoptLeaf(ctx, leaves[i]); errors.As(err, new(*engine.Waiting)) {
				later, waiting, err = append(later, int64(leaves[i])), "a new partition is not followed yet: "+err.Error(), nil
			}
		}
		if err != nil {
			return nil, "", err
		}
	}
	return later, waiting, nil
}

func (s *source) unpublishedLeaves(ctx context.Context, root uint32) ([]uint32, error) {
	leaves, err := leavesOf(ctx, s.planned(s.pool), root)
	if err != nil {
		return nil, err
	}
	return sqldb.List[uint32](ctx, s.planned(s.pool), `
		SELECT leaf FROM unnest($3::oid[]) leaf WHERE NOT EXISTS (
			SELECT FROM pg_publication_rel r JOIN pg_publication p ON p.oid = r.prpubid WHERE p.pubname = $1 AND r.prrelid IN ($2::oid, leaf))`,
		s.name, root, pq.Array(oids(leaves)))
}

func (s *source) adoptLeaf(ctx context.Context, oid uint32) error {
	leaf, err := s.readRelation(ctx, s.pool, oid)
	if err != nil {
		return err
	}
	if s.checkLeaf(leaf, true) != nil || !leaf.owned {
		return nil //nolint:nilerr // it stays unpublished, which Verify reports
	}
	if unused, err := neverWritten(ctx, s.pool, leaf); !unused {
		return err
	}
	return s.withLock(ctx, leaf, lockOutEveryone, func(tx *sql.Tx) error {
		if unused, err := neverWritten(ctx, tx, leaf); !unused {
			return err
		}
		plan := publishing{members: []*relation{leaf}}
		if leaf.identity != identityFull {
			plan.needFull = plan.members
		}
		return s.publish(ctx, tx, plan)
	})
}

// neverWritten is stricter than empty: the delete of a row that another site has may have been missed.
func neverWritten(ctx context.Context, q sqldb.Querier, r *relation) (unused bool, err error) {
	err = q.QueryRowContext(ctx, "SELECT coalesce(pg_relation_size($1::oid) = 0, false)", r.oid).Scan(&unused)
	return unused, err
}
