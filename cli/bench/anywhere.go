package bench

import "context"

func measureAnywhere(ctx context.Context, t *trial) ([]figure, error) {
	return t.anywhere(ctx, t.order())
}

// anywhere is catch-up between two primaries. pglogical refuses the replica
// identity that cdr needs, so each contender has its own source and backlog.
func (t *trial) anywhere(ctx context.Context, sides []side) ([]figure, error) {
	installed, err := hasPglogical(ctx)
	if err != nil {
		return nil, err
	}
	f := figure{name: t.name(), unit: rowsPerSecond, goal: ratioAtLeast(2), reference: pglogicalName}
	for _, s := range sides {
		if s == referenceSide && !installed {
			f.note = pglogicalMissing
			continue
		}
		if t.clusterOptions = nil; s == referenceSide {
			t.clusterOptions = pglogicalSettings
		}
		if err := t.startAfresh(ctx); err != nil {
			return nil, err
		}
		if err := t.timeBacklog(ctx, []side{s}, inQueue, &f); err != nil {
			return nil, err
		}
	}
	return []figure{f}, nil
}
