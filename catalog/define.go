package catalog

import (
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
	primary, targets, err := e.Resolve(spec.Participants)
	if err != nil {
		return Records{}, err
	}
	r := Replicate{Meta: e.newMeta(spec.Name), Primary: primary, Targets: targets, Options: spec.Options}
	return e.withoutClash(Records{Replicates: []Replicate{r}})
}

// CreateGroup defines a group with a replicate for each of the primary's
// tables that matches.
func (e Editor) CreateGroup(spec GroupSpec, tables []Table) (Records, error) {
	if err := CheckName(CodeBadName, spec.Name); err != nil {
		return Records{}, err
	}
	if _, ok := named(e.liveGroups, spec.Name); ok {
		return Records{}, Errorf(CodeGroupNameInUse, "group %s is already defined: choose another name, or drop it", spec.Name)
	}
	primary, targets, err := e.Resolve(spec.Members)
	if err != nil {
		return Records{}, err
	}
	if tables, err = spec.match(tables, primary.Table.Schema); err != nil {
		return Records{}, err
	}
	g := Group{Meta: e.newMeta(spec.Name), Tables: spec.Tables, Except: spec.Except, Options: spec.Options}
	g.Members = []GroupMember{{Primary, primary.Site, primary.Table.Schema}}
	for _, target := range targets {
		g.Members = append(g.Members, GroupMember{Target, target.Site, target.Table.Schema})
	}
	return e.withoutClash(Records{Groups: []Group{g}, Replicates: e.groupReplicates(g, tables)})
}

func (e Editor) groupReplicates(g Group, tables []Table) []Replicate {
	taken := map[string]bool{}
	for _, r := range e.liveReplicates {
		taken[Fold(r.Name)] = true
	}
	replicates := make([]Replicate, len(tables))
	for i, table := range tables {
		r := Replicate{Meta: e.newMeta(freeName(g.Name+"_"+table.Name, taken)), Group: g.ID, Options: g.Options}
		// Age keeps the group's replicates in the order of their tables.
		r.Created.Time += int64(i)
		r.Version = r.Created
		r.Primary = Participant{g.Members[0].Site, table}
		for _, member := range g.Members[1:] {
			target := Participant{member.Site, table}
			if member.Schema != "" {
				target.Table.Schema = member.Schema
			}
			r.Targets = append(r.Targets, target)
		}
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

// Resolve turns the participants of a statement into one primary and its targets.
func (c *Catalog) Resolve(specs []ParticipantSpec) (primary Participant, targets []Participant, err error) {
	if len(specs) < 2 {
		return primary, nil, Errorf(CodeNeedParticipants, "too few participants: name one PRIMARY and at least one TARGET")
	}
	seen := map[Site]bool{}
	for _, spec := range specs {
		server, err := c.FindServer(spec.Server)
		if err != nil {
			return primary, nil, err
		}
		p := Participant{Site{server.ID, spec.Database}, spec.Table}
		if seen[p.Site] {
			return primary, nil, Errorf(CodeAlreadyParticipant, "%s is named twice: each participant needs a database of its own", c.SiteName(p.Site))
		}
		seen[p.Site] = true
		if spec.Mode == Target {
			targets = append(targets, p)
		} else {
			primary = p
		}
	}
	switch len(specs) - len(targets) {
	case 0:
		return primary, nil, Errorf(CodeParticipantMode, "no participant sends: make one of them PRIMARY")
	case 1:
		return primary, targets, nil
	}
	return primary, nil, Errorf(CodeUnsupported, "several primaries are not supported, and a participant with no mode is PRIMARY: write TARGET before all but one")
}

func (e Editor) withoutClash(records Records) (Records, error) {
	next, _ := e.Merge(records)
	for _, r := range records.Replicates {
		if err := next.Clash(r.ID); err != nil {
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
