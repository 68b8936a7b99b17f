package argv

import "github.com/urfave/cli/v2"

// Place is where an unfinished command line stands.
type Place struct {
	// Command is nil until the line names one.
	Command *cli.Command
	// Arguments counts the words after those that name it.
	Arguments int
	// Option is the name of the option whose value comes next, if any.
	Option string
}

// Locate reads the start of a command line, less the program's name.
func Locate(commands []*cli.Command, args []string) Place {
	path := locate(commands, args)
	if path == nil {
		return Place{}
	}
	place := Place{Command: path[len(path)-1]}
	l := split(place.Command, args)
	if place.Arguments = len(l.words) - len(path); l.wanting != nil {
		place.Option = l.wanting.Names()[0]
	}
	return place
}
