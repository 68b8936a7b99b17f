package blueprint

import (
	"context"
	"database/sql"
	_ "embed" // the catalog queries
	"errors"
	"fmt"
	"slices"

	"cdr.example/cdr/catalog"
)

var (
	//go:embed views.sql
	viewsSQL string
	//go:embed names.sql
	namesSQL string
	//go:embed table.sql
	tableSQL string
	//go:embed object.sql
	objectSQL string
)

// Draw reads the blueprint of the table with the given OID from the catalogs.
// It draws even what Build cannot make, since a target may have it already.
func Draw(ctx context.Context, tx Tx, table uint32) (Blueprint, error) {
	var quoting string
	err := tx.QueryRowContext(ctx, `SELECT current_setting('quote_all_identifiers'),
		set_config('quote_all_identifiers', 'on', true)`).Scan(&quoting, new(string))
	if err != nil {
		return Blueprint{}, fmt.Errorf("quote identifiers: %w", err)
	}
	b, err := draw(ctx, tx, table)
	_, restoring := tx.ExecContext(ctx, `SELECT set_config('quote_all_identifiers', $1, true)`, quoting)
	if err == nil && restoring != nil {
		err = fmt.Errorf("restore quoting: %w", restoring)
	}
	return b, err
}

func draw(ctx context.Context, tx Tx, oid uint32) (Blueprint, error) {
	root, err := drawTable(ctx, tx, oid, nil)
	if err != nil {
		return Blueprint{}, err
	}
	objects, err := drawObjects(ctx, tx, root)
	return Blueprint{Table: root, Objects: objects}, err
}

// drawTable reads a table and its partitions. inherited holds its parent's indexes.
func drawTable(ctx context.Context, tx Tx, oid uint32, inherited []index) (table, error) {
	var t struct {
		table
		Children []uint32
	}
	err := queryJSON(ctx, tx, &t, viewsSQL+tableSQL, oid)
	if errors.Is(err, sql.ErrNoRows) {
		return table{}, catalog.Errorf(catalog.CodeNoTable, "there is no table with OID %d; it may have been dropped", oid)
	}
	if err != nil {
		return table{}, fmt.Errorf("read table definition: %w", err)
	}
	for i, own := range t.Indexes {
		partOfKey := slices.ContainsFunc(inherited, func(p index) bool { return p.Key && p.Name == own.Parent })
		t.Indexes[i].Key = own.Key || partOfKey
	}
	for _, child := range t.Children {
		partition, err := drawTable(ctx, tx, child, t.Indexes)
		if err != nil {
			return table{}, err
		}
		t.Partitions = append(t.Partitions, partition)
	}
	return t.table, nil
}

// drawObjects follows the needs of a table to their ends.
func drawObjects(ctx context.Context, tx Tx, root table) (map[objectID]object, error) {
	var wanted []objectID
	seen := map[objectID]bool{}
	for _, t := range root.tree() {
		wanted = append(wanted, needsOf(t.clauses())...)
		seen[t.ID] = true
		for _, s := range t.sequences() {
			seen[s.ID] = true
		}
	}
	objects := map[objectID]object{}
	query := viewsSQL + ", names AS (" + namesSQL + ")\n" + objectSQL
	for ; len(wanted) > 0; wanted = wanted[1:] {
		id := wanted[0]
		if seen[id] {
			continue
		}
		var o object
		if err := queryJSON(ctx, tx, &o, query, id); err != nil {
			return nil, fmt.Errorf("read what table %s needs: %w", quote(root.Table), err)
		}
		objects[id], seen[id] = o, true
		wanted = append(append(wanted, o.Needs...), needsOf(o.Options)...)
	}
	return objects, nil
}

func (t table) clauses() []clause {
	clauses := append([]clause{t.PartitionBy}, t.Checks...)
	for _, c := range t.Columns {
		clauses = append(clauses, c.Type, c.Default, c.Generated)
	}
	for _, i := range t.Indexes {
		clauses = append(clauses, i.Definition)
	}
	return clauses
}

func needsOf(clauses []clause) []objectID {
	var needs []objectID
	for _, c := range clauses {
		needs = append(needs, c.Needs...)
	}
	return needs
}
