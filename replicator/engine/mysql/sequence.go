package mysql

import (
	"context"
	"fmt"
	"math"
	"slices"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/replicator/engine"
	"cdr.example/cdr/replicator/engine/sqldb"
)

// counted returns the column of a table's key that has AUTO_INCREMENT, or nil.
func counted(t *sqldb.Table) *sqldb.Column {
	for _, name := range t.Key() {
		if c := t.Column(name); c.Counted {
			return c
		}
	}
	return nil
}

func (dialect) Counter(ctx context.Context, q sqldb.Querier, t *sqldb.Table) (c sqldb.Counter, err error) {
	_, next, err := showCreate(ctx, q, t.Name.Name)
	if c.Last = int64(min(next-1, math.MaxInt64)); err == nil {
		err = q.QueryRowContext(ctx, "SELECT @@auto_increment_increment, @@auto_increment_offset").Scan(&c.Step, &c.Offset)
	}
	return c, err
}

// Interleave only checks the step and offset. They are the server's, for all its databases, and
// the application's open connections would keep the old ones.
func (s *source) Interleave(ctx context.Context, table catalog.Table, spacing engine.Spacing) (engine.Highs, error) {
	t, err := dialect{s.database}.Table(ctx, s.pool, table, 0)
	if err != nil || counted(t) == nil {
		return nil, s.Explain("interleave the keys of "+table.String(), err)
	}
	column := counted(t).Name
	wrong, err := s.misspaced(ctx, t.Name, spacing)
	if wrong != "" {
		return nil, catalog.Errorf(catalog.CodeNotLogged, "%s", wrong)
	}
	var high int64
	if err == nil {
		high, err = s.raiseCounter(ctx, t, column, spacing.Above[column])
	}
	if err == nil {
		err = dialect{s.database}.Install(ctx)
	}
	if err == nil {
		_, err = s.pool.ExecContext(ctx, s.ourSQL("REPLACE INTO $.spacings VALUES (?, ?, ?, ?)"), s.name, uint64(s.refOf(t.Name.Name)), spacing.Step, spacing.Offset)
	}
	return engine.Highs{column: high}, s.Explain("interleave the keys of "+table.String(), err)
}

// misspaced says what to do unless new sessions number rows by a spacing: as all in the server do, or through init_connect.
func (s *source) misspaced(ctx context.Context, table catalog.Table, spacing engine.Spacing) (fix string, err error) {
	var right bool
	offset := (spacing.Offset+spacing.Step-1)%spacing.Step + 1
	err = s.pool.QueryRowContext(ctx, `SELECT (?, ?) IN ((@@global.auto_increment_increment, @@global.auto_increment_offset),
		(@@session.auto_increment_increment, @@session.auto_increment_offset))`, spacing.Step, offset).Scan(&right)
	if right || err != nil {
		return "", err
	}
	return fmt.Sprintf("%s in database %s could give a new row the same key as another primary: run SET GLOBAL auto_increment_increment = %d, GLOBAL auto_increment_offset = %d, "+
		"put both in the server's configuration, and have the application connect again", table, s.Name, spacing.Step, offset), nil
}

// raiseCounter has a table number its rows above a value. It returns the highest that it had given, or holds.
func (s *source) raiseCounter(ctx context.Context, t *sqldb.Table, column string, above int64) (high int64, err error) {
	conn, release, err := s.impatient(ctx)
	if err != nil {
		return 0, err
	}
	defer release()
	_, next, err := showCreate(ctx, conn, t.Name.Name)
	if err == nil {
		err = conn.QueryRowContext(ctx, fmt.Sprintf("SELECT CAST(LEAST(COALESCE(MAX(%s), 0), 9000000000000000000) AS SIGNED) FROM %s", quote(column), t.SQL)).Scan(&high)
	}
	if high = max(high, int64(min(next-1, math.MaxInt64))); err == nil && high < above {
		err = sqldb.ExecAll(ctx, conn, fmt.Sprintf("ALTER TABLE %s AUTO_INCREMENT = %d", t.SQL, uint64(above)+1))
	}
	return high, s.orWaiting(ctx, err, "before it can raise the AUTO_INCREMENT of "+t.Name.String())
}

// checkSpacings says so if the server has lost what Interleave found, as it does on a restart after a mere SET GLOBAL.
func (s *source) checkSpacings(ctx context.Context, tables []engine.Named) (fix string, err error) {
	type noted struct {
		ref engine.TableRef
		engine.Spacing
	}
	all, err := sqldb.Collect(ctx, s.pool, func(n *noted) []any { return []any{&n.ref, &n.Step, &n.Offset} },
		s.ourSQL("SELECT MIN(ref), step, place FROM $.spacings WHERE stream = ? GROUP BY step, place"), s.name)
	for i := 0; i < len(all) && err == nil && fix == ""; i++ {
		if at := slices.IndexFunc(tables, func(t engine.Named) bool { return t.Ref == all[i].ref }); at >= 0 {
			fix, err = s.misspaced(ctx, tables[at].Name, all[i].Spacing)
		}
	}
	if notInstalled(err) {
		return "", s.lostMarkers()
	}
	return fix, err
}
