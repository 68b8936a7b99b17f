package admin

import (
	"strings"

	"github.com/urfave/cli/v2"

	"cdr.example/cdr/catalog"
)

// toggle is an option without a value. Its aliases are separated by spaces.
func toggle(name, aliases, usage string) cli.Flag {
	return &cli.BoolFlag{Name: name, Aliases: strings.Fields(aliases), Usage: usage, DisableDefaultText: true}
}

// option is one with a value.
func option(name, aliases, usage string) cli.Flag {
	return &cli.StringFlag{Name: name, Aliases: strings.Fields(aliases), Usage: usage}
}

func jsonFlag() cli.Flag { return toggle("json", "", "print a JSON array on one line") }

// oneOf returns which of some options is given, if any. Two fail with the code.
func oneOf(c *cli.Context, code catalog.Code, names ...string) (given string, err error) {
	for _, name := range names {
		if !c.IsSet(name) || c.Value(name) == false {
			continue
		}
		if given != "" {
			return "", catalog.Errorf(code, "--%s and --%s exclude each other: give one", given, name)
		}
		given = name
	}
	return given, nil
}

// keyword is a word that an option takes, and its meaning.
type keyword[T any] struct {
	word    string
	meaning T
}

// choice reads an option whose value is a keyword or its first letters. If it is
// not given, the meaning is the zero value.
func choice[T any](c *cli.Context, name string, code catalog.Code, keywords ...keyword[T]) (meaning T, err error) {
	if !c.IsSet(name) {
		return meaning, nil
	}
	text := strings.ToLower(strings.TrimSpace(c.String(name)))
	var words []string
	for _, k := range keywords {
		if text != "" && strings.HasPrefix(k.word, text) {
			return k.meaning, nil
		}
		words = append(words, k.word)
	}
	return meaning, catalog.Errorf(code, "bad --%s %.40q: write %s", name, c.String(name), strings.Join(words, " or "))
}
