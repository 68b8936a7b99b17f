package cli

import (
	"fmt"
	"io"
	"strings"

	"github.com/urfave/cli/v2"

	"cdr.example/cdr/cli/admin"
	"cdr.example/cdr/cli/argv"
)

// completionScripts pass the words up to the cursor to cdr __complete, and offer
// file names where that has nothing.
var completionScripts = map[string]string{
	"bash": `_cdr() {
    mapfile -t COMPREPLY < <("${COMP_WORDS[0]}" __complete "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null)
}
complete -o default -F _cdr cdr
`,
	"zsh": `#compdef cdr
_cdr() {
    local -a found
    found=(${(f)"$("${words[1]}" __complete "${(@)words[2,CURRENT]}" 2>/dev/null)"})
    if (( $#found )); then compadd -a found; else _files; fi
}
if [[ $funcstack[1] == _cdr ]]; then _cdr; else compdef _cdr cdr; fi
`,
	"fish": `function __cdr_complete
    set -l words (commandline -opc)
    set -l current (commandline -ct)
    set -l found (cdr __complete $words[2..-1] "$current" 2>/dev/null)
    if set -q found[1]
        printf '%s\n' $found
    else
        __fish_complete_path "$current"
    end
end
complete -c cdr -f -a '(__cdr_complete)'
`,
}

func completionCommand() *cli.Command {
	return &cli.Command{
		Name:        "completion",
		Usage:       "print a script that completes cdr's commands in a shell",
		UsageText:   "cdr completion {bash | zsh | fish}",
		Description: "source <(cdr completion bash)\nsource <(cdr completion zsh)\ncdr completion fish | source",
		Action: func(c *cli.Context) error {
			script, known := completionScripts[c.Args().First()]
			if !known || c.NArg() > 1 {
				return badUsage("name one shell: bash, zsh or fish")
			}
			_, err := io.WriteString(c.App.Writer, script)
			return err
		},
	}
}

// completeCommand prints the words that could replace its last argument.
func completeCommand() *cli.Command {
	return &cli.Command{
		Name: "__complete", Hidden: true, SkipFlagParsing: true, HideHelp: true,
		Action: func(c *cli.Context) error {
			before, word := c.Args().Slice(), ""
			if last := len(before) - 1; last >= 0 {
				before, word = before[:last], before[last]
			}
			for _, candidate := range candidates(c.App, argv.Locate(c.App.Commands, before), word) {
				if strings.HasPrefix(candidate, word) {
					fmt.Fprintln(c.App.Writer, candidate)
				}
			}
			return nil
		},
	}
}

func candidates(app *cli.App, at argv.Place, word string) (found []string) {
	switch {
	case at.Command == nil:
		return commandNames(app.VisibleCommands())
	case at.Option == "" && strings.HasPrefix(word, "-"):
		for _, f := range at.Command.VisibleFlags() {
			found = append(found, "--"+f.Names()[0])
		}
		return found
	case at.Option == "" && at.Arguments == 0 && len(at.Command.Subcommands) > 0:
		return commandNames(at.Command.Subcommands)
	case at.Command.Name == "completion":
		return []string{"bash", "fish", "zsh"}
	}
	return admin.Suggest(at)
}

func commandNames(commands []*cli.Command) (names []string) {
	for _, command := range commands {
		names = append(names, command.Name)
	}
	return names
}
