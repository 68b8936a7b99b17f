package postgres

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/lib/pq"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/replicator/change"
	"cdr.example/cdr/replicator/engine"
)

func (t *target) Show(ctx context.Context, name catalog.Table, shape *change.Shape, rows []change.Row, clashing bool) ([]engine.Pair, error) {
	_, w, err := t.writerOf(ctx, name, shape)
	if err != nil {
		return nil, t.failure(ctx, err)
	}
	st := statement{name: "show", slots: func() []slot { return w.slots("f", len(w.fields)) }, sql: w.showPairs, numbered: true}
	if clashing {
		st.name, st.sql = "clashes", w.showClashes
	}
	var columns []string
	for _, i := range w.tableOrder() {
		columns = append(columns, w.fields[i].name)
	}
	var pairs []engine.Pair
	var malformed error
	err = t.send(ctx, w, st, w.shown(rows), func(first int, values [][]byte) {
		pair := engine.Pair{Index: rowIndex(first, values[2]), Columns: columns}
		if err := json.Unmarshal(values[0], &pair.Incoming); err != nil {
			malformed = err
		} else if w.foreign != nil {
			w.showUnfit(pair.Incoming, rows[pair.Index])
		}
		if values[1] != nil && malformed == nil {
			malformed = json.Unmarshal(values[1], &pair.Local)
		}
		pairs = append(pairs, pair)
	})
	if err == nil {
		err = t.flush(ctx)
	}
	if err != nil {
		return nil, t.failure(ctx, err)
	}
	return pairs, malformed
}

// tableOrder lists the fields as the table orders its columns.
func (l *layout) tableOrder() (order []int) {
	for _, c := range l.columns {
		if i := slices.IndexFunc(l.fields, func(f field) bool { return f.name == c.name }); i >= 0 {
			order = append(order, i)
		}
	}
	return order
}

// image is a JSON array of the values that value spells.
func (l *layout) image(value func(i int, f field) string) string {
	var terms []string
	for _, i := range l.tableOrder() {
		f := l.fields[i]
		term := fmt.Sprintf("to_json(%s)", value(i, f))
		if !slices.Contains([]string{"bool", "int2", "int4", "int8", "uuid", "date", "timestamp", "timestamptz"}, f.base) {
			term = fmt.Sprintf("CASE WHEN octet_length(%s::text) > %d THEN to_json('<' || octet_length(%[1]s::text) || %[3]s) ELSE %[4]s END",
				value(i, f), engine.LargeValue, pq.QuoteLiteral(" bytes of "+f.base+">"), term)
		}
		terms = append(terms, term)
	}
	return "to_json(ARRAY[" + strings.Join(terms, ", ") + "]::json[])"
}

// showing selects the incoming row, the local one that meets a condition, and v.n.
func (l *layout) showing(join, condition string) string {
	incoming := l.image(func(i int, f field) string {
		if f.generated != "" {
			return "NULL::text"
		}
		return fmt.Sprintf("v.f%d", i)
	})
	local := l.image(func(_ int, f field) string { return "t." + pq.QuoteIdentifier(f.name) })
	return fmt.Sprintf("SELECT %s, CASE WHEN t.ctid IS NOT NULL THEN %s END, v.n FROM v %s %s t ON %s", incoming, local, join, l.only(), condition)
}

func (l *layout) showPairs() string {
	if l.shape.KeyLen == 0 {
		return l.showing("LEFT JOIN", "false")
	}
	return l.showing("LEFT JOIN", l.found("f"))
}

func (l *layout) showClashes() string {
	selects := []string{l.showing("JOIN", "false")}
	for _, x := range l.indexes {
		sent := !slices.ContainsFunc(x.columns, func(name string) bool {
			return !slices.ContainsFunc(l.fields, func(f field) bool { return f.name == name && f.generated == "" })
		})
		if by := *l; x.unique && sent && l.shape.KeyLen > 0 && !engine.SameColumns(x.columns, l.lookup.columns) {
			by.lookup = &x
			selects = append(selects, l.showing("JOIN", by.found("f")+" AND NOT ("+l.found("f")+")"))
		}
	}
	return strings.Join(selects, " UNION ALL ")
}
