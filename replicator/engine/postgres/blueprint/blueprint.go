// Package blueprint carries the definition of a PostgreSQL table from one
// database to another. Draw reads it from the source's catalogs, and Build makes
// the table at a target, with whatever it needs that the target lacks.
//
// The source's own deparser writes all expressions, with every identifier
// quoted, because the target's version may reserve other words. A blueprint
// therefore holds SQL that Build runs: take one only from a trusted server.
//
// These are never made: foreign keys, triggers, policies, grants, comments,
// storage settings of tables, functions, and NOT VALID constraints, which old
// rows may break in the first copy or in any later one.
//
// Both functions need search_path=pg_catalog and standard_conforming_strings=on,
// and the same DateStyle and IntervalStyle on both sides.
package blueprint

import (
	"context"
	"database/sql"
	"encoding/json"

	"cdr.example/cdr/catalog"
	"github.com/lib/pq"
)

// Blueprint is what it takes to make one table. It travels as JSON.
type Blueprint struct {
	Table table
	// Objects holds all that the table needs, directly or not, apart from what
	// is built in and what is part of the table itself.
	Objects map[objectID]object
}

// objectID is "catalog OID:object OID" at the source.
type objectID string

// clause is a piece of SQL, and the objects without which it cannot run.
type clause struct {
	SQL   string
	Needs []objectID `json:",omitempty"`
}

// object is something outside the table, which keeps its schema and name.
type object struct {
	Kind kind
	// Catalog, Name and Identity find it in any database. Identity is qualified
	// and has no quotes, since quoting differs between versions.
	Catalog  uint32
	Name     string
	Identity string
	Schema   string `json:",omitempty"`
	// Extension names the extension that supplies it, and is then its only need.
	Extension string     `json:",omitempty"`
	Needs     []objectID `json:",omitempty"`
	// Create, those Options whose needs can be met, and Close are the statement
	// that makes it. Create is empty for what we do not make.
	Create  string   `json:",omitempty"`
	Options []clause `json:",omitempty"`
	Close   string   `json:",omitempty"`
	Owner   string   `json:",omitempty"`
	// Multirange is the quoted name of the type that comes with a range.
	Multirange string `json:",omitempty"`
}

// kind is an object's type, as pg_identify_object gives it.
type kind string

const (
	kindSchema    kind = "schema"
	kindExtension kind = "extension"
	kindSequence  kind = "sequence"
	kindTable     kind = "table"
)

// relation is a table or sequence that moves when the table does.
type relation struct {
	ID objectID
	catalog.Table
	// Literal is the regclass constant by which expressions refer to it.
	Literal string
}

// table is a plain table, or a partitioned one with its partitions.
type table struct {
	relation
	Owner       string
	SchemaOwner string
	Foreign     bool `json:",omitempty"`
	Columns     []column
	Checks      []clause `json:",omitempty"`
	Indexes     []index  `json:",omitempty"`
	PartitionBy clause   `json:",omitzero"`
	Bound       string   `json:",omitempty"`
	Partitions  []table  `json:",omitempty"`
}

type column struct {
	Name string
	// Type includes the collation.
	Type      clause
	NotNull   bool   `json:",omitempty"`
	Default   clause `json:",omitzero"`
	Generated clause `json:",omitzero"`
	Virtual   bool   `json:",omitempty"`
	// Sequences are those that the column owns.
	Sequences []sequence `json:",omitempty"`
}

type sequence struct {
	relation
	Type    string
	Options string
	// Identity is ALWAYS or BY DEFAULT if this is an identity column's sequence.
	Identity string `json:",omitempty"`
}

// index is an index, or the constraint that it enforces.
type index struct {
	Name string
	// Definition is what follows the names of the index and its table.
	Definition clause
	Constraint bool `json:",omitempty"`
	Unique     bool `json:",omitempty"`
	// Key is set if rows may be applied by it, so that it must precede the copy.
	Key             bool `json:",omitempty"`
	ReplicaIdentity bool `json:",omitempty"`
	// Parent names the index of the parent table that this one is a part of.
	Parent string `json:",omitempty"`
}

// tree lists the table and all its partitions, parents first.
func (t table) tree() []table {
	tables := []table{t}
	for _, partition := range t.Partitions {
		tables = append(tables, partition.tree()...)
	}
	return tables
}

func (t table) sequences() []sequence {
	var sequences []sequence
	for _, c := range t.Columns {
		sequences = append(sequences, c.Sequences...)
	}
	return sequences
}

func quote(name catalog.Table) string {
	return pq.QuoteIdentifier(name.Schema) + "." + pq.QuoteIdentifier(name.Name)
}

// queryJSON decodes the one JSON value that a query returns.
// Tx is an open transaction. The texts of its queries are few, so it may prepare them.
type Tx interface {
	ExecContext(ctx context.Context, query string, args ...any) (sql.Result, error)
	QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row
}

func queryJSON(ctx context.Context, tx Tx, into any, query string, args ...any) error {
	var text []byte
	if err := tx.QueryRowContext(ctx, query, args...).Scan(&text); err != nil {
		return err
	}
	return json.Unmarshal(text, into)
}
