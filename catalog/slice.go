package catalog

import (
	"slices"
	"strings"
)

// ParameterMark stands before and after the name of each parameter in a Slice's Text. No predicate holds it.
const ParameterMark = "\x00"

// Slice is a condition with parameters, for which each device has its own values.
type Slice Condition

// TableSlice is the slice of one of a group's tables.
type TableSlice struct {
	Table Table
	Slice Slice
}

// spell gives the condition, with each parameter as the function spells it.
func (s Slice) spell(parameter func(name string) string) Condition {
	parts := strings.Split(s.Text, ParameterMark)
	for i := 1; i < len(parts); i += 2 {
		parts[i] = parameter(parts[i])
	}
	return Condition{strings.Join(parts, ""), s.Columns}
}

func (s Slice) String() string {
	return s.spell(func(name string) string { return ":" + name }).Text
}

// Blank returns the condition with NULL for each parameter, which fits any table that a device's can.
func (s Slice) Blank() Condition { return s.spell(func(string) string { return "NULL" }) }

// Fill returns a device's condition. If it lacks a value, Fill names that, and the condition holds no row.
func (s Slice) Fill(values []Value) (filled Condition, lacks string) {
	filled = s.spell(func(name string) string {
		at := slices.IndexFunc(values, func(v Value) bool { return v.Name == name })
		switch {
		case at < 0:
			lacks = name
			return ""
		case values[at].Literal[0] == '-':
			return "(" + string(values[at].Literal) + ")"
		}
		return string(values[at].Literal)
	})
	if lacks != "" {
		filled = Condition{Text: string(False)}
	}
	return filled, lacks
}

// Lack says which value a device lacks for a replicate's slice, or returns nil.
func (c *Catalog) Lack(r Replicate, m Member) error {
	if m.Lacks == "" {
		return nil
	}
	return Errorf(CodeBadParticipant, "server %s has no value for :%s in the slice of %s, so it gets none of its rows: run ALTER SERVER %[1]s SET %[2]s = …",
		c.servers[m.Site.Server].Name, m.Lacks, r.Model().Table)
}

// SetSlice gives a table a slice in a group or, with the zero one, takes that away. Others are the first
// primary's tables: one that is yet to be added can get its slice first, so that no device sees all its rows.
func (e Editor) SetSlice(group, text string, slice Slice, others []Table) (Records, error) {
	g, err := e.FindGroup(group)
	if err != nil {
		return Records{}, err
	}
	r, err := e.TableOf(g, text)
	table, outside := r.Model().Table, CodeOf(err) == CodeNoTable
	if others = slices.DeleteFunc(slices.Clone(others), func(t Table) bool { return !t.spelled(text) }); outside && len(others) == 1 {
		table, r.Slice = others[0], g.sliceOf(others[0])
	} else if err != nil {
		return Records{}, err
	}
	if r.Slice == (Slice{}) && slice == (Slice{}) {
		return Records{}, Errorf(CodeGroupState, "table %s has no slice in group %s: see SHOW CREATE GROUP %[2]s", table, g.Name)
	}
	g.Version = e.version()
	g.Slices = slices.DeleteFunc(slices.Clone(g.Slices), func(old TableSlice) bool { return old.Table == table })
	if slice != (Slice{}) {
		g.Slices = append(g.Slices, TableSlice{table, slice})
	}
	records := Records{Groups: []Group{g}}
	if !outside {
		records.Replicates = []Replicate{e.with(r, Replicate{Slice: slice}, setSlice)}
	}
	return e.checked(records)
}

// spelled reports whether a text names the table, perhaps without its schema.
func (t Table) spelled(text string) bool {
	parts, _ := splitName(text)
	return len(parts) == 1 && parts[0].text == t.Name || len(parts) == 2 && t == Table{parts[0].text, parts[1].text}
}

// TableOf finds the replicate of a group's table, whose schema may be left out.
func (c *Catalog) TableOf(g Group, text string) (Replicate, error) {
	found := slices.DeleteFunc(slices.Clone(c.InGroup(g.ID)), func(r Replicate) bool { return !r.Model().Table.spelled(text) })
	switch len(found) {
	case 0:
		return Replicate{}, Errorf(CodeNoTable, "group %s has no table %.200q: write 'table' or 'schema.table' as its first primary spells it", g.Name, text)
	case 1:
		return found[0], nil
	}
	return Replicate{}, Errorf(CodeDuplicate, "replicates %s and %s of group %s both have a table %.200q: name its schema too", found[0].Name, found[1].Name, g.Name, text)
}

// sliceOf returns the slice that a table is to have when it is added to a group.
func (g Group) sliceOf(table Table) Slice {
	if at := slices.IndexFunc(g.Slices, func(s TableSlice) bool { return s.Table == table }); at >= 0 {
		return g.Slices[at].Slice
	}
	return Slice{}
}
