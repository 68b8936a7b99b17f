package smi

import "cdr.example/cdr/catalog"

// label is one of a server's tags or values.
type label struct {
	server catalog.ID
	catalog.Value
}

func labelServer(l label) catalog.ID { return l.server }

func tagTable() Table {
	return newTable("syscdrtag", "The tags of each server",
		func(v View) (all []label) {
			for _, s := range v.Catalog.Servers() {
				for _, tag := range v.Catalog.Tags(s.ID) {
					all = append(all, label{s.ID, catalog.Value{Name: tag}})
				}
			}
			return all
		},
		serverName("servername", "Server name", labelServer),
		word("tag", "Tag, in lower case", func(_ View, l label) string { return l.Name }),
	)
}

func valueTable() Table {
	return newTable("syscdrvalue", "The values that SET has given each server",
		func(v View) (all []label) {
			for _, s := range v.Catalog.Servers() {
				for _, value := range v.Catalog.Values(s.ID) {
					all = append(all, label{s.ID, value})
				}
			}
			return all
		},
		serverName("servername", "Server name", labelServer),
		word("name", "Name of the value, in lower case", func(_ View, l label) string { return l.Name }),
		prose("value", "The value, without quotes", func(_ View, l label) string { text, _ := l.Literal.Text(); return text }),
	)
}
