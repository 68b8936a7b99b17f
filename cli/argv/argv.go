// Package argv lets a urfave/cli program be typed as Enterprise Replication's is:
// command words cut to three letters, options anywhere, short options run
// together, and long ones abbreviated.
package argv

import (
	"slices"
	"strings"

	"github.com/urfave/cli/v2"

	"cdr.example/cdr/catalog"
)

// Normalize rewrites a command line, less the program's name, as the library wants
// it: whole command words, then --name=value options, then "--" and the arguments.
// A line that names no command is returned as it is.
func Normalize(commands []*cli.Command, args []string) ([]string, error) {
	if len(args) > 1 && args[0] == "help" {
		args = slices.Concat(args[1:], []string{"--help"})
	}
	path := locate(commands, args)
	if path == nil {
		return args, nil
	}
	var words []string
	for _, command := range path {
		words = append(words, command.Name)
	}
	command := path[len(path)-1]
	if command.SkipFlagParsing {
		return slices.Concat(words, args[len(path):]), nil
	}
	l := split(command, args)
	switch {
	case slices.Contains(l.given, cli.HelpFlag):
		return append(words, "--help"), nil
	case command.Action == nil || len(command.Subcommands) > 0 && len(l.words) > len(path):
		return nil, noObject(words, command)
	case l.err != nil:
		return nil, catalog.Errorf(catalog.CodeSyntax, "%v: see cdr %s --help", l.err, strings.Join(words, " "))
	}
	return slices.Concat(words, l.options, []string{"--"}, l.words[len(path):]), nil
}

func noObject(words []string, verb *cli.Command) error {
	var objects []string
	for _, object := range verb.Subcommands {
		objects = append(objects, object.Name)
	}
	return catalog.Errorf(catalog.CodeSyntax, "say what to %s: write cdr %[1]s {%s}, or see cdr %[1]s --help", strings.Join(words, " "), strings.Join(objects, " | "))
}

// locate finds the deepest command that a line names. Which words are values of
// options depends on the command, so each is tried with its own options, and one
// that knows them all wins a tie.
func locate(commands []*cli.Command, args []string) (best []*cli.Command) {
	for _, path := range paths(commands) {
		l := split(path[len(path)-1], args)
		named, better := resolve(commands, l.words), len(path) > len(best) || len(path) == len(best) && l.err == nil
		if better && len(named) >= len(path) && slices.Equal(named[:len(path)], path) {
			best = path
		}
	}
	return best
}

// paths lists the way to every command.
func paths(commands []*cli.Command) (all [][]*cli.Command) {
	for _, command := range commands {
		all = append(all, []*cli.Command{command})
		for _, below := range paths(command.Subcommands) {
			all = append(all, append([]*cli.Command{command}, below...))
		}
	}
	return all
}

const shortestWord = 3

// resolve follows words down the commands as far as they lead. An abbreviation
// that fits several commands means the first.
func resolve(commands []*cli.Command, words []string) []*cli.Command {
	if len(words) == 0 {
		return nil
	}
	word := strings.ToLower(words[0])
	i := slices.IndexFunc(commands, func(c *cli.Command) bool { return c.Name == word })
	if i < 0 && len(word) >= shortestWord {
		i = slices.IndexFunc(commands, func(c *cli.Command) bool { return strings.HasPrefix(c.Name, word) })
	}
	if i < 0 {
		return nil
	}
	return append([]*cli.Command{commands[i]}, resolve(commands[i].Subcommands, words[1:])...)
}
