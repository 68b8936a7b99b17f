package statement

import (
	"strings"

	"cdr.example/cdr/catalog"
)

// Definition returns an object's name as it was defined, and a statement that
// would define the object again. The catalog admits only names that read as one
// word, so none needs backquotes.
func Definition(c *catalog.Catalog, object catalog.Object) (name, text string, err error) {
	if object.Kind == catalog.KindGroup {
		g, err := c.FindGroup(object.Name)
		if err != nil {
			return "", "", err
		}
		return g.Name, formatGroup(c, g), nil
	}
	r, err := c.FindReplicate(object.Name)
	if err != nil {
		return "", "", err
	}
	return r.Name, formatReplicate(c, r), nil
}

func formatReplicate(c *catalog.Catalog, r catalog.Replicate) string {
	participants := []string{formatParticipant(catalog.Primary, c.ParticipantName(r.Primary))}
	for _, target := range r.Targets {
		participants = append(participants, formatParticipant(catalog.Target, c.ParticipantName(target)))
	}
	return "CREATE REPLICATE " + r.Name + " " + strings.Join(participants, ", ") + formatOptions(r.Options)
}

func formatGroup(c *catalog.Catalog, g catalog.Group) string {
	text := "CREATE GROUP " + g.Name + " FOR TABLES " + quoteAll(g.Tables)
	if len(g.Except) > 0 {
		text += " EXCEPT " + quoteAll(g.Except)
	}
	var members []string
	for _, m := range g.Members {
		if c.Member(m.Site.Server) {
			members = append(members, formatMember(c, m))
		}
	}
	return text + " ON " + strings.Join(members, ", ") + formatOptions(g.Options)
}

func formatMember(c *catalog.Catalog, m catalog.GroupMember) string {
	name := c.SiteName(m.Site)
	if m.Schema != "" {
		name += ":" + catalog.QuotePart(m.Schema)
	}
	return formatParticipant(m.Mode, name)
}

func formatParticipant(mode catalog.Mode, name string) string {
	if mode == catalog.Target {
		return "TARGET " + quote(name)
	}
	return "PRIMARY " + quote(name)
}

func formatOptions(options catalog.Options) (text string) {
	if options.CreateTables {
		text += " CREATE TABLES"
	}
	if options.OnError != catalog.OnErrorUnstated {
		text += " ON ERROR " + string(options.OnError)
	}
	return text
}

// Line ends are escaped because clients rewrite them in a script.
var escaper = strings.NewReplacer(`'`, `''`, `\`, `\\`, "\n", `\n`, "\r", `\r`, "\x1a", `\Z`)

func quote(text string) string { return "'" + escaper.Replace(text) + "'" }

func quoteAll(texts []string) string {
	quoted := make([]string, len(texts))
	for i, text := range texts {
		quoted[i] = quote(text)
	}
	return strings.Join(quoted, ", ")
}
