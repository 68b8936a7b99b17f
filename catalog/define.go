package catalog

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// ReplicateSpec is a replicate as a statement defines it.
type ReplicateSpec struct {
	Name         string
	Participants []ParticipantSpec
	Options      Options
}

// GroupSpec is a group as a statement defines it. Tables and Except hold
// patterns such as public.tmp_*.
type GroupSpec struct {
	Name    string
	Tables  []string
	Except  []string
	Members []ParticipantSpec
	Options Options
}

// CreateReplicate defines an inactive replicate.
func (e Editor) CreateReplicate(spec ReplicateSpec) (Records, error) {
	if err := CheckName(CodeBadName, spec.Name); err != nil {
		return Records{}, err
	}
	members, err := e.Resolve(nil, spec.Participants)
	if err != nil {
		return Records{}, err
	}
	return e.checked(Records{Replicates: []Replicate{{Meta: e.newMeta(spec.Name), Members: members, Options: spec.Options}}})
}

// CreateGroup defines a group with a replicate for each of the first primary's
// tables that matches.
func (e Editor) CreateGroup(spec GroupSpec, tables []Table) (Records, error) {
	if err := CheckName(CodeBadName, spec.Name); err != nil {
		return Records{}, err
	}
	if _, ok := named(e.liveGroups, spec.Name); ok {
		return Records{}, Errorf(CodeGroupNameInUse, "group %s is already defined: choose another name, or drop it", spec.Name)
	}
	members, err := e.Resolve(nil, spec.Members)
	if err != nil {
		return Records{}, err
	}
	if tables, err = spec.match(tables, Replicate{Members: members}.Model().Table.Schema); err != nil {
		return Records{}, err
	}
	g := Group{Meta: e.newMeta(spec.Name), Tables: spec.Tables, Except: spec.Except, Options: spec.Options, Members: groupMembers(members)}
	return e.checked(Records{Groups: []Group{g}, Replicates: e.groupReplicates(g, members, tables)})
}

func groupMembers(members []Member) (all []GroupMember) {
	for _, m := range members {
		all = append(all, GroupMember{m.Mode, m.Site, m.Table.Schema, m.AsOwner})
	}
	return all
}

// withTable gives a group's members their part in the replicate of one table.
func withTable(members []Member, table Table) []Member {
	members = slices.Clone(members)
	for i := range members {
		members[i].Table = Table{cmp.Or(members[i].Table.Schema, table.Schema), table.Name}
	}
	return members
}

func (e Editor) groupReplicates(g Group, members []Member, tables []Table) []Replicate {
	taken := map[string]bool{}
	for _, r := range e.liveReplicates {
		taken[Fold(r.Name)] = true
	}
	replicates := make([]Replicate, len(tables))
	for i, table := range tables {
		r := Replicate{Meta: e.newMeta(freeName(g.Name+"_"+table.Name, taken)), Group: g.ID, Options: g.Options, Members: withTable(members, table)}
		// Age keeps the group's replicates in the order of their tables.
		r.Created.Time += int64(i)
		r.Version = r.Created
		replicates[i] = r
	}
	return replicates
}

// freeName makes a legal name that is not taken, and takes it.
func freeName(wish string, taken map[string]bool) string {
	wish = notInName.ReplaceAllString(wish, "_")
	for n, suffix := 2, ""; ; n, suffix = n+1, fmt.Sprintf("_%d", n) {
		name := strings.ToValidUTF8(wish[:min(len(wish), MaxName-len(suffix))], "") + suffix
		if !taken[Fold(name)] {
			taken[Fold(name)] = true
			return name
		}
	}
}

// Resolve turns the participants of a statement into members, which follow those that exist.
func (c *Catalog) Resolve(existing []Member, specs []ParticipantSpec) ([]Member, error) {
	members := slices.Clone(existing)
	if len(existing)+len(specs) < 2 {
		return nil, Errorf(CodeNeedParticipants, "too few participants: name at least two, one of them a PRIMARY")
	}
	for _, spec := range specs {
		server, err := c.FindServer(spec.Server)
		if err != nil {
			return nil, err
		}
		m := Member{Participant: Participant{Site{server.ID, spec.Database}, spec.Table}, Mode: spec.Mode, AsOwner: spec.AsOwner}
		if _, twice := (Replicate{Members: members}).At(m.Site); twice {
			return nil, Errorf(CodeAlreadyParticipant, "%s takes part already: each participant needs a database of its own", c.SiteName(m.Site))
		}
		members = append(members, m)
	}
	if len(Replicate{Members: members}.Primaries()) == 0 {
		return nil, Errorf(CodeParticipantMode, "no participant sends: make one of them PRIMARY")
	}
	return members[len(existing):], nil
}

// checked gives new primaries their offsets, and refuses records that cannot run.
func (e Editor) checked(records Records) (Records, error) {
	offsets := e.offsets()
	for i := range records.Replicates {
		r := &records.Replicates[i]
		if err := cmp.Or(r.checkOptions(), offsets.assign(r)); err != nil {
			return Records{}, err
		}
	}
	next, _ := e.Merge(records)
	for _, r := range next.liveReplicates {
		if err := next.Clash(r.ID); err != nil && e.Clash(r.ID) == nil {
			return Records{}, err
		}
	}
	return records, nil
}

// match picks the group's tables. A pattern that picks none is taken for a typo.
func (spec GroupSpec) match(tables []Table, schema string) ([]Table, error) {
	picked := map[Table]bool{}
	for i, text := range slices.Concat(spec.Tables, spec.Except) {
		p, err := parsePattern(text, schema)
		if err != nil {
			return nil, err
		}
		include, hits := i < len(spec.Tables), 0
		for _, table := range tables {
			if p.schema.MatchString(table.Schema) && p.name.MatchString(table.Name) {
				picked[table] = include
				hits++
			}
		}
		if include && hits == 0 {
			return nil, Errorf(CodeNoTable, "no table of the primary matches %q: check the pattern, whose letter case counts", text)
		}
	}
	tables = slices.DeleteFunc(slices.Clone(tables), func(t Table) bool { return !picked[t] })
	if len(tables) == 0 {
		return nil, Errorf(CodeNoTable, "EXCEPT leaves group %s with no table: narrow it", spec.Name)
	}
	return tables, nil
}

type pattern struct{ schema, name *regexp.Regexp }

// parsePattern reads schema.table, or a bare table if the primary names a schema.
// Outside double quotes, * matches any text.
func parsePattern(text, schema string) (pattern, error) {
	parts, ok := splitName(text)
	if ok && len(parts) == 1 && schema != "" {
		parts = []namePart{{schema, true}, parts[0]}
	}
	if len(parts) != 2 || len(text) > 4*MaxName {
		return pattern{}, Errorf(CodeBadParticipant, "bad table pattern %.200q: write 'schema.table', where * matches any text", text)
	}
	p := pattern{parts[0].compile(), parts[1].compile()}
	if schema != "" {
		if !p.schema.MatchString(schema) {
			return p, Errorf(CodeBadParticipant, "the pattern %q lies outside the primary's schema %s: name the same schema in both", text, QuotePart(schema))
		}
		p.schema = namePart{schema, true}.compile()
	}
	return p, nil
}

func (p namePart) compile() *regexp.Regexp {
	expr := regexp.QuoteMeta(strings.ToValidUTF8(p.text, "\uFFFD"))
	if !p.quoted {
		expr = strings.ReplaceAll(expr, `\*`, ".*")
	}
	return regexp.MustCompile("(?s)^" + expr + "$")
}
