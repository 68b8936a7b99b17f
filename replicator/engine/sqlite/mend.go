package sqlite

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"cdr.example/cdr/replicator/engine/sqldb"
)

// mend needs the write lock.
func (d *database) mend(ctx context.Context, q sqldb.Querier) error {
	m, err := d.planMending(ctx, q)
	if err != nil || !m.needed() {
		return err
	}
	var trusted int64
	if err := q.QueryRowContext(ctx, "SELECT max(coalesce(min(confirmed), 0), ?) FROM cdr_streams", d.trusted.Load()).Scan(&trusted); err != nil {
		return err
	}
	err = sqldb.ExecAll(ctx, q, each(m.stale, func(name string) string { return "DROP TRIGGER main." + quote(name) })...)
	for i := 0; i < len(m.repairs) && err == nil; i++ {
		err = m.repairs[i].carryOut(ctx, q, trusted)
	}
	return err
}

// carryOut is given the last entry that is known to have been written by triggers that fitted.
func (r repair) carryOut(ctx context.Context, q sqldb.Querier, trusted int64) error {
	if r.now != nil {
		if err := r.now.install(ctx, q); err != nil {
			return err
		}
	}
	if r.was == nil {
		return nil
	}
	_, err := q.ExecContext(ctx, "UPDATE cdr_layouts SET retired = (SELECT coalesce(max(id), 0) FROM cdr_log) WHERE id = ?", r.was.id)
	if r.now == nil || err != nil {
		return err
	}
	return r.makeUp(ctx, q, trusted)
}

func (l *layout) install(ctx context.Context, q sqldb.Querier) error {
	text, err := json.Marshal(l)
	if err == nil {
		err = q.QueryRowContext(ctx, "INSERT INTO cdr_layouts (layout) VALUES (?) RETURNING id", string(text)).Scan(&l.id)
	}
	if err == nil {
		err = widenLog(ctx, q, l.values())
	}
	if err != nil {
		return err
	}
	return sqldb.ExecAll(ctx, q, each(l.triggers(), func(t trigger) string { return t.sql })...)
}

// maxRelogged is the most rows that are logged again, rather than their table copied.
const maxRelogged = 100_000

// makeUp logs what the old triggers may have missed.
func (r repair) makeUp(ctx context.Context, q sqldb.Querier, trusted int64) error {
	added := r.table.columns[min(r.was.Width, len(r.table.columns)):]
	filled := slices.ContainsFunc(added, func(c column) bool { return c.fallback.Valid && !strings.EqualFold(c.fallback.String, "NULL") })
	unwatched := slices.ContainsFunc(r.now.Claims, func(c claim) bool {
		return !slices.ContainsFunc(r.was.Claims, func(old claim) bool { return old.Clash == c.Clash })
	})
	written := fmt.Sprintf("FROM cdr_log WHERE id > %d AND code IN (%d, %d)", trusted, r.was.code(inserted), r.was.code(updated))
	var writes int
	err := q.QueryRowContext(ctx, "SELECT count(*) "+written).Scan(&writes)
	switch {
	case err != nil:
		return err
	case r.unlogged || filled:
	case writes == 0 || !unwatched && len(added) == 0:
		return nil
	case !unwatched && r.was.KeyLen > 0 && r.was.KeyLen <= maxValues && slices.Equal(r.was.key(), r.now.key()) && writes <= maxRelogged:
		return r.now.logAgain(ctx, q, written)
	}
	return addEntry(ctx, q, r.now.code(missed))
}

// logAgain logs the rows that some entries have written, as updates that leave them as they are.
func (l *layout) logAgain(ctx context.Context, q sqldb.Querier, written string) error {
	key := commas(valueColumns(l.KeyLen))
	ids, err := sqldb.List[int64](ctx, q, "SELECT max(id) "+written+" GROUP BY "+key+" ORDER BY 1")
	found := fmt.Sprintf("(%s) = (SELECT %s FROM cdr_log WHERE id = ?1)", commas(each(l.key(), quote)), key)
	statements := l.entry(updated, "(SELECT day FROM cdr_log WHERE id = ?1), NULL", columnsOf("", slices.Concat(l.Image, l.old())), l.from(found))
	for i := 0; i < len(ids) && err == nil; i++ {
		_, err = q.ExecContext(ctx, statements, ids[i])
	}
	return err
}
