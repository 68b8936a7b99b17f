package cli

import (
	"context"
	"os"
	"strings"

	"github.com/urfave/cli/v2"
	"golang.org/x/term"

	"cdr.example/cdr/sqlfront"
	"cdr.example/cdr/sqlfront/statement"
)

func sqlCommand() *cli.Command {
	return &cli.Command{
		Name:      "sql",
		Usage:     "run statements on a server, from -e, a file, standard input or a prompt",
		UsageText: "cdr sql [flags] [FILE]",
		Flags: []cli.Flag{
			&cli.StringFlag{Name: "connect", Aliases: []string{"c"}, Usage: "the server's `HOST:PORT`", EnvVars: []string{"CDR_SERVER"}, DefaultText: defaultSQLAddress},
			&cli.StringFlag{Name: "user", Aliases: []string{"u"}, Usage: "the `ACCOUNT`", Value: sqlfront.Admin},
			&cli.StringFlag{Name: "password-file", Usage: "`FILE` that holds the password, in place of $" + passwordVariable + " or a prompt"},
			&cli.StringFlag{Name: "tls-ca", Usage: "use TLS, and verify the server against the PEM certificates in `FILE`"},
			&cli.GenericFlag{Name: "execute", Aliases: []string{"e"}, Usage: "the `STATEMENTS` to run; repeat it for more", Value: new(values)},
			&cli.BoolFlag{Name: "json", Usage: "print each result as a JSON array on one line", DisableDefaultText: true},
		},
		Action: runSQL,
	}
}

func runSQL(c *cli.Context) error {
	scripts, interactive, err := readScripts(c)
	if err != nil {
		return err
	}
	s, err := openSession(c)
	if err != nil {
		return err
	}
	defer s.close()
	if interactive {
		return prompt(c.Context, s, c.App.ErrWriter)
	}
	for _, text := range scripts {
		if err := s.runScript(c.Context, text); err != nil {
			return err
		}
	}
	return nil
}

// readScripts returns the text to run, or says that it is to come from a terminal.
func readScripts(c *cli.Context) (scripts []string, interactive bool, err error) {
	var text string
	switch path := c.Args().First(); {
	case c.NArg() > 1 || c.NArg() == 1 && c.IsSet("execute"):
		return nil, false, badUsage("too many arguments: put the flags first, then either -e 'statements' or one file")
	case c.IsSet("execute"):
		return *c.Generic("execute").(*values), false, nil
	case path != "" && path != "-":
		text, err = readFile(path)
	case c.App.Reader == os.Stdin && term.IsTerminal(int(os.Stdin.Fd())):
		return nil, true, nil
	default:
		text, err = readText(c.App.Reader)
	}
	if err != nil {
		return nil, false, badUsage("read script: %v; to run statements from the command line, use -e", err)
	}
	// Only a line feed ends a comment, so a script with none would be one long comment.
	if !strings.Contains(text, "\n") {
		text = strings.ReplaceAll(text, "\r", "\n")
	}
	return []string{text}, false, nil
}

// runScript runs statements in turn, up to the first that fails.
func (s *session) runScript(ctx context.Context, text string) error {
	for text != "" {
		var first string
		if first, text, _ = statement.Cut(text); statement.Blank(first) {
			continue
		}
		if err := s.run(ctx, strings.TrimSpace(first)); err != nil {
			return err
		}
	}
	return nil
}
