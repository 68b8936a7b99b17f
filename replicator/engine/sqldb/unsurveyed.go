package sqldb

import (
	"context"
	"encoding/json"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/replicator/engine"
	"cdr.example/cdr/replicator/schema"
)

// Unsurveyed is the engine.Surveyor of a source that does not follow migrations, and whose tables have no Schema.
type Unsurveyed struct{}

// Survey finds no table that differs from its Schema.
func (Unsurveyed) Survey(context.Context, []engine.Published) ([]engine.TableRef, error) {
	return nil, nil
}

// Define has no newer definition.
func (Unsurveyed) Define(context.Context, engine.TableRef, int64, bool) (*schema.Table, json.RawMessage, error) {
	return nil, nil, nil
}

// Execute refuses.
func (Unsurveyed) Execute(context.Context, string, []engine.Published, []engine.Published, func([]*schema.Table) []byte) error {
	return catalog.Errorf(catalog.CodeUnsupported, "only a PostgreSQL primary can run DDL in stream order: run it at each site")
}

// Sequences finds none.
func (Unsurveyed) Sequences(context.Context, []engine.TableRef) (map[engine.TableRef]engine.Highs, error) {
	return nil, nil
}
