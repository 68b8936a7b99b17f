package mirror

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/replicator/engine"
)

// mostShown bounds the list of prerequisites.
const mostShown = 20

var errInterrupted = errors.New("interrupted before the target had caught up")

// check reports all unmet prerequisites together, where a statement would stop at
// the first database or table that has one. A mirror that resumes needs only to connect.
func (m *Mirror) check(ctx context.Context, p plan, resumes bool) error {
	var found unmet
	_, sourceDown := m.Source.Clock(ctx)
	_, targetDown := m.Target.Clock(ctx)
	found.add(sourceDown, targetDown)
	var admissions []engine.Admission
	if sourceDown == nil && !resumes {
		admissions = m.checkSource(ctx, p, &found)
	}
	if targetDown == nil && !resumes {
		tryEach(&found, admissions, func(some []engine.Admission) error { return m.Target.Admit(ctx, some, true) })
		if p.BothWays {
			_, err := m.Target.Describe(ctx, nil, false)
			found.add(err)
		}
	}
	if ctx.Err() != nil {
		return errInterrupted
	}
	return found.err()
}

// checkSource returns the tables that pass, as the target is to take them.
func (m *Mirror) checkSource(ctx context.Context, p plan, found *unmet) (admissions []engine.Admission) {
	tables, err := engine.ListTables(ctx, m.Source, catalog.SchemaNamed(nil, catalog.Member{}, p.Tables))
	if err == nil && len(tables) == 0 {
		err = catalog.Errorf(catalog.CodeNoTable, "database %s has no tables: name the database to copy first, and then its copy", SourceName)
	} else if err == nil {
		tables, err = catalog.MatchTables(p.Tables, p.Except, tables)
	}
	found.add(err)
	tryEach(found, tables, func(some []catalog.Table) error {
		descriptions, err := m.Source.Describe(ctx, some, true)
		for i := 0; i < len(descriptions) && err == nil; i++ {
			table := catalog.Table{Schema: cmp.Or(p.Schema, some[i].Schema), Name: some[i].Name}
			admissions = append(admissions, engine.Admission{Table: table, Source: descriptions[i], Versioned: p.BothWays, Sends: p.BothWays})
		}
		return err
	})
	return admissions
}

// ofDatabase lists the failures that are not one table's.
var ofDatabase = []catalog.Code{catalog.CodeCannotConnect, catalog.CodeVersion, catalog.CodeNotLogged, catalog.CodeNoPermission, catalog.CodeAlreadyParticipant}

// tryEach tries all tables at once and, if one of them fails, each by itself.
func tryEach[T any](found *unmet, tables []T, try func([]T) error) {
	err := try(tables)
	if found.add(err); err == nil || slices.Contains(ofDatabase, catalog.CodeOf(err)) {
		return
	}
	found.add(try(nil))
	for table := range slices.Chunk(tables, 1) {
		found.add(try(table))
	}
}

// unmet lists prerequisites, each once. Its code is that of the first.
type unmet struct {
	code  catalog.Code
	lines []string
}

func (u *unmet) add(errs ...error) {
	for _, err := range errs {
		if err == nil {
			continue
		}
		if u.code == 0 {
			u.code = catalog.CodeOf(err)
		}
		text := err.Error()
		if fix := engine.FailureOf(err).Fix; fix != "" {
			text += ": " + fix
		}
		for line := range strings.SplitSeq(text, "\n") {
			if !slices.Contains(u.lines, line) {
				u.lines = append(u.lines, line)
			}
		}
	}
}

func (u *unmet) err() error {
	switch n := len(u.lines); {
	case n == 0:
		return nil
	case n == 1:
		return catalog.Errorf(u.code, "%s", u.lines[0])
	case n > mostShown:
		u.lines = append(u.lines[:mostShown], fmt.Sprintf("and %d more", n-mostShown))
	}
	return catalog.Errorf(u.code, "the mirror cannot start:\n  - %s\nnothing was changed", strings.Join(u.lines, "\n  - "))
}
