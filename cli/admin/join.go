package admin

import (
	"cmp"
	"context"
	"fmt"

	"github.com/urfave/cli/v2"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/cli/login"
	"cdr.example/cdr/sqlfront/client"
)

func defineServer() command {
	return command{
		name: "server", usage: "found a domain, join one, or invite a server and print its token", arguments: "SERVER", least: 1, most: 1,
		flags: append([]cli.Flag{
			toggle("init", "I initial", "SERVER is the connected server; without --sync it founds a domain"),
			option("sync", "S", "join the domain of `MEMBER`, which is the parent of a nonroot or a leaf"),
			toggle("nonroot", "N", "make it a nonroot server"),
			toggle("leaf", "L", "make it a leaf server"),
			option("send", "s", "`FOLDER` for the send queue"),
			option("recv", "r", "`FOLDER` for the receive queue"),
		}, serverFlags()...),
		examples: []string{
			"cdr define server -c g_usa --init g_usa",
			"cdr define server -c g_italy --init --sync g_usa g_italy",
			"cdr def ser -c g_boston -I -N -S g_usa g_boston",
			"cdr define server -c g_usa g_japan    # prints a token for cdr serve --join",
		},
		plan: planDefineServer,
	}
}

func planDefineServer(c *cli.Context) (work, error) {
	s, err := readServer(c)
	if err != nil {
		return nil, err
	}
	return func(ctx context.Context, server *client.Client) error {
		switch {
		case c.String("sync") != "":
			return join(c, server, s)
		case c.Bool("init"):
			return server.Found(ctx, s)
		}
		token, err := server.DefineServer(ctx, s)
		if token != "" {
			fmt.Fprintln(c.App.Writer, token)
		}
		return err
	}, nil
}

var roles = map[string]client.Role{"nonroot": client.Nonroot, "leaf": client.Leaf}

func readServer(c *cli.Context) (s client.Server, err error) {
	role, err := oneOf(c, catalog.CodeBadOperator, "nonroot", "leaf")
	if err != nil {
		return s, err
	}
	s.Name, s.Role = c.Args().First(), roles[role]
	if err := catalog.CheckName(catalog.CodeBadServerName, s.Name); err != nil {
		return s, err
	}
	if s.Role != client.Root && c.String("sync") == "" {
		return s, catalog.Errorf(catalog.CodeNeedsParent, "%s server %s needs a parent: name it with --sync", role, s.Name)
	}
	if s.ServerOptions, err = readServerOptions(c); err != nil {
		return s, err
	}
	s.ID, err = statedID(c, s.Name)
	return s, err
}

// statedID gives a server's id in the sqlhosts file, or 0. Those who name servers
// by that file must list the new one in it.
func statedID(c *cli.Context, name string) (int, error) {
	listed, err := login.Find(name)
	if catalog.CodeOf(err) == catalog.CodeNotInSQLHosts && (login.IsAddress(login.Target(c)) || c.Bool("dry-run")) {
		return 0, nil
	}
	return listed.ID, err
}

// join has the member that --sync names admit the connected server.
func join(c *cli.Context, newcomer *client.Client, s client.Server) error {
	target := c.String("sync")
	member, err := dial(c, target)
	if err != nil {
		return err
	}
	defer member.Close()
	if member.Dry() {
		fmt.Fprintf(c.App.Writer, "-- JOIN DOMAIN runs at %q, and the rest at %q\n", login.Target(c), target)
	}
	sponsor, err := member.Local(c.Context)
	if err != nil {
		return fmt.Errorf("sync with %s: %w", target, err)
	}
	if member.Dry() {
		listed, _ := login.Find(target) // a dry run needs no sqlhosts file
		sponsor.Name = cmp.Or(listed.Name, target)
	}
	if err := checkSponsor(s, sponsor); err != nil {
		return err
	}
	if s.Role != client.Root {
		s.Parent = sponsor.Name
	}
	return member.Admit(c.Context, newcomer, s)
}

func checkSponsor(s client.Server, sponsor client.ServerInfo) error {
	switch {
	case s.Role == client.Root && sponsor.Role() != client.Root:
		return catalog.Errorf(catalog.CodeRootSync, "root server %s must sync with a root, which %s is not: name a root, or add --nonroot or --leaf", s.Name, sponsor.Name)
	case sponsor.Role() == client.Leaf:
		return catalog.Errorf(catalog.CodeLeafAsParent, "%s is a leaf, and cannot be a parent: sync with a root or a nonroot server", sponsor.Name)
	}
	return nil
}
