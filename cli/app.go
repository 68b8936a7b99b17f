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
	err := app.RunContext(ctx, args)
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
	for _, command := range commands {
		command.OnUsageError, command.HideHelpCommand = usageError, true
	}
	return &cli.App{
		Name:           "cdr",
		Usage:          "replicate live databases, under SQL control",
		Version:        version,
		Commands:       commands,
		Action:         noCommand,
		OnUsageError:   usageError,
		ExitErrHandler: func(*cli.Context, error) {}, // run reports errors
		ErrWriter:      os.Stderr,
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
