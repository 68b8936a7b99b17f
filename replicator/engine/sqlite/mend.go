package sqlite

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/replicator/engine"
	"cdr.example/cdr/replicator/engine/sqldb"
)

// repair is what it takes to make one table's triggers fit it again.
type repair struct {
	// was is nil for a table that is new to the log, and now for one that has left it.
	was, now *layout
	table    *definition
	// unlogged is set if writes may have gone by the triggers.
	unlogged bool
}

// mending is what it takes to have just the triggers that the published tables need.
type mending struct {
	repairs []repair
	// stale names the triggers to drop.
	stale []string
}

func (m mending) needed() bool { return len(m.repairs)+len(m.stale) > 0 }

// wanted is a table that some stream has published.
type wanted struct {
	name string
	options
}

func readTriggers(ctx context.Context, q sqldb.Querier) ([]trigger, error) {
	return sqldb.Collect(ctx, q, func(t *trigger) []any { return []any{&t.name, &t.table, &t.sql} },
		`SELECT name, tbl_name, sql FROM main.sqlite_master WHERE type = 'trigger' ORDER BY rowid`)
}

// readLayouts returns those that meet a condition.
func readLayouts(ctx context.Context, q sqldb.Querier, condition string, args ...any) (layouts []*layout, err error) {
	type stored struct {
		id   int64
		text []byte
	}
	all, err := sqldb.Collect(ctx, q, func(s *stored) []any { return []any{&s.id, &s.text} }, "SELECT id, layout FROM cdr_layouts WHERE "+condition, args...)
	for i := 0; i < len(all) && err == nil; i++ {
		layouts = append(layouts, &layout{id: all[i].id})
		err = json.Unmarshal(all[i].text, layouts[i])
	}
	return layouts, err
}

// planMending only reads.
func (d *database) planMending(ctx context.Context, q sqldb.Querier) (m mending, err error) {
	tables, err := sqldb.Collect(ctx, q, func(w *wanted) []any { return []any{&w.name, &w.whole, &w.shared} },
		`SELECT name, max(whole), max(shared) FROM cdr_published GROUP BY ref`)
	if err != nil {
		return m, err
	}
	layouts, err := readLayouts(ctx, q, "retired IS NULL")
	if err != nil {
		return m, err
	}
	triggers, err := readTriggers(ctx, q)
	if err != nil {
		return m, err
	}
	current, on, sound := map[engine.TableRef]*layout{}, map[engine.TableRef][]trigger{}, map[trigger]bool{}
	for _, l := range layouts {
		current[refOf(l.Table)] = l
	}
	for _, t := range triggers {
		on[refOf(t.table)] = append(on[refOf(t.table)], t)
	}
	for _, w := range tables {
		ref := refOf(w.name)
		r := repair{was: current[ref]}
		// One that is absent keeps its layout, by which it is known to have been away.
		delete(current, ref)
		if r.table, err = d.define(ctx, q, w.name); err != nil && catalog.CodeOf(err) != catalog.CodeUnsupported {
			return m, err
		} else if r.table == nil || !r.table.locatable() {
			continue
		}
		if r.now = newLayout(r.table, w.options); !r.examine(on[ref]) {
			m.repairs = append(m.repairs, r)
			continue
		}
		for _, t := range r.was.triggers() {
			sound[t] = true
		}
	}
	for _, l := range current {
		m.repairs = append(m.repairs, repair{was: l})
	}
	for _, t := range triggers {
		if t.ours() && !sound[t] {
			m.stale = append(m.stale, t.name)
		}
	}
	return m, nil
}

// examine looks at the table's triggers, in the order in which they were made, and reports whether all is well.
// The newest fires first. Ours should, to log writes in their order; and one that ends its statement with RAISE would keep them from firing.
func (r *repair) examine(triggers []trigger) (sound bool) {
	if r.was == nil {
		return false
	}
	r.now.id = r.was.id
	sound = reflect.DeepEqual(r.was, r.now)
	for _, own := range r.was.triggers() {
		sound = sound && slices.Contains(triggers, own)
		r.unlogged = r.unlogged || !slices.ContainsFunc(triggers, func(t trigger) bool { return t.name == own.name })
	}
	for _, t := range triggers[slices.IndexFunc(triggers, trigger.ours)+1:] {
		if text := parseDDL(t.sql); !t.ours() && text.has("AFTER") {
			sound, r.unlogged = false, r.unlogged || text.has("RAISE", "(", "IGNORE") || text.has("RAISE", "(", "FAIL")
		}
	}
	return sound && !r.unlogged
}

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

// locatable reports whether triggers can find a row of the table.
func (t *definition) locatable() bool { return t.withoutRowID || t.rowID() != "" }

// checkSending says why a table's changes cannot be logged.
func (d *database) checkSending(ctx context.Context, q sqldb.Querier, t *definition) error {
	table := t.table()
	if !t.locatable() {
		return catalog.Errorf(catalog.CodeUnsupported, "%s in database %s has columns named %s, which hide its rowid: rename one", table.Name, d.file.Name, commas(rowIDNames))
	}
	var nulls []string
	for _, c := range t.columns {
		if c.keyPlace > 0 && !c.notNull && t.alias() == "" {
			nulls = append(nulls, quote(c.name)+" IS NULL")
		}
	}
	var found bool
	err := q.QueryRowContext(ctx, "SELECT EXISTS (SELECT 1 FROM "+table.SQL+" WHERE "+cmp.Or(strings.Join(nulls, " OR "), "0")+")").Scan(&found)
	if found {
		return catalog.Errorf(catalog.CodeNoKey, "%s in database %s has a row with NULL in its primary key, which tells it from no other: give it a key, or delete it", table.Name, d.file.Name)
	}
	return err
}
