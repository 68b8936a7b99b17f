package catalog

import (
	"regexp"
	"slices"
	"strings"
	"unicode/utf8"
)

// A server's tags and values are Settings, whose options start with these.
const (
	tagOption   = "TAG "
	valueOption = "SET "
)

// Tagged is the value of a tag's option while the server has the tag.
const Tagged = "yes"

// OptionTag returns the option that says whether a server has a tag.
func OptionTag(tag string) ServerOption { return ServerOption(tagOption + Fold(tag)) }

// OptionValue returns the option that holds one of a server's values, as a Literal.
func OptionValue(name string) ServerOption { return ServerOption(valueOption + Fold(name)) }

// personal reports whether an option is one that a leaf may know only of itself.
func (o ServerOption) personal() bool {
	return strings.HasPrefix(string(o), tagOption) || strings.HasPrefix(string(o), valueOption) || strings.HasPrefix(string(o), clientOption)
}

// Literal is one constant, as a predicate spells it. Only the functions below make
// one, so it can stand in a predicate and be nothing but a value.
type Literal string

// The truth values.
const (
	True  Literal = "TRUE"
	False Literal = "FALSE"
)

var numberPattern = regexp.MustCompile(`^-?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$`)

// NumberLiteral reads a number.
func NumberLiteral(text string) (Literal, bool) {
	return Literal(text), numberPattern.MatchString(text)
}

// TextLiteral makes a string, which takes the type of what it is compared with.
func TextLiteral(text string) (Literal, error) {
	if !utf8.ValidString(text) || strings.ContainsRune(text, 0) {
		return "", Errorf(CodeSyntax, "a value must be UTF-8, without NUL characters")
	}
	return Literal("'" + strings.ReplaceAll(text, "'", "''") + "'"), nil
}

// Text returns the value without quotes, and whether it is a string.
func (l Literal) Text() (text string, quoted bool) {
	if !strings.HasPrefix(string(l), "'") {
		return string(l), false
	}
	return strings.ReplaceAll(string(l[1:len(l)-1]), "''", "'"), true
}

// Value is one of a server's SET values.
type Value struct {
	Name    string
	Literal Literal
}

// labels holds the servers' tags and values, each sorted by name.
type labels struct {
	tags   map[ID][]string
	values map[ID][]Value
}

func (c *Catalog) readLabels() {
	c.labels = labels{map[ID][]string{}, map[ID][]Value{}}
	for _, s := range c.settings {
		if tag, ok := strings.CutPrefix(string(s.Option), tagOption); ok && s.Value != "" {
			c.tags[s.Server] = append(c.tags[s.Server], tag)
		} else if name, ok := strings.CutPrefix(string(s.Option), valueOption); ok && s.Value != "" {
			c.values[s.Server] = append(c.values[s.Server], Value{name, Literal(s.Value)})
		}
	}
	for _, tags := range c.tags {
		slices.Sort(tags)
	}
	for _, values := range c.values {
		slices.SortFunc(values, func(a, b Value) int { return strings.Compare(a.Name, b.Name) })
	}
}

// Tags lists a server's tags.
func (c *Catalog) Tags(server ID) []string { return c.tags[server] }

// Values lists a server's values.
func (c *Catalog) Values(server ID) []Value { return c.values[server] }

// checkRemovals refuses to remove a tag or value that a server lacks: a misspelt one would stay in force.
func (c *Catalog) checkRemovals(s Server, options ServerOptions) error {
	for option, value := range options {
		if option.personal() && value == "" && c.Option(s.ID, option) == "" {
			return Errorf(CodeBadName, "server %s has no %s to remove: see sysmaster.syscdrtag and syscdrvalue", s.Name, option)
		}
	}
	return nil
}
