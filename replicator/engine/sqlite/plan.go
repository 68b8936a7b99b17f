package sqlite

import (
	"context"
	"encoding/json"
	"hash/maphash"
	"reflect"
	"slices"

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
	// ddl is a hash of all that sqlite_master says of it.
	ddl uint64
}

// soundTable is one whose triggers were found to fit it, with their layout.
type soundTable struct {
	wanted
	layout int64
}

var ddlSeed = maphash.MakeSeed()

func readWanted(ctx context.Context, q sqldb.Querier) ([]wanted, error) {
	type object struct{ table, sql string }
	objects, err := sqldb.Collect(ctx, q, func(o *object) []any { return []any{&o.table, &o.sql} }, `SELECT tbl_name, coalesce(sql, '') FROM main.sqlite_master ORDER BY rowid`)
	if err != nil {
		return nil, err
	}
	hashes := map[engine.TableRef]uint64{}
	for _, o := range objects {
		hashes[refOf(o.table)] = hashes[refOf(o.table)]*31 + maphash.String(ddlSeed, o.sql)
	}
	tables, err := sqldb.Collect(ctx, q, func(w *wanted) []any { return []any{&w.name, &w.whole, &w.shared} },
		`SELECT name, max(whole), max(shared) FROM cdr_published GROUP BY ref`)
	for i, w := range tables {
		tables[i].ddl = hashes[refOf(w.name)]
	}
	return tables, err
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
	tables, err := readWanted(ctx, q)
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
	current, on, sound := map[engine.TableRef]*layout{}, map[engine.TableRef][]trigger{}, map[engine.TableRef]bool{}
	for _, l := range layouts {
		current[refOf(l.Table)] = l
	}
	for _, t := range triggers {
		on[refOf(t.table)] = append(on[refOf(t.table)], t)
	}
	for _, w := range tables {
		ref := refOf(w.name)
		r := repair{was: current[ref]}
		if sound[ref], err = d.inspect(ctx, q, w, &r, on[ref]); err != nil {
			return m, err
		}
		// One that is absent keeps its layout, by which it is known to have been away.
		if delete(current, ref); !sound[ref] && r.now != nil {
			m.repairs = append(m.repairs, r)
		}
	}
	for _, l := range current {
		m.repairs = append(m.repairs, repair{was: l})
	}
	for _, t := range triggers {
		if t.ours() && !sound[refOf(t.table)] {
			m.stale = append(m.stale, t.name)
		}
	}
	return m, nil
}

// inspect reports whether a table's triggers fit it. Otherwise it fills in the repair, unless the table is absent.
func (d *database) inspect(ctx context.Context, q sqldb.Querier, w wanted, r *repair, triggers []trigger) (sound bool, err error) {
	if known, _ := d.sound.Load(w.name); r.was != nil && known == (soundTable{w, r.was.id}) {
		return true, nil
	}
	if r.table, err = d.define(ctx, q, w.name); catalog.CodeOf(err) == catalog.CodeUnsupported {
		return false, nil
	} else if err != nil || r.table == nil || !r.table.locatable() {
		return false, err
	}
	if r.now = newLayout(r.table, w.options); !r.examine(triggers) {
		return false, nil
	}
	d.sound.Store(w.name, soundTable{w, r.was.id})
	return true, nil
}

// examine looks at the table's triggers, in the order in which they were made, and reports whether all is well.
// The newest fires first. Ours should, to log writes in their order; and one that ends its statement with RAISE would keep them from firing.
func (r *repair) examine(triggers []trigger) (sound bool) {
	if r.was == nil {
		return false
	}
	r.now.id = r.was.id
	logging := r.was.triggers()
	// Another table's may have come along with a rename.
	sound = reflect.DeepEqual(r.was, r.now) && !slices.ContainsFunc(triggers, func(t trigger) bool { return t.ours() && !slices.Contains(logging, t) })
	for _, own := range logging {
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
