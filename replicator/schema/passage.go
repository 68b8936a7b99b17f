package schema

import "slices"

// Passage is the part of the log whose rows may be older than the definition that targets have.
type Passage struct {
	// From and Numbers are of the oldest definition that they may have. The passage ends at Until.
	From    Columns
	Numbers int
	Until   uint64
	// The rows that commit before Doubted are left to a refresh, which is Doubt.
	Doubt   Refresh `json:",omitempty"`
	Doubted uint64  `json:",omitempty"`
}

// Extend returns the passage that leads to a new definition, for a reader who is at a position. P may be nil.
func (p *Passage) Extend(before, after *Table, position uint64, doubt Refresh) *Passage {
	next := Passage{From: before.Columns, Numbers: before.Numbers}
	if p.Covers(position) {
		next = *p
	}
	next.Until = max(next.Until, after.At)
	if doubt != 0 {
		next.Doubt, next.Doubted = max(doubt, p.DoubtAt(position)), next.Until
	}
	return &next
}

// Covers reports whether the passage, which may be nil, has a position.
func (p *Passage) Covers(position uint64) bool { return p != nil && position < p.Until }

// DoubtAt returns the refresh that will bring the rows of a position, if any.
func (p *Passage) DoubtAt(position uint64) Refresh {
	if p == nil || position >= p.Doubted {
		return 0
	}
	return p.Doubt
}

// Absent is the place of a column that a row is too old to have.
const Absent = -1

// Map gives, for each logged column of a definition, its place in a row of the passage. Names
// are the row's columns, which are in the table's order unless shuffled. It returns nil if it cannot be sure.
func (p *Passage) Map(to *Table, names []string, shuffled bool) []int {
	from, now := p.From.Logged(), to.Columns.Logged()
	kept := slices.DeleteFunc(slices.Clone(from), func(c Column) bool { return now.Numbered(c.Number) == nil })
	added := 0
	for _, c := range to.Columns {
		if old := p.From.Numbered(c.Number); old == nil {
			added++
		} else if old.Unlogged != c.Unlogged {
			return nil
		}
	}
	var row Columns
	switch {
	case added < to.Numbers-p.Numbers:
		// A column has come and gone, under an unknown name.
	case !shuffled && len(kept) == len(from) && len(names) >= len(from) && len(names) <= len(now):
		row = now[:len(names)]
	case !shuffled && added == 0 && len(names) == len(now):
		row = now
	case !shuffled && added == 0 && len(names) == len(from):
		row = from
	default:
		row = byName(from, now, kept, names)
	}
	if len(row) != len(names) || len(row) == 0 {
		return nil
	}
	places := make([]int, len(now))
	for i, c := range now {
		places[i] = slices.IndexFunc(row, func(logged Column) bool { return logged.Number == c.Number })
	}
	return places
}

// byName goes by the names of a row's columns, if none has passed from one column to another.
func byName(from, now, kept Columns, names []string) (row Columns) {
	for _, c := range now {
		if old := from.Named(c.Name); old != nil && old.Number != c.Number {
			return nil
		}
	}
	for _, name := range names {
		if c := now.Named(name); c != nil {
			row = append(row, *c)
		} else if c := from.Named(name); c != nil {
			row = append(row, *c)
		}
	}
	if slices.ContainsFunc(kept, func(c Column) bool { return row.Numbered(c.Number) == nil }) {
		return nil
	}
	return row
}

// Strict reports whether a target may refuse a NULL in a column. Rows of the passage
// can have one all the same, if NOT NULL was dropped and set again.
func (p *Passage) Strict(c Column) bool {
	old := p.From.Numbered(c.Number)
	return c.NotNull && (old == nil || old.NotNull)
}
