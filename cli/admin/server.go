package admin

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/cli/login"
	"cdr.example/cdr/sqlfront/client"
)

func serverFlags() []cli.Flag {
	return []cli.Flag{
		option("idle", "i", "close a link after `MINUTES` without traffic; 0 never does"),
		option("ats", "A", "`FOLDER` for the files of refused transactions"),
		option("ris", "R", "`FOLDER` for the files of conflicts and refused rows"),
		option("when-full", "", "`CHOICE` at a full queue: r[esync] sheds the destination furthest behind, p[ause] waits for it"),
	}
}

func readServerOptions(c *cli.Context) (client.ServerOptions, error) {
	o := client.ServerOptions{ATSDir: c.String("ats"), RISDir: c.String("ris"), SendDir: c.String("send"), ReceiveDir: c.String("recv")}
	if c.IsSet("idle") {
		minutes, err := strconv.Atoi(strings.TrimSpace(c.String("idle")))
		if err != nil || minutes < 0 {
			return o, catalog.Errorf(catalog.CodeBadIdleTime, "bad idle time %.40q: write whole minutes, or 0 for no time-out", c.String("idle"))
		}
		o.IdleMinutes = &minutes
	}
	var err error
	o.WhenFull, err = choice(c, "when-full", catalog.CodeSyntax, keyword[catalog.WhenFull]{"resync", catalog.Resync}, keyword[catalog.WhenFull]{"pause", catalog.Pause})
	return o, err
}

func modifyServer() command {
	return command{
		name: "server", usage: "change a server's options, or the mode of all its participants", arguments: "SERVER", least: 1, most: 1,
		flags: append(serverFlags(), option("mode", "m", "`MODE`: p[rimary] or r[eadonly]"),
			toggle("new-token", "", "revoke its key, and print the token with which it comes back after losing its data folder")),
		examples: []string{"cdr modify server -i 10 -A /var/cdr/ats g_italy", "cdr modify server --mode readonly g_italy"},
		plan:     planModifyServer,
	}
}

func planModifyServer(c *cli.Context) (work, error) {
	o, err := readServerOptions(c)
	if err != nil {
		return nil, err
	}
	mode, err := choice(c, "mode", catalog.CodeParticipantMode,
		keyword[catalog.Mode]{"primary", catalog.Primary}, keyword[catalog.Mode]{"readonly", catalog.Target})
	if err != nil {
		return nil, err
	}
	name, stated := c.Args().First(), !o.Empty()
	if !stated && mode == "" && !c.Bool("new-token") {
		return nil, nothingToModify(c)
	}
	return func(ctx context.Context, server *client.Client) (err error) {
		if stated {
			err = server.ModifyServer(ctx, name, o)
		}
		if err == nil && mode != "" {
			err = server.SetServerMode(ctx, name, mode)
		}
		if err == nil && c.Bool("new-token") {
			err = printNewToken(ctx, c, server, name)
		}
		return err
	}, nil
}

func printNewToken(ctx context.Context, c *cli.Context, server *client.Client, name string) error {
	token, err := server.NewToken(ctx, name)
	if err == nil && !server.Dry() {
		_, err = fmt.Fprintln(c.App.Writer, token)
	}
	return err
}

func deleteServer() command {
	return command{
		name: "server", usage: "remove a server from the domain", arguments: "SERVER", least: 1, most: 1,
		flags:    []cli.Flag{toggle("force", "", "take it out of its replicates too, and discard what is queued for it")},
		examples: []string{"cdr delete server g_italy", "cdr delete server --force g_italy"},
		plan: func(c *cli.Context) (work, error) {
			return noting(c, func(ctx context.Context, server *client.Client) ([]client.Outcome, error) {
				outcomes, err := server.DeleteServer(ctx, c.Args().First(), c.Bool("force"))
				if err != nil && hasLeft(c, server) {
					return []client.Outcome{{Participant: c.Args().First(), Note: "it is in no domain already"}}, nil
				}
				return outcomes, err
			}), nil
		},
	}
}

// hasLeft reports whether the server to delete is the connected one, and is in no
// domain. ER's scripts delete a server twice, the second time at itself.
func hasLeft(c *cli.Context, server *client.Client) bool {
	connected, _ := login.Find(login.Target(c)) // it was found to connect
	_, err := server.Local(c.Context)
	return catalog.Fold(connected.Name) == catalog.Fold(c.Args().First()) && catalog.CodeOf(err) == catalog.CodeNotActive
}

func suspendServer() command {
	return deliveryCommand("hold back delivery to a server, from the servers after it or from all", (*client.Client).SuspendServer,
		"cdr suspend server g_italy", "cdr suspend server g_italy g_usa g_japan")
}

func resumeServer() command {
	return deliveryCommand("resume delivery to a server, from the servers after it or from all", (*client.Client).ResumeServer,
		"cdr resume server g_italy", "cdr resume server g_italy g_usa")
}

func deliveryCommand(usage string, call func(*client.Client, context.Context, string, ...string) error, examples ...string) command {
	return command{
		name: "server", usage: usage, arguments: "SERVER [FROM_SERVER...]", least: 1, most: many, examples: examples,
		plan: func(c *cli.Context) (work, error) {
			return func(ctx context.Context, server *client.Client) error {
				return call(server, ctx, c.Args().First(), c.Args().Tail()...)
			}, nil
		},
	}
}

func connectServer() command {
	return linkCommand("reopen the link between the connected server and another", (*client.Client).ConnectServer, "cdr connect server -c g_usa g_italy")
}

func disconnectServer() command {
	return linkCommand("close the link between the connected server and another", (*client.Client).DisconnectServer, "cdr disconnect server -c g_usa g_italy")
}

func linkCommand(usage string, call func(*client.Client, context.Context, string) error, examples ...string) command {
	return command{
		name: "server", usage: usage, arguments: "SERVER", least: 1, most: 1, examples: examples,
		plan: func(c *cli.Context) (work, error) {
			return func(ctx context.Context, server *client.Client) error { return call(server, ctx, c.Args().First()) }, nil
		},
	}
}

func startReplication() command {
	return replicationCommand("start", "start a replicate or a group; alone, undo cdr stop", (*client.Client).StartReplication)
}

func stopReplication() command {
	return replicationCommand("stop", "stop a replicate or a group; alone, all replication at a server", (*client.Client).StopReplication)
}

func replicationCommand(name, usage string, call func(*client.Client, context.Context) error) command {
	return command{
		name: name, usage: usage, examples: []string{"cdr " + name + " replicate stock", "cdr " + name + " -c g_italy"},
		plan: func(*cli.Context) (work, error) {
			return func(ctx context.Context, server *client.Client) error { return call(server, ctx) }, nil
		},
	}
}
