package cascade

import (
	"bytes"
	"slices"

	"cdr.example/cdr/replicator/change"
	"cdr.example/cdr/replicator/engine/mysql/sqltext"
	"cdr.example/cdr/replicator/typemap"
)

// Write is a change of one row. Before is nil for an insert, and After for a delete.
type Write struct {
	Table         string
	Shape         *change.Shape
	Before, After change.Row
}

// Output takes what foreign keys have done.
type Output interface {
	// Cascaded is told of a child before its own children.
	Cascaded(w Write) error
	// Doubt says that any rows of a table may have changed.
	Doubt(table string) error
}

// Concerns reports whether a table's changes must be followed.
func (s *Shadow) Concerns(table string) bool {
	return len(s.copies) > 0 && (s.copies[table] != nil || s.children[table] != nil)
}

// past reports whether what commits at a position is not in a copy yet.
func (s *Shadow) past(c *Copy, at change.Position) bool { return at > c.Since && at > s.saved }

// live returns a copy that is just as its table was before a position, or nil.
func (s *Shadow) live(name string, at change.Position) *Copy {
	if c := s.copies[name]; c != nil && s.past(c, at) && !c.Spoiled && len(c.Links) > 0 {
		return c
	}
	return nil
}

// Spoil says that a table has changed at a position in a way that is not known.
func (s *Shadow) Spoil(name string, at change.Position) {
	if c := s.copies[name]; c != nil && s.past(c, at) {
		c.Spoiled, s.changed = true, true
	}
}

// Redefine says that a table's definition may have changed at a position, and so those of the links to it.
func (s *Shadow) Redefine(name string, at change.Position) {
	for _, c := range append([]*Copy{s.copies[name]}, s.children[name]...) {
		if c != nil && s.past(c, at) {
			c.Stale, s.changed = true, true
		}
	}
}

// Unchanged says that a copy is not Stale after all.
func (s *Shadow) Unchanged(c *Copy) { c.Stale, s.changed = false, true }

// Truncate empties a table at a position.
func (s *Shadow) Truncate(name string, at change.Position) error {
	if c := s.live(name, at); c != nil {
		return s.exec("DELETE FROM " + c.table())
	}
	return nil
}

// Follow takes a logged write that commits at a position. If it was checked by foreign keys, it carries out what those did.
func (s *Shadow) Follow(w Write, at change.Position, checked bool, out Output) (err error) {
	switch c := s.live(w.Table, at); {
	case c == nil:
	case !c.Shape.Equal(w.Shape):
		s.Spoil(c.Name, at)
	default:
		if err = s.prepare(c); err == nil && w.Before != nil {
			err = run(c.remove, c.id(w.Before))
		}
		if err == nil && w.After != nil {
			err = c.add(w.After)
		}
	}
	if err != nil || !checked || w.Before == nil {
		return err
	}
	return s.spread(w, at, out)
}

func (s *Shadow) spread(w Write, at change.Position, out Output) (err error) {
	for _, child := range s.children[w.Table] {
		links := child.Links
		if !s.past(child, at) {
			links = slices.Concat(links, child.Former)
		}
		for i := 0; i < len(links) && err == nil; i++ {
			referred := places(w.Shape, links[i].Referred)
			switch action := links[i].action(w, referred); {
			case action == sqltext.Restrict:
			case s.live(child.Name, at) == nil || slices.Contains(referred, -1):
				err = s.doubt(child, at, out, map[*Copy]bool{})
			default:
				err = s.act(action, child, i, w, referred, at, out)
			}
		}
	}
	return err
}

// changes reports whether an update may change a column. Like InnoDB, it takes any other bytes for a new value.
func (w Write) changes(column int) bool {
	return column < 0 || !bytes.Equal(w.Before.Field(column), w.After.Field(column))
}

// action says what a write does by a link.
func (l Link) action(w Write, referred []int) sqltext.Action {
	switch {
	case l.Parent != w.Table:
		return sqltext.Restrict
	case w.After == nil:
		return l.OnDelete
	case slices.ContainsFunc(referred, w.changes):
		return l.OnUpdate
	}
	return sqltext.Restrict
}

// act takes the children one at a time, since what follows from one may change the next.
func (s *Shadow) act(action sqltext.Action, child *Copy, link int, parent Write, referred []int, at change.Position, out Output) error {
	if err := s.prepare(child); err != nil {
		return err
	}
	l := child.links[link]
	value := l.value(parent.Before, referred)
	for above := int64(0); value != nil; {
		number, row, err := l.next(value, above)
		if row == nil {
			return err
		}
		w := Write{Table: child.Name, Shape: child.Shape, Before: row}
		if above = number; action == sqltext.Cascade && parent.After == nil {
			err = run(child.removeAt, number)
		} else {
			w.After = relinked(w, l.columns, action, parent, referred)
			err = run(child.replace, append(child.values(w.After), number)...)
		}
		if err == nil {
			err = out.Cascaded(w)
		}
		if err == nil {
			err = s.spread(w, at, out)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// relinked returns a child with NULL in some columns, or with those of its parent's values that have changed.
func relinked(child Write, columns []int, action sqltext.Action, parent Write, referred []int) (row change.Row) {
	for i, column := range child.Shape.Columns {
		switch at := slices.Index(columns, i); {
		case at < 0, action == sqltext.Cascade && !parent.changes(referred[at]):
			row = append(row, child.Before.Field(i)...)
		case action == sqltext.SetNull || parent.After.Field(referred[at]).Null():
			row = row.AppendNull()
		case column.Type == typemap.Char:
			row = row.Append(bytes.TrimRight(parent.After.Field(referred[at]).Value(), " "))
		default:
			row = append(row, parent.After.Field(referred[at])...)
		}
	}
	return row
}

// Doubt says that rows of a table which are not known were deleted or changed at a position.
func (s *Shadow) Doubt(parent string, at change.Position, out Output) (err error) {
	seen := map[*Copy]bool{}
	for i := 0; i < len(s.children[parent]) && err == nil; i++ {
		err = s.doubt(s.children[parent][i], at, out, seen)
	}
	return err
}

func (s *Shadow) doubt(c *Copy, at change.Position, out Output, seen map[*Copy]bool) error {
	if seen[c] {
		return nil
	}
	seen[c] = true
	s.Spoil(c.Name, at)
	err := out.Doubt(c.Name)
	for i := 0; i < len(s.children[c.Name]) && err == nil; i++ {
		err = s.doubt(s.children[c.Name][i], at, out, seen)
	}
	return err
}
