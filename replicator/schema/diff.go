package schema

import (
	"encoding/json"
	"slices"
)

// Refresh says how much of a table must be sent again. A higher one covers a lower.
type Refresh uint8

// The refreshes.
const (
	// Mend overwrites every row, which keeps its key.
	Mend Refresh = iota + 1
	// Match compares the tables, and overwrites, adds and deletes what differs.
	Match
	// Replace empties the table, and fills it again. Only a target finds that it needs this.
	Replace
)

// Alteration is what a target must know of the difference between two definitions.
type Alteration struct {
	Before Columns `json:",omitempty"`
	After  Columns `json:",omitempty"`
	// Whole is set if the target may have missed earlier alterations, and must look at everything.
	Whole bool `json:",omitempty"`
	// Key names the key's columns from here on. Rekeyed is set if keys are spelled otherwise than before.
	Key     []string `json:",omitempty"`
	Rekeyed bool     `json:",omitempty"`
	// Enums lists those that have new labels.
	Enums []Enum `json:",omitempty"`
	// Added lists the new partitions, and Removed gives the bounds of the table's own that are gone.
	Added   []uint32 `json:",omitempty"`
	Removed []string `json:",omitempty"`
	// Stale names the columns whose values may have changed with no trace in the log.
	Stale   []string `json:",omitempty"`
	Refresh Refresh  `json:",omitempty"`
	// Blueprint is what it takes to make the table as it now is, in the engine's own terms.
	Blueprint json.RawMessage `json:",omitempty"`
}

// Diff compares two definitions of a table with a key, which may be empty and must still hold.
// Stale columns count only if they matter.
func Diff(before, after *Table, key []string, matters func(column string) bool) Alteration {
	a := Alteration{Before: before.Columns, After: after.Columns}
	a.Key, _ = before.KeyAfter(key, after)
	a.diffParts(before, after)
	relabelled, rewritten := a.diffEnums(before, after), rewritten(before, after)
	for _, c := range after.Columns {
		old := before.Columns.Numbered(c.Number)
		if slices.Contains(a.Key, c.Name) {
			a.Rekeyed = a.Rekeyed || old.Name != c.Name || old.Type != c.Type
		}
		stale := a.stale(old, c, rewritten) || slices.ContainsFunc(c.Enums, func(e uint32) bool { return relabelled[e] })
		if stale && (matters(c.Name) || old != nil && matters(old.Name)) {
			a.Stale, a.Refresh = append(a.Stale, c.Name), max(a.Refresh, Mend)
		}
	}
	if a.Refresh == Mend && (len(a.Key) == 0 || slices.ContainsFunc(a.Key, a.IsStale)) {
		a.Refresh = Match
	}
	return a
}

// Complete makes an alteration Whole.
func (a *Alteration) Complete(after *Table) {
	a.Whole, a.Enums, a.Added = true, after.Enums, nil
	for _, p := range after.Parts[1:] {
		a.Added = append(a.Added, p.Ref)
	}
}

// Listed returns the alteration of some columns alone, under the names that listed gives them. Those do not change.
func (a *Alteration) Listed(listed func(column string) (string, bool)) *Alteration {
	shown := &Alteration{Whole: a.Whole, Rekeyed: a.Rekeyed, Refresh: a.Refresh}
	for _, c := range a.After {
		name, sent := listed(c.Name)
		if !sent {
			continue
		}
		if slices.Contains(a.Key, c.Name) {
			shown.Key = append(shown.Key, name)
		}
		if a.IsStale(c.Name) {
			shown.Stale = append(shown.Stale, name)
		}
		if old := a.Before.Named(c.Name); old != nil && old.Number == c.Number {
			shown.Before = append(shown.Before, *old)
			shown.Before[len(shown.Before)-1].Name = name
		}
		c.Name = name
		shown.After = append(shown.After, c)
	}
	shown.Enums = slices.DeleteFunc(slices.Clone(a.Enums), func(e Enum) bool {
		return !slices.ContainsFunc(shown.After, func(c Column) bool { return slices.Contains(c.Enums, e.Ref) })
	})
	if len(a.Removed) > 0 {
		shown.Refresh = Match // a bound may be on any column
	}
	return shown
}

// IsStale reports whether Stale names a column.
func (a *Alteration) IsStale(column string) bool { return slices.Contains(a.Stale, column) }

// stale cannot tell what a rewrite computed, so it suspects every column that was touched along with one.
func (a *Alteration) stale(old *Column, c Column, rewritten bool) bool {
	// Rows of before and after may look alike in the log once a name has passed from one column to another.
	if namesake := a.Before.Named(c.Name); namesake != nil && namesake.Number != c.Number {
		if old == nil || a.After.Numbered(namesake.Number) != nil {
			return true
		}
	}
	switch {
	case old == nil:
		return rewritten && !c.Generated
	case old.Generated != c.Generated || c.Generated && old.Default != c.Default:
		return true
	}
	return rewritten && old.Version != c.Version && !c.Generated
}

// rewritten reports whether rows may have been written anew. Of a new partition that cannot be told.
func rewritten(before, after *Table) bool {
	files, kept, fresh := map[uint32]uint32{}, false, false
	for _, p := range before.Parts {
		files[p.Ref] = p.File
	}
	for _, p := range after.Parts {
		switch file, known := files[p.Ref]; {
		case p.File == 0:
		case !known:
			fresh = true
		case file != p.File:
			return true
		default:
			kept = true
		}
	}
	return fresh && !kept
}

func (a *Alteration) diffParts(before, after *Table) {
	type tie struct{ ref, parent, tie uint32 }
	was, is := map[tie]bool{}, map[tie]bool{}
	for _, p := range before.Parts[1:] {
		was[tie{p.Ref, p.Parent, p.Tie}] = true
	}
	// brought holds the parts that came with an attachment, and gone those that left.
	brought, gone := map[uint32]bool{}, map[uint32]bool{}
	for _, p := range after.Parts[1:] {
		if is[tie{p.Ref, p.Parent, p.Tie}] = true; was[tie{p.Ref, p.Parent, p.Tie}] && !brought[p.Parent] {
			continue
		}
		a.Added, brought[p.Ref] = append(a.Added, p.Ref), p.Attached || brought[p.Parent]
		if brought[p.Ref] && p.File != 0 && !p.Empty {
			a.Refresh = Mend
		}
	}
	for _, p := range before.Parts[1:] {
		switch gone[p.Ref] = gone[p.Parent] || !is[tie{p.Ref, p.Parent, p.Tie}]; {
		case !gone[p.Ref] || gone[p.Parent]:
		case p.Parent == before.Parts[0].Ref:
			a.Removed = append(a.Removed, p.Bound)
		default:
			a.Refresh = Match
		}
	}
}

// diffEnums returns the enums of which a label was renamed. To a target that is a new label, and a rewrite.
func (a *Alteration) diffEnums(before, after *Table) (relabelled map[uint32]bool) {
	relabelled = map[uint32]bool{}
	for _, e := range after.Enums {
		old := before.Enum(e.Ref)
		if old == nil || !slices.Equal(old.Labels, e.Labels) {
			a.Enums = append(a.Enums, e)
		}
		relabelled[e.Ref] = old != nil && slices.ContainsFunc(old.Labels, func(l Label) bool { return !slices.Contains(e.Labels, l) })
	}
	return relabelled
}

// Matters reports whether targets must be told.
func (a *Alteration) Matters() bool {
	return a.Whole || a.Refresh != 0 || len(a.Enums)+len(a.Added)+len(a.Removed) > 0 || !slices.EqualFunc(a.Before, a.After, func(old, c Column) bool {
		return old.Number == c.Number && old.Name == c.Name && !Retyped(old, c) && old.Default == c.Default && (c.NotNull || !old.NotNull)
	})
}

// Retyped reports whether a column's type has changed.
func Retyped(old, c Column) bool {
	return old.Declared != c.Declared || old.Type != c.Type || old.Modifier != c.Modifier
}

// Dropped lists the columns that are gone.
func (a *Alteration) Dropped() Columns {
	return slices.DeleteFunc(slices.Clone(a.Before), func(c Column) bool { return a.After.Numbered(c.Number) != nil })
}
