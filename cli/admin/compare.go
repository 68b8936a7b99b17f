package admin

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/urfave/cli/v2"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/sqlfront/client"
)

func compareFlags(from string) []cli.Flag {
	return []cli.Flag{option("from", "m master", from), toggle("nowait", "", "print the job's id, and leave it to run"), jsonFlag()}
}

const defaultSource = "compare with the primary on `SERVER` (default: the first)"

func checkObject(kind catalog.Kind) command {
	cmd := objectCommand(kind, "compare a %s's copies; the exit status is 115 if they differ", "cdr check %s stock", "cdr check %s --from g_usa --repair stock")
	cmd.flags = append(compareFlags(defaultSource), toggle("repair", "R", "rewrite the rows that differ"))
	cmd.plan = func(c *cli.Context) (work, error) {
		return comparing(c, kind, client.CheckOptions{From: c.String("from"), Repair: c.Bool("repair")}, !c.Bool("repair")), nil
	}
	return cmd
}

func repairObject(kind catalog.Kind) command {
	cmd := objectCommand(kind, "compare a %s's copies, and rewrite the rows that differ", "cdr repair %s stock")
	cmd.flags = compareFlags(defaultSource)
	cmd.plan = func(c *cli.Context) (work, error) {
		return comparing(c, kind, client.CheckOptions{From: c.String("from"), Repair: true}, false), nil
	}
	return cmd
}

func syncObject(kind catalog.Kind) command {
	cmd := objectCommand(kind, "make a %s's copies, on the servers named or on all, equal to one primary's",
		"cdr sync %s --from g_usa stock", "cdr sync %s --from g_usa --extra keep stock g_italy")
	cmd.arguments, cmd.most = "NAME [SERVER...]", many
	cmd.flags = append(compareFlags("the primary on `SERVER` has the right rows (required)"), option("extra", "e", "`WHAT` to do with rows that it lacks: delete (the default), keep or merge"))
	cmd.plan = func(c *cli.Context) (work, error) {
		if c.String("from") == "" {
			return nil, badUsage("say whose rows are right: add --from and a primary's server")
		}
		extra, err := choice(c, "extra", catalog.CodeSyntax,
			keyword[catalog.Extra]{"delete", catalog.ExtraDelete}, keyword[catalog.Extra]{"keep", catalog.ExtraKeep}, keyword[catalog.Extra]{"merge", catalog.ExtraMerge})
		return comparing(c, kind, client.SyncOptions{From: c.String("from"), To: c.Args().Tail(), Extra: extra}, false), err
	}
	return cmd
}

// comparing lists what a job finds. If strict, a difference is a failure.
func comparing(c *cli.Context, kind catalog.Kind, how client.Comparer, strict bool) work {
	x := object(c, kind)
	return func(ctx context.Context, server *client.Client) error {
		if c.Bool("nowait") {
			id, err := server.StartJob(ctx, x, how)
			if err == nil && !server.Dry() {
				_, err = fmt.Fprintln(c.App.Writer, id)
			}
			return err
		}
		found, err := server.Compare(ctx, x, how)
		if err != nil || server.Dry() {
			return err
		}
		l := listing[client.Comparison]{heading: []string{"REPLICATE", "SERVER", "ROWS", "MISSING", "EXTRA", "DIFFERENT"}, cells: comparisonCells}
		if err = l.print(c, found); err == nil && strict && slices.ContainsFunc(found, client.Comparison.Differs) {
			return catalog.Errorf(catalog.CodeNeedsSync, "the copies differ: sysmaster.syscdrdiff has the keys, and --repair mends them")
		}
		return err
	}
}

func comparisonCells(f client.Comparison) []string {
	cells := []string{f.Replicate, f.Server}
	for _, count := range []int64{f.Rows, f.Missing, f.Extra, f.Different} {
		cells = append(cells, strconv.FormatInt(count, 10))
	}
	return cells
}

func repairTransaction() command {
	return command{
		name: "transaction", usage: "take a refused transaction's rows from their source as they are now", arguments: "{ID | all}", least: 1, most: 1,
		examples: []string{"cdr repair transaction 2000001", "cdr repair transaction all"},
		plan: func(c *cli.Context) (work, error) {
			if strings.EqualFold(c.Args().First(), "all") {
				return func(ctx context.Context, server *client.Client) error {
					_, err := server.ResolveAll(ctx, client.Repair)
					return err
				}, nil
			}
			id, err := idArgument(c, "syscdrats")
			return func(ctx context.Context, server *client.Client) error { return server.Resolve(ctx, client.Repair, id) }, err
		},
	}
}

func cancelJob() command {
	return command{
		name: "job", usage: "end a check or a sync; what it has mended stays", arguments: "ID", least: 1, most: 1, examples: []string{"cdr cancel job 52411"},
		plan: func(c *cli.Context) (work, error) {
			id, err := idArgument(c, "syscdrjob")
			return func(ctx context.Context, server *client.Client) error { return server.CancelJob(ctx, id) }, err
		},
	}
}

func idArgument(c *cli.Context, table string) (int64, error) {
	id, err := strconv.ParseInt(c.Args().First(), 10, 64)
	if err != nil || id <= 0 {
		return 0, badUsage("bad id %.40q: write one from sysmaster.%s", c.Args().First(), table)
	}
	return id, nil
}
