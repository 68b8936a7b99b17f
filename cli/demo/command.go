// Package demo is `cdr demo`: three throw-away sites share a busy shop. One goes
// offline and comes back with a conflict, and the demo proves that the copies end equal.
// It drives cdr only through the statements that it shows.
package demo

import (
	"errors"
	"fmt"
	"os"
	"time"

	"github.com/urfave/cli/v2"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/cli/sandbox"
)

// Command returns `cdr demo`.
func Command() *cli.Command {
	return &cli.Command{
		Name:  "demo",
		Usage: "share a busy shop between three throw-away sites, with a conflict and an offline spell",
		Flags: []cli.Flag{
			&cli.DurationFlag{Name: "duration", Value: 2 * time.Second, Usage: "sell at all sites for this long before one goes offline"},
			&cli.StringFlag{Name: "engine", Value: "sqlite", Usage: "run on `ENGINE`: sqlite, or postgres, which must be installed"},
			&cli.BoolFlag{Name: "keep", Usage: "leave the sites running to explore, until Ctrl-C"},
		},
		Action: action,
	}
}

func action(c *cli.Context) error {
	if c.Args().Present() {
		return catalog.Errorf(catalog.CodeSyntax, "unexpected argument %q: demo takes none", c.Args().First())
	}
	duration := c.Duration("duration")
	if duration <= 0 {
		return catalog.Errorf(catalog.CodeSyntax, "--duration must be positive, such as 10s")
	}
	chosen, known := engines[c.String("engine")]
	if !known {
		return catalog.Errorf(catalog.CodeSyntax, "--engine must be sqlite or postgres")
	}
	binary, err := os.Executable()
	if err != nil {
		return fmt.Errorf("find own program: %w", err)
	}
	ctx, stop := sandbox.Interruptible(c.Context)
	defer stop()

	d := &demo{narrator: narrator{out: c.App.Writer}, engine: chosen, binary: binary, duration: duration}
	switch err = d.run(ctx); {
	case ctx.Err() != nil:
		err = errors.New("interrupted")
	case err != nil && len(d.servers) > 0:
		err = fmt.Errorf("%w\n%s", err, d.servers.Log())
	case err == nil && c.Bool("keep"):
		d.keep(ctx)
	}
	return errors.Join(err, d.cleanUp())
}
