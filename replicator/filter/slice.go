package filter

import (
	"slices"
	"strings"

	"cdr.example/cdr/catalog"
)

// ParseSlice reads a predicate in which :name stands for a device's value.
func ParseSlice(text string) (catalog.Slice, error) {
	ts, err := scan(text)
	if err != nil {
		return catalog.Slice{}, err
	}
	// A parameter is parsed as a column with a name that none can have.
	for i := 0; i < len(ts); i++ {
		if name := ts.at(i + 1); ts[i].is(":") && name.class == classWord {
			ts = slices.Replace(ts, i, i+2, token{className, catalog.ParameterMark + catalog.Fold(name.text) + catalog.ParameterMark, ":" + name.source})
		}
	}
	p, err := parseTokens(ts)
	if err != nil {
		return catalog.Slice{}, err
	}
	spelled := p.Spell(func(name string) string {
		if isParameter(name) {
			return name
		}
		return Quote(name)
	})
	return catalog.Slice{Text: spelled, Columns: catalog.ListColumns(slices.DeleteFunc(p.Columns(), isParameter))}, nil
}

func isParameter(name string) bool { return strings.HasPrefix(name, catalog.ParameterMark) }
