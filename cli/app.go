// Package cli is the cdr command line. A command that fails prints
// "command failed -- message (code)" and exits with that return code.
package cli

import (
	"context"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"

	"github.com/urfave/cli/v2"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/cli/argv"
)

// version is set by the linker.
var version = "devel"

// runProcess runs the process's command line. The first SIGINT or SIGTERM asks
// the command to stop, and a second ends the process.
func runProcess(commands ...*cli.Command) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop)
	return run(ctx, newApp(commands...), os.Args)
}

func run(ctx context.Context, app *cli.App, args []string) int {
	normal, err := argv.Normalize(app.Commands, args[1:])
	if err == nil {
		err = app.RunContext(ctx, append(args[:1:1], normal...))
	}
	if err == nil {
		return 0
	}
	report(app.ErrWriter, err)
	return int(catalog.CodeOf(err))
}

func report(w io.Writer, err error) {
	_, _ = fmt.Fprintf(w, "command failed -- %v (%d)\n", err, catalog.CodeOf(err))
}

func newApp(commands ...*cli.Command) *cli.App {
	prepare(commands)
	return &cli.App{
		Name:           "cdr",
		Usage:          "replicate live databases, under SQL control",
		UsageText:      "cdr VERB [OBJECT] [options] [arguments]",
		Description:    "Cut each word to three letters or more, and put options anywhere: cdr lis ser -c g_usa\nFor a command's options and examples: cdr define replicate --help",
		Version:        version,
		Commands:       commands,
		Action:         noCommand,
		OnUsageError:   usageError,
		ExitErrHandler: func(*cli.Context, error) {}, // run reports errors
		ErrWriter:      os.Stderr,
	}
}

func prepare(commands []*cli.Command) {
	for _, command := range commands {
		command.OnUsageError, command.HideHelpCommand = usageError, true
		prepare(command.Subcommands)
	}
}

func noCommand(c *cli.Context) error {
	if c.Args().Present() {
		return badUsage("unknown command %.40q: see cdr --help", c.Args().First())
	}
	return cli.ShowAppHelp(c)
}

func usageError(c *cli.Context, err error, _ bool) error {
	return badUsage("%v: see %s --help", err, c.Command.HelpName)
}

func badUsage(format string, args ...any) error {
	return catalog.Errorf(catalog.CodeSyntax, format, args...)
}

func versionCommand() *cli.Command {
	return &cli.Command{
		Name:  "version",
		Usage: "print the version",
		Action: func(c *cli.Context) error {
			_, err := fmt.Fprintln(c.App.Writer, "cdr", version)
			return err
		},
	}
}
