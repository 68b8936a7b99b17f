package postgres

import (
	"context"
	"database/sql"
	"errors"
	"slices"
	"strings"

	"github.com/lib/pq"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/replicator/engine"
	"cdr.example/cdr/replicator/engine/sqldb"
)

// checkVersioned says why a table's rows cannot have versions, if they cannot.
func (p *prerequisites) checkVersioned(ctx context.Context, q sqldb.Querier, r *relation, a engine.Admission) error {
	shape := a.Source.Shape
	if shape.KeyLen == 0 {
		return catalog.Errorf(catalog.CodeNoKey, "%s has no primary key, or only a deferrable one, and conflicts are told by key: add one, or use one PRIMARY with CONFLICT ALWAYS", a.Source.Table)
	}
	var key []string
	for _, c := range shape.KeyOnly().Columns {
		key = append(key, c.Name)
	}
	err := p.checkColumns(r, a, key)
	if err == nil {
		err = p.checkConstraints(ctx, q, r, key)
	}
	if err == nil && a.Function.Name != "" {
		err = p.checkFunction(ctx, q, r, a.Function)
	}
	if err == nil && a.Sends {
		err = errors.Join(p.logging(), p.publishable(ctx, q, r, true))
	}
	return err
}

func (p *prerequisites) checkColumns(r *relation, a engine.Admission, key []string) error {
	for _, sent := range a.Source.Shape.Columns {
		if c := r.column(sent.Name); c.generated == "" && a.Source.Engine == engineName && (c.base != sent.Type || a.Sends && c.modifier != sent.Modifier) {
			return catalog.Errorf(catalog.CodeMismatch, "column %s of %s in database %s is %s, and under this rule must have the first primary's type (%s), with its length: alter one of them",
				catalog.QuotePart(c.name), r.name, p.d.Name, c.declared, sent.Type)
		}
	}
	for _, c := range r.columns {
		if a.Sends && a.View.From == "" && c.generated == "" && len(a.Source.Shape.Indexes([]string{c.name})) == 0 {
			return catalog.Errorf(catalog.CodeColumnUndefined, "column %s of %s in database %s is not in the first primary's table: primaries need the same columns", catalog.QuotePart(c.name), r.name, p.d.Name)
		}
	}
	if a.Sends && !engine.SameColumns(r.keyColumns(), key) {
		return catalog.Errorf(catalog.CodeNoKey, "%s in database %s must have the first primary's key (%s) as its own, and not deferrable", r.name, p.d.Name, strings.Join(key, ", "))
	}
	for _, name := range a.Delta {
		switch c := r.column(name); {
		case c == nil || len(a.Source.Shape.Indexes([]string{name})) == 0:
			return catalog.Errorf(catalog.CodeColumnUndefined, "%s has no column %s for DELTA: check the name, whose letter case counts", a.Source.Table, catalog.QuotePart(name))
		case slices.Contains(key, name) || c.generated != "" || c.always || !slices.Contains([]string{"int2", "int4", "int8", "numeric"}, c.base):
			return catalog.Errorf(catalog.CodeUnsupported, "column %s of %s cannot be DELTA: only integer and numeric columns outside the key add up the same in any order", catalog.QuotePart(name), r.name)
		}
	}
	return nil
}

func (p *prerequisites) checkConstraints(ctx context.Context, q sqldb.Querier, r *relation, key []string) error {
	deferred, err := deferredChecks(ctx, p.d.planned(q), r)
	if err != nil {
		return err
	}
	if len(deferred) > 0 {
		return catalog.Errorf(catalog.CodeUnsupported, "constraint %s of %s in database %s is deferrable, so a clash between sites could go unseen: make it NOT DEFERRABLE",
			catalog.QuotePart(deferred[0].constraint), r.name, p.d.Name)
	}
	for _, name := range key {
		var enum, deterministic bool
		err := q.QueryRowContext(ctx, `
			SELECT (SELECT typtype = 'e' FROM pg_type WHERE oid = $3), coalesce((SELECT collisdeterministic FROM pg_collation WHERE oid = attcollation), true)
			FROM pg_attribute WHERE attrelid = $1 AND attname = $2`, r.oid, name, r.column(name).oid).Scan(&enum, &deterministic)
		if err != nil {
			return err
		}
		if c := r.column(name); !deterministic || !enum && !slices.Contains(keyTypes, c.base) {
			return catalog.Errorf(catalog.CodeUnsupported, "key column %s of %s is %s, and only the database can tell which values of that type or collation are equal: use a key of integers, text, uuid, numeric or times",
				catalog.QuotePart(name), r.name, c.declared)
		}
	}
	return nil
}

func (p *prerequisites) checkFunction(ctx context.Context, q sqldb.Querier, r *relation, function catalog.Table) error {
	var callable bool
	err := q.QueryRowContext(ctx, `
		SELECT has_function_privilege(f.oid, 'EXECUTE') AND has_schema_privilege(n.oid, 'USAGE')
		FROM pg_proc f JOIN pg_namespace n ON n.oid = pronamespace, pg_class c
		WHERE c.oid = $1 AND nspname = $2 AND proname = $3 AND prokind = 'f' AND NOT proretset AND pronargs = 8
		  AND proallargtypes = $4::regtype[]::oid[] || ARRAY[c.reltype, c.reltype, 'char'::regtype, 'int'::regtype, c.reltype]::oid[]`,
		r.oid, function.Schema, function.Name, pq.Array(askTypes)).Scan(&callable)
	switch {
	case errors.Is(err, sql.ErrNoRows):
		return catalog.Errorf(catalog.CodeNoProcedure, "database %s has no function %s(%s, %s, %[4]s, OUT action char, OUT log_code int, OUT result %[4]s): create it at every participant",
			p.d.Name, function, strings.Join(askTypes, ", "), r.name)
	case err == nil && !callable:
		p.need("GRANT USAGE ON SCHEMA %s TO %s", catalog.QuotePart(function.Schema), p.role)
		p.need("GRANT EXECUTE ON FUNCTION %s TO %s", function, p.role)
	}
	return err
}
