// Package demo is `cdr demo`: it starts two throw-away sites, replicates a busy
// shop from one to the other, crashes a server on the way, and proves that the
// copies end equal. It drives cdr only through the statements that it shows.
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
		Usage: "replicate a busy shop between two throw-away sites, and prove the copies equal",
		Flags: []cli.Flag{
			&cli.DurationFlag{Name: "duration", Value: 6 * time.Second, Usage: "watch the lag under load for this long"},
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
	binary, err := os.Executable()
	if err != nil {
		return fmt.Errorf("find own program: %w", err)
	}
	ctx, stop := sandbox.Interruptible(c.Context)
	defer stop()

	d := &demo{narrator: narrator{out: c.App.Writer}, binary: binary, duration: duration}
	err = d.run(ctx)
	if ctx.Err() != nil {
		err = errors.New("interrupted")
	} else if err != nil && len(d.servers) > 0 {
		err = fmt.Errorf("%w\n%s", err, d.servers.Log())
	}
	return errors.Join(err, d.cleanUp())
}
