package typemap

import "cdr.example/cdr/replicator/change"

// ToPostgres returns the type that CREATE TABLES declares in PostgreSQL for a column of another engine.
func ToPostgres(c change.Column) string {
	if family := FamilyOf(c); family < Texts || c.Modifier == change.Enum || c.Type == "citext" {
		c = Plain(Text)
	}
	return "pg_catalog." + Name(c)
}
