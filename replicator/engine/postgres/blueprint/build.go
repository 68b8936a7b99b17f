package blueprint

import (
	"context"
	"fmt"
	"strings"

	"cdr.example/cdr/catalog"
	"github.com/lib/pq"
)

// The first versions, as server_version_num, that have these features.
const (
	versionSetRoleOption  = 160000
	versionOwnMultiranges = 170000 // a multirange changes owner with its range
	versionVirtualColumns = 180000
)

// builder is the state of one Build.
type builder struct {
	tx      Tx
	version int
	Blueprint
	as catalog.Table
	// present caches whether the target has an object.
	present map[objectID]bool
	// places holds the names at the target of the tables and their sequences.
	places map[objectID]catalog.Table
	// taken holds the names in places.
	taken map[catalog.Table]bool
	// respelled maps references in the source's expressions to the target's.
	respelled map[string]string
	later     []string
}

func newBuilder(tx Tx, b Blueprint, as catalog.Table) *builder {
	return &builder{
		tx: tx, Blueprint: b, as: as,
		present:   map[objectID]bool{},
		places:    map[objectID]catalog.Table{},
		taken:     map[catalog.Table]bool{},
		respelled: map[string]string{},
	}
}

// Build makes the table under the name as, which must be free, after whatever
// it needs that the database lacks. It returns the statements that make the
// indexes that can wait for the copy, to be run in order. After an error, tx
// must be rolled back.
//
// A default, check or secondary index is left out if it needs something that
// the target lacks and Build does not make, such as an application's function.
func Build(ctx context.Context, tx Tx, b Blueprint, as catalog.Table) (later []string, err error) {
	w := newBuilder(tx, b, as)
	var fits bool
	err = tx.QueryRowContext(ctx, `SELECT current_setting('server_version_num')::int,
		$1::text::name = $1::text AND $2::text::name = $2::text`, as.Schema, as.Name).Scan(&w.version, &fits)
	if err != nil {
		return nil, fmt.Errorf("read server version: %w", err)
	}
	if !fits {
		return nil, catalog.Errorf(catalog.CodeBadName, "cannot create table %s: use names of at most 63 bytes", quote(as))
	}
	if err := w.placeAll(ctx); err != nil {
		return nil, err
	}
	if err := w.makeTable(ctx, b.Table, ""); err != nil {
		return nil, err
	}
	return w.later, nil
}

// makeTable makes each partition as a table of its own and then attaches it to
// the quoted parent, which keeps its column order, defaults and index names.
func (b *builder) makeTable(ctx context.Context, t table, parent string) error {
	self := relationAt(kindTable, b.places[t.ID], t.Owner)
	if t.Foreign {
		return catalog.Errorf(catalog.CodeUnsupported,
			"cannot create %s: it is a foreign table; create table %s yourself", self, quote(b.as))
	}
	if err := b.makeSchema(ctx, t); err != nil {
		return err
	}
	ties, err := b.makeSequences(ctx, t)
	if err != nil {
		return err
	}
	if self.Create, err = b.tableStatement(ctx, t, self); err != nil {
		return err
	}
	if err := b.create(ctx, self); err != nil {
		return err
	}
	// Attaching comes first, because it hands identity columns down only one level.
	if parent != "" {
		ties = append(ties, fmt.Sprintf("ALTER TABLE %s ATTACH PARTITION %s %s", parent, self.quoted(), t.Bound))
	}
	if err := b.run(ctx, self, ties...); err != nil {
		return err
	}
	for _, partition := range t.Partitions {
		if err := b.makeTable(ctx, partition, self.quoted()); err != nil {
			return err
		}
	}
	// An index on a parent adopts those that its partitions have by then.
	return b.makeIndexes(ctx, t, self)
}

// makeSchema makes the schema of a table if it is absent. One that does not
// stand for the source's goes to the table's owner.
func (b *builder) makeSchema(ctx context.Context, t table) error {
	schema := object{Kind: kindSchema, Name: b.places[t.ID].Schema, Owner: t.Owner}
	if schema.Name == t.Schema {
		schema.Owner = t.SchemaOwner
	}
	schema.Create = "CREATE SCHEMA " + schema.quoted()
	exists, err := b.ask(ctx, `SELECT FROM pg_namespace WHERE nspname = $1`, schema.Name)
	if err != nil || exists {
		return err
	}
	return b.create(ctx, schema)
}

// makeSequences makes the sequences of a table's serial columns, and returns
// the statements that tie them to the table.
func (b *builder) makeSequences(ctx context.Context, t table) (owning []string, err error) {
	for _, c := range t.Columns {
		for _, s := range c.Sequences {
			if s.Identity != "" {
				continue
			}
			o := relationAt(kindSequence, b.places[s.ID], t.Owner)
			o.Create = fmt.Sprintf("CREATE SEQUENCE IF NOT EXISTS %s AS %s %s", o.quoted(), s.Type, s.Options)
			if err := b.create(ctx, o); err != nil {
				return nil, err
			}
			owning = append(owning, fmt.Sprintf("ALTER SEQUENCE %s OWNED BY %s.%s",
				o.quoted(), quote(b.places[t.ID]), pq.QuoteIdentifier(c.Name)))
		}
	}
	return owning, nil
}

// tableStatement meets the needs of a table, and writes its CREATE TABLE.
func (b *builder) tableStatement(ctx context.Context, t table, self object) (string, error) {
	var elements []string
	for _, c := range t.Columns {
		definition, err := b.columnDefinition(ctx, t, c)
		if err != nil {
			return "", err
		}
		elements = append(elements, definition)
	}
	checks, err := b.feasible(ctx, t.Checks...)
	if err != nil {
		return "", err
	}
	statement := fmt.Sprintf("CREATE TABLE %s (%s)", self.quoted(), strings.Join(append(elements, checks...), ", "))
	if t.PartitionBy.SQL != "" {
		statement += " PARTITION BY " + t.PartitionBy.SQL
	}
	return statement, b.require(ctx, "the partition key of "+self.String(), t.PartitionBy)
}

func (b *builder) columnDefinition(ctx context.Context, t table, c column) (string, error) {
	name := pq.QuoteIdentifier(c.Name)
	if err := b.require(ctx, "column "+name+" of table "+quote(b.places[t.ID]), c.Type, c.Generated); err != nil {
		return "", err
	}
	definition := name + " " + c.Type.SQL
	if c.NotNull {
		definition += " NOT NULL"
	}
	if c.Generated.SQL != "" {
		storage := "STORED"
		if c.Virtual && b.version >= versionVirtualColumns {
			storage = "VIRTUAL"
		}
		return fmt.Sprintf("%s GENERATED ALWAYS AS (%s) %s", definition, b.respell(c.Generated.SQL), storage), nil
	}
	for _, s := range c.Sequences {
		// From 17 on, a partition cannot have an identity of its own.
		if s.Identity != "" && t.ID == b.Table.ID {
			definition += fmt.Sprintf(" GENERATED %s AS IDENTITY (SEQUENCE NAME %s %s)", s.Identity, quote(b.places[s.ID]), s.Options)
		}
	}
	defaults, err := b.feasible(ctx, c.Default)
	if len(defaults) > 0 {
		definition += " DEFAULT (" + defaults[0] + ")"
	}
	return definition, err
}
