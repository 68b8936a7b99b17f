package blueprint

import (
	"context"
	"fmt"

	"cdr.example/cdr/catalog"
	"github.com/lib/pq"
)

// makeIndexes makes a table's keys, and puts off its other indexes.
func (b *builder) makeIndexes(ctx context.Context, t table, self object) error {
	for _, i := range t.Indexes {
		var err error
		if i.Key {
			err = b.makeKey(ctx, i, self)
		} else {
			err = b.putOff(ctx, i, self)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (b *builder) makeKey(ctx context.Context, i index, on object) error {
	if err := b.require(ctx, "the key of "+on.String(), i.Definition); err != nil {
		return err
	}
	place, err := b.freeName(ctx, catalog.Table{Schema: on.Schema, Name: b.rename(i.Name)})
	if err != nil {
		return err
	}
	name := pq.QuoteIdentifier(place.Name)
	statements := []string{i.statement(name, on.quoted(), i.Definition.SQL)}
	if i.ReplicaIdentity {
		statements = append(statements, "ALTER TABLE "+on.quoted()+" REPLICA IDENTITY USING INDEX "+name)
	}
	return b.run(ctx, on, statements...)
}

// putOff meets the needs of an index now, and adds its statement to later.
// Nothing can reserve its name until then, so the statement lets the database
// choose another if it has been taken.
func (b *builder) putOff(ctx context.Context, i index, on object) error {
	definitions, err := b.feasible(ctx, i.Definition)
	if len(definitions) == 0 {
		return err
	}
	named := i.statement(pq.QuoteIdentifier(b.rename(i.Name)), on.quoted(), definitions[0])
	unnamed := i.statement("", on.quoted(), definitions[0])
	block := fmt.Sprintf("BEGIN %s; EXCEPTION WHEN duplicate_table OR duplicate_object THEN %s; END", named, unnamed)
	b.later = append(b.later, "DO "+pq.QuoteLiteral(block))
	return nil
}

// statement makes the index. Both names are quoted, and its own may be empty.
func (i index) statement(name, table, definition string) string {
	switch {
	case i.Constraint && name == "":
		return fmt.Sprintf("ALTER TABLE %s ADD %s", table, definition)
	case i.Constraint:
		return fmt.Sprintf("ALTER TABLE %s ADD CONSTRAINT %s %s", table, name, definition)
	case i.Unique:
		return fmt.Sprintf("CREATE UNIQUE INDEX %s ON %s %s", name, table, definition)
	default:
		return fmt.Sprintf("CREATE INDEX %s ON %s %s", name, table, definition)
	}
}
