package admin

import (
	"context"
	"fmt"
	"strings"

	"github.com/urfave/cli/v2"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/cli/input"
	"cdr.example/cdr/sqlfront/client"
)

func object(c *cli.Context, kind catalog.Kind) catalog.Object {
	return catalog.Object{Kind: kind, Name: c.Args().First()}
}

// objectCommand starts the description of a command that is the same for a
// replicate and a group. Usage and examples have a %s for which it is.
func objectCommand(kind catalog.Kind, usage string, examples ...string) command {
	name := strings.ToLower(string(kind))
	cmd := command{name: name, usage: fmt.Sprintf(usage, name), arguments: "NAME", least: 1, most: 1}
	for _, example := range examples {
		cmd.examples = append(cmd.examples, fmt.Sprintf(example, name))
	}
	return cmd
}

func startObject(kind catalog.Kind) command {
	cmd := objectCommand(kind, "start a %s, on the servers named or on all, and fill its empty tables",
		"cdr start %s stock", "cdr start %s --no-sync stock g_usa g_italy", "cdr start %s --sync g_usa stock")
	cmd.arguments, cmd.most = "NAME [SERVER...]", many
	cmd.flags = []cli.Flag{
		toggle("no-sync", "", "copy nothing"),
		option("sync", "S", "make the other participants equal to the one on `SERVER`"),
		toggle("progress", "", "stay, and show the copies' progress (the default on a terminal)"),
		toggle("no-progress", "", "leave the copies to run"),
	}
	cmd.plan = func(c *cli.Context) (work, error) { return planStart(c, kind) }
	return cmd
}

func planStart(c *cli.Context, kind catalog.Kind) (work, error) {
	if _, err := oneOf(c, catalog.CodeBadOperator, "sync", "no-sync"); err != nil {
		return nil, err
	}
	progress, err := oneOf(c, catalog.CodeBadOperator, "progress", "no-progress")
	watch := progress == "progress" || progress == "" && input.IsTerminal(c.App.ErrWriter)
	o := client.StartOptions{Servers: c.Args().Tail(), SyncFrom: c.String("sync"), NoSync: c.Bool("no-sync")}
	start := noting(c, func(ctx context.Context, server *client.Client) ([]client.Outcome, error) {
		return server.Start(ctx, object(c, kind), o)
	})
	return func(ctx context.Context, server *client.Client) error {
		if err := start(ctx, server); err != nil || !watch || o.NoSync || server.Dry() {
			return err
		}
		return watchCopies(ctx, server, object(c, kind), c.App.ErrWriter)
	}, err
}

func stopObject(kind catalog.Kind) command {
	cmd := objectCommand(kind, "stop a %s, on the servers named or on all; later changes are not replicated", "cdr stop %s stock", "cdr stop %s stock g_italy")
	cmd.arguments, cmd.most = "NAME [SERVER...]", many
	cmd.plan = func(c *cli.Context) (work, error) {
		return noting(c, func(ctx context.Context, server *client.Client) ([]client.Outcome, error) {
			return server.Stop(ctx, object(c, kind), c.Args().Tail()...)
		}), nil
	}
	return cmd
}

func suspendObject(kind catalog.Kind) command {
	cmd := objectCommand(kind, "keep capturing a %s, but send nothing", "cdr suspend %s stock")
	cmd.plan = func(c *cli.Context) (work, error) {
		return noting(c, func(ctx context.Context, server *client.Client) ([]client.Outcome, error) {
			return server.Suspend(ctx, object(c, kind))
		}), nil
	}
	return cmd
}

func resumeObject(kind catalog.Kind) command {
	cmd := objectCommand(kind, "send what a suspended %s has captured, and go on", "cdr resume %s stock")
	cmd.plan = func(c *cli.Context) (work, error) {
		return noting(c, func(ctx context.Context, server *client.Client) ([]client.Outcome, error) {
			return server.Resume(ctx, object(c, kind))
		}), nil
	}
	return cmd
}

func deleteObject(kind catalog.Kind) command {
	cmd := objectCommand(kind, "remove a %s", "cdr delete %s stock")
	cmd.flags = []cli.Flag{toggle("force", "", "discard what is still queued")}
	cmd.plan = func(c *cli.Context) (work, error) {
		return noting(c, func(ctx context.Context, server *client.Client) ([]client.Outcome, error) {
			return server.Delete(ctx, object(c, kind), c.Bool("force"))
		}), nil
	}
	return cmd
}
