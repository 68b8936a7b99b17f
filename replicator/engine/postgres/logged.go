package postgres

import (
	"errors"
	"slices"
	"strings"

	"github.com/jackc/pglogrepl"

	"cdr.example/cdr/replicator/change"
	"cdr.example/cdr/replicator/engine"
	"cdr.example/cdr/replicator/engine/sqldb"
)

// logged is a relation as the log last described it.
type logged struct {
	oid uint32
	// ours is its name if it is in the schema cdr.
	ours    string
	columns []change.Column
	// replica names the columns of its replica identity; with full, that is all of them.
	replica []string
	full    bool
	// root is the partitioned table that it now belongs to, or itself; zero if it has been dropped.
	root uint32
	// indexes lists those that it has now, if full. The log then does not say what its key is.
	indexes []index

	// examined is set once its table's definition has been read since.
	examined bool
	binding
}

func (d *decoder) relation(m *pglogrepl.RelationMessage) error {
	rel := &logged{oid: m.RelationID, full: string(m.ReplicaIdentity) == identityFull}
	if m.Namespace == "cdr" {
		rel.ours = m.RelationName
	} else if err := d.source.AwaitVisible(d.ctx, []engine.TxnID{d.txn}); err != nil {
		// A commit is logged before others see it, and may have made this partition, or a type.
		return err
	}
	for _, c := range m.Columns {
		t, err := d.source.resolveType(d.ctx, d.source.pool, c.DataType, c.TypeModifier)
		if errors.Is(err, errNoType) {
			t, err = pgType{base: d.typeNames[c.DataType], modifier: c.TypeModifier}, nil
		}
		if err != nil {
			return err
		}
		if t.textOnly {
			d.source.text.Store(true)
		}
		rel.columns = append(rel.columns, change.Column{Name: c.Name, Type: t.base, Modifier: t.modifier})
		if c.Flags&1 != 0 {
			rel.replica = append(rel.replica, c.Name)
		}
	}
	if err := d.checkFormat(); err != nil {
		return err
	}
	d.relations[rel.oid] = rel
	q := d.source.planned(d.source.pool)
	err := q.QueryRowContext(d.ctx, `SELECT coalesce((SELECT coalesce(pg_partition_root(oid)::oid, oid) FROM pg_class WHERE oid = $1), 0)`, rel.oid).Scan(&rel.root)
	if err == nil && rel.full {
		rel.indexes, err = readIndexes(d.ctx, q, rel.oid)
	}
	return err
}

// checkFormat ends a binary stream once a table needs text, here or in a copy:
// a chunk can only be merged with changes of its own format.
func (d *decoder) checkFormat() error {
	if d.format == d.source.format() {
		return nil
	}
	return &engine.Waiting{Reason: "opening the log again, to read it as text"}
}

// attribute finds the published table that a relation's rows belong to just now,
// and reports whether they are wanted.
func (d *decoder) attribute(rel *logged) (wanted bool, err error) {
	table := d.tableOf(rel)
	if table != nil && table == rel.table && (!rel.early || table.Passage.Covers(d.final)) {
		return true, nil
	}
	if table != nil && table.Follows() && !rel.examined {
		if err := d.sink.Examine(table.Ref, change.Position(d.final), 0); err != nil {
			return false, err
		}
		table, rel.examined = d.tableOf(rel), true
	}
	return table != nil && d.bind(rel, table), nil
}

func (d *decoder) tableOf(rel *logged) *engine.Published {
	table := d.sink.Table(engine.TableRef(rel.oid))
	if table == nil && rel.root != rel.oid {
		// A definition that has been read since lists all the partitions.
		if table = d.sink.Table(engine.TableRef(rel.root)); table != nil && table.Follows() && rel.examined {
			return nil
		}
	}
	if table != nil && rel.root != 0 && rel.oid != uint32(table.Ref) && rel.root != uint32(table.Ref) {
		return nil // a partition that has been detached
	}
	return table
}

// truncate passes on a TRUNCATE. The log names the partitions, never their table.
func (d *decoder) truncate(relations []uint32) error {
	var tables []engine.TableRef
	leaves := map[engine.TableRef][]uint32{}
	for _, oid := range relations {
		rel := d.relations[oid]
		if rel == nil {
			continue
		}
		if wanted, err := d.attribute(rel); err != nil {
			return err
		} else if !wanted {
			continue
		}
		ref := rel.table.Ref
		if leaves[ref] = append(leaves[ref], oid); len(leaves[ref]) == 1 {
			tables = append(tables, ref)
		}
	}
	for _, table := range tables {
		c, err := d.truncation(uint32(table), leaves[table])
		if err == nil {
			err = d.sink.Change(table, new(change.Shape), c, nil)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// truncation says what emptying some leaves does to their table.
func (d *decoder) truncation(table uint32, emptied []uint32) (change.Change, error) {
	if emptied[0] == table {
		return change.Change{Op: change.Truncate}, nil
	}
	all, err := leavesOf(d.ctx, d.source.pool, table)
	if err != nil || !slices.ContainsFunc(all, func(leaf uint32) bool { return !slices.Contains(emptied, leaf) }) {
		return change.Change{Op: change.Truncate}, err
	}
	var conditions []string
	for _, leaf := range emptied {
		// A hash partition's condition holds an OID, and a default partition's may
		// have changed since; a partition that is gone has none.
		found, err := sqldb.List[string](d.ctx, d.source.pool, `
			SELECT condition FROM pg_get_partition_constraintdef($1::oid) condition
			WHERE condition IS NOT NULL AND pg_partition_root($1::oid) = $2::oid AND NOT EXISTS (
				SELECT FROM pg_partition_ancestors($1::oid) a JOIN pg_inherits i ON i.inhrelid = a.relid
				JOIN pg_partitioned_table p ON p.partrelid = i.inhparent WHERE p.partstrat = 'h' OR p.partdefid = a.relid)`, leaf, table)
		if err != nil || len(found) == 0 {
			return change.Change{Op: change.Recopy}, err
		}
		conditions = append(conditions, "("+found[0]+")")
	}
	return change.Change{Op: change.Truncate, Old: change.Row(strings.Join(conditions, " OR "))}, nil
}
