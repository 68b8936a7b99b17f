package admin

import (
	"context"
	"slices"

	"github.com/urfave/cli/v2"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/sqlfront/client"
)

func defineGroup() command {
	return command{
		name: "group", usage: "group replicates, to control them together", arguments: "NAME [REPLICATE...]", least: 1, most: many,
		flags:    groupFlags(),
		examples: []string{"cdr define group accounts customer orders", "cdr def gro --parallel --at 2:00 nightly stock prices"},
		plan: func(c *cli.Context) (work, error) {
			o, err := readOptions(c)
			return noting(c, func(ctx context.Context, server *client.Client) ([]client.Outcome, error) {
				return server.DefineGroup(ctx, c.Args().First(), c.Args().Tail(), o)
			}), err
		},
	}
}

func modifyGroup() command {
	return command{
		name: "group", usage: "change a group's options, and add those of the replicates named that it lacks", arguments: "NAME [REPLICATE...]", least: 1, most: many,
		flags:    groupFlags(),
		examples: []string{"cdr modify group --sequential accounts", "cdr modify group -e 5:45 accounts"},
		plan:     func(c *cli.Context) (work, error) { return planModify(c, catalog.KindGroup, planNewcomers) },
	}
}

// planNewcomers passes over the replicates that are in the group already.
func planNewcomers(c *cli.Context) (change, error) {
	return func(ctx context.Context, server *client.Client) ([]client.Outcome, error) {
		groups, err := server.Groups(ctx, c.Args().First())
		newcomers := c.Args().Tail()
		for _, g := range groups {
			newcomers = slices.DeleteFunc(newcomers, func(name string) bool {
				return slices.ContainsFunc(g.Replicates, func(member string) bool { return catalog.Fold(member) == catalog.Fold(name) })
			})
		}
		if err != nil || len(newcomers) == 0 {
			return nil, err
		}
		return server.AddReplicates(ctx, c.Args().First(), newcomers...)
	}, nil
}

func changeGroup() command {
	return command{
		name: "group", usage: "add replicates to a group, or take them out of it", arguments: "NAME REPLICATE...", least: 1, most: many,
		flags:    changeFlags("replicates"),
		examples: []string{"cdr change group --add accounts items", "cdr cha gro -d accounts items"},
		plan: func(c *cli.Context) (work, error) {
			add, err := adds(c)
			if err == nil && c.NArg() == 1 {
				err = catalog.Errorf(catalog.CodeNeedParticipants, "replicates are required: name them after the group")
			}
			return noting(c, func(ctx context.Context, server *client.Client) ([]client.Outcome, error) {
				if add {
					return server.AddReplicates(ctx, c.Args().First(), c.Args().Tail()...)
				}
				return server.DeleteReplicates(ctx, c.Args().First(), c.Args().Tail()...)
			}), err
		},
	}
}
