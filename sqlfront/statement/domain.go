package statement

import (
	"slices"
	"strings"

	"cdr.example/cdr/catalog"
)

// Entry is the statements that make one object as it is.
type Entry struct {
	Object string
	// Define defines it, and State then puts it in its state.
	Define, State []string
}

// Entries describes every object, each after those that it needs.
func Entries(c *catalog.Catalog) (entries []Entry) {
	servers := slices.Clone(c.Servers())
	slices.SortStableFunc(servers, func(a, b catalog.Server) int {
		return len(c.Path(a.ID, c.Root(a.ID))) - len(c.Path(b.ID, c.Root(b.ID)))
	})
	for _, s := range servers {
		entries = append(entries, Entry{"SERVER " + s.Name, []string{ServerDefinition(c, s)}, append(serverState(c, s), applyState(c, s)...)})
	}
	for _, client := range c.Clients() {
		entries = append(entries, Entry{Object: "CLIENT " + client.Name, Define: []string{clientDefinition(c, client)}})
	}
	for _, r := range c.Replicates() {
		if entry := (Entry{Object: "REPLICATE " + r.Name, Define: []string{formatReplicate(c, r)}}); !r.Owned && c.Clash(r.ID) == nil {
			if r.Group == 0 {
				entry.State = runState(c, entry.Object, r)
			}
			entries = append(entries, entry)
		}
	}
	for _, g := range c.Groups() {
		entry := Entry{Object: "GROUP " + g.Name, Define: formatGroup(c, g)}
		if replicates := c.InGroup(g.ID); len(replicates) > 0 {
			entry.State = runState(c, entry.Object, replicates[0])
		}
		entries = append(entries, entry)
	}
	return entries
}

// DomainScript returns the statements that make the domain again.
func DomainScript(c *catalog.Catalog) (script []string) {
	var states []string
	for _, entry := range slices.Backward(Entries(c)) {
		// Servers are suspended last, or the starts would wait for them.
		script, states = slices.Concat(entry.Define, script), append(states, entry.State...)
	}
	return append(script, states...)
}

func serverState(c *catalog.Catalog, s catalog.Server) []string {
	switch senders := c.SuspendedFrom(s.ID); len(senders) {
	case 0:
		return nil
	case len(c.Servers()):
		return []string{"SUSPEND SERVER " + s.Name}
	default:
		return []string{"SUSPEND SERVER " + s.Name + " FROM " + serverNames(c, senders)}
	}
}

func runState(c *catalog.Catalog, object string, r catalog.Replicate) (statements []string) {
	var active []catalog.ID
	everywhere := true
	for _, m := range r.Members {
		if everywhere = everywhere && m.Run.Active; m.Run.Active && !slices.Contains(active, m.Site.Server) {
			active = append(active, m.Site.Server)
		}
	}
	if len(active) > 0 {
		statements = append(statements, "START "+object+clause(!everywhere, "ON "+serverNames(c, active)))
	}
	if r.Suspended {
		statements = append(statements, "SUSPEND "+object)
	}
	return statements
}

func serverNames(c *catalog.Catalog, ids []catalog.ID) string {
	names := make([]string, len(ids))
	for i, id := range ids {
		names[i] = c.Server(id).Name
	}
	return strings.Join(names, ", ")
}
