package blueprint

import (
	"context"
	"slices"
	"strings"

	"cdr.example/cdr/catalog"
)

// require makes what clauses need, or says why their user cannot be made.
func (b *builder) require(ctx context.Context, user string, clauses ...clause) error {
	needs := needsOf(clauses)
	lacking, err := b.obstacle(ctx, needs)
	if err != nil {
		return err
	}
	if lacking != nil {
		return catalog.Errorf(catalog.CodeUnsupported,
			"%s needs %s %s, which the target lacks and CREATE TABLES does not make; create it there first",
			user, lacking.Kind, lacking.Identity)
	}
	return b.supply(ctx, needs)
}

// feasible returns the SQL of the clauses whose needs can be met, and meets them.
func (b *builder) feasible(ctx context.Context, clauses ...clause) ([]string, error) {
	var kept []string
	for _, c := range clauses {
		lacking, err := b.obstacle(ctx, c.Needs)
		if err != nil {
			return nil, err
		}
		if lacking != nil || c.SQL == "" {
			continue
		}
		if err := b.supply(ctx, c.Needs); err != nil {
			return nil, err
		}
		kept = append(kept, b.respell(c.SQL))
	}
	return kept, nil
}

// obstacle finds a need, direct or not, that is absent and cannot be made.
func (b *builder) obstacle(ctx context.Context, needs []objectID) (*object, error) {
	for _, id := range needs {
		present, err := b.has(ctx, id)
		if err != nil {
			return nil, err
		}
		if present {
			continue
		}
		o := b.Objects[id]
		if o.Create == "" && o.Extension == "" {
			return &o, nil
		}
		if lacking, err := b.obstacle(ctx, o.Needs); lacking != nil || err != nil {
			return lacking, err
		}
	}
	return nil, nil
}

// supply makes the needs that are absent, each after its own. They must have
// no obstacle.
func (b *builder) supply(ctx context.Context, needs []objectID) error {
	for _, id := range needs {
		present, err := b.has(ctx, id)
		if err == nil && !present {
			b.present[id] = true // ends a cycle through a domain's checks
			err = b.makeObject(ctx, b.Objects[id])
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (b *builder) makeObject(ctx context.Context, o object) error {
	if err := b.supply(ctx, o.Needs); err != nil {
		return err
	}
	if o.Extension != "" {
		return b.checkMember(ctx, o)
	}
	options, err := b.feasible(ctx, o.Options...)
	if err != nil {
		return err
	}
	o.Create = strings.TrimSpace(strings.Join(slices.Concat([]string{o.Create}, options, []string{o.Close}), " "))
	return b.create(ctx, o)
}

// checkMember checks that an extension that the target has supplies the object.
func (b *builder) checkMember(ctx context.Context, o object) error {
	found, err := b.find(ctx, o)
	if err != nil || found {
		return err
	}
	return catalog.Errorf(catalog.CodeUnsupported,
		"extension %q at the target does not supply %s %s; use ALTER EXTENSION to give it the schema and version that it has at the source",
		o.Extension, o.Kind, o.Identity)
}

// has reports whether the target has an object. Only a yes is remembered,
// because making one object can bring others.
func (b *builder) has(ctx context.Context, id objectID) (bool, error) {
	o, outside := b.Objects[id]
	if !outside || b.present[id] {
		return true, nil
	}
	found, err := b.find(ctx, o)
	b.present[id] = found
	return found, err
}

func (b *builder) find(ctx context.Context, o object) (bool, error) {
	return b.ask(ctx, `SELECT FROM (`+namesSQL+`) names WHERE classid = $1 AND name = $2
		AND replace((pg_identify_object(classid, objid, 0)).identity, '"', '') = $3`, o.Catalog, o.Name, o.Identity)
}
