package client

import (
	"regexp"
	"slices"
	"strings"
	"time"

	"cdr.example/cdr/catalog"
)

// Quote spells any text as a string.
func Quote(text string) string { return catalog.QuoteString(text) }

var plainName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]*$`)

// keywords are the words that a statement may hold where it may also hold a name.
var keywords = []string{"all", "before", "for", "force", "from", "if", "on", "primary", "reviewed", "tables", "target"}

// QuoteName spells any text as a name, which is for the server to judge.
func QuoteName(name string) string {
	if plainName.MatchString(name) && !slices.Contains(keywords, strings.ToLower(name)) {
		return name
	}
	return "`" + strings.ReplaceAll(name, "`", "``") + "`"
}

func quoteTime(t time.Time) string { return Quote(t.UTC().Format(time.DateTime)) }

func spellObject(o catalog.Object) string { return words(string(o.Kind), QuoteName(o.Name)) }

// words joins the parts that are not empty.
func words(parts ...string) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(parts), func(part string) bool { return part == "" }), " ")
}

// when is words if the condition holds, and otherwise nothing.
func when(condition bool, parts ...string) string {
	if !condition {
		return ""
	}
	return words(parts...)
}

func commas[T any](items []T, spell func(T) string) string {
	spelled := make([]string, len(items))
	for i, item := range items {
		spelled[i] = spell(item)
	}
	return strings.Join(spelled, ", ")
}

// nameClause spells a keyword and its names, or nothing if there are none.
func nameClause(keyword string, names []string) string {
	return when(len(names) > 0, keyword, commas(names, QuoteName))
}

// textClause spells a keyword and its string, or nothing if that is empty.
func textClause(keyword, text string) string { return when(text != "", keyword, Quote(text)) }
