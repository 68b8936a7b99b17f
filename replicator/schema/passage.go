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

// Map gives, for each logged column of a definition, its place in a row of the passage, which has the named
// columns. They are in the table's order, unless the row is a partition's. It returns nil if it cannot be sure.
//
// Only a column that has not been touched is known by its name: the others may have had any. They are told
// by counting those that lie between two untouched ones.
func (p *Passage) Map(to *Table, names []string, part *Part) []int {
	now, found := to.Columns.Logged(), map[int]int{}
	all, ok := p.candidates(to)
	// Where a dropped column was in a partition is not known.
	unordered := part == nil || part.Shuffled || part.Parent != 0 && slices.ContainsFunc(all, func(c candidate) bool { return c.gone })
	var run []candidate
	var free []int
	for at, name := range names {
		if !slices.ContainsFunc(all, func(c candidate) bool { return c.name == name }) {
			free = append(free, at)
		}
	}
	for _, c := range all {
		if c.name == "" {
			run, ok = append(run, c), ok && (!unordered || c.gone || c.added)
			continue
		}
		at := slices.Index(names, c.name)
		if found[c.number], ok = at, ok && at >= 0; !unordered {
			before, _ := slices.BinarySearch(free, at)
			ok, run, free = ok && count(run, free[:before], found), nil, free[before:]
		}
	}
	if !ok || !count(run, free, found) {
		return nil
	}
	places := make([]int, len(now))
	for i, c := range now {
		if places[i], ok = found[c.Number]; !ok {
			places[i] = Absent
		}
	}
	return places
}

// candidate is a column that a row of a passage may have. It has a name if it has had no other.
type candidate struct {
	number      int
	name        string
	added, gone bool
}

// candidates lists them in order. It fails if a column has entered or left the log.
func (p *Passage) candidates(to *Table) (all []candidate, ok bool) {
	for number := 1; number <= to.Numbers; number++ {
		old, now := p.From.Numbered(number), to.Columns.Numbered(number)
		c := candidate{number: number, added: number > p.Numbers, gone: now == nil}
		switch {
		case old != nil && now != nil && old.Unlogged != now.Unlogged:
			return nil, false
		case old == nil && !c.added, now != nil && now.Unlogged:
			continue
		case old != nil && now != nil && old.Version == now.Version:
			c.name = now.Name
		}
		all = append(all, c)
	}
	return all, true
}

// count gives places to those of a run of candidates that a row has, and reports whether only one choice fits.
func count(run []candidate, places []int, found map[int]int) bool {
	live := slices.DeleteFunc(slices.Clone(run), func(c candidate) bool { return c.gone })
	kept := slices.DeleteFunc(slices.Clone(live), func(c candidate) bool { return c.added })
	switch n := len(places); {
	case n > len(run) || n < len(kept):
		return false
	case n == len(kept):
		run = kept
	case n < len(run) && len(live) > 0 && len(live) < len(run):
		return false // any of those that are gone may be among them
	}
	for i, at := range places {
		found[run[i].number] = at
	}
	return true
}

// Strict reports whether a target may refuse a NULL in a column. Rows of the passage
// can have one all the same, if NOT NULL was dropped and set again.
func (p *Passage) Strict(c Column) bool {
	old := p.From.Numbered(c.Number)
	return c.NotNull && (old == nil || old.NotNull)
}
