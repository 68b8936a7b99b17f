package demo

import (
	"context"
	"fmt"
	"io"

	"github.com/olekukonko/tablewriter"
	"github.com/olekukonko/tablewriter/tw"

	"cdr.example/cdr/cli/sandbox"
)

// narrator prints what the demo does, as a session at a SQL prompt.
type narrator struct {
	out   io.Writer
	steps int
}

func (n *narrator) heading(title string) {
	n.steps++
	n.say("\n== %d. %s\n", n.steps, title)
}

func (n *narrator) say(format string, args ...any) { fmt.Fprintf(n.out, format+"\n", args...) }

func (n *narrator) prompt(name, statement string) { n.say("%s> %s;", name, statement) }

// show runs statements at a cdr server, and prints each with its answer.
func (n *narrator) show(ctx context.Context, server *sandbox.Server, statements ...string) error {
	return n.converse(ctx, server.Name, server.SQL, statements)
}

// showAt does so in a site's database, as its application.
func (n *narrator) showAt(ctx context.Context, s *site, statements ...string) error {
	return n.converse(ctx, s.name+"'s database", s.app, statements)
}

func (n *narrator) converse(ctx context.Context, name string, db sandbox.Querier, statements []string) error {
	for _, statement := range statements {
		n.prompt(name, statement)
		result, err := sandbox.Query(ctx, db, statement)
		if err != nil {
			return err
		}
		if err := n.table(result); err != nil {
			return err
		}
	}
	return nil
}

func (n *narrator) table(result sandbox.Result) error {
	if len(result.Rows) == 0 {
		return nil
	}
	table := tablewriter.NewTable(n.out,
		tablewriter.WithSymbols(tw.NewSymbols(tw.StyleASCII)), tablewriter.WithHeaderAutoFormat(tw.Off))
	table.Header(result.Columns)
	if err := table.Bulk(result.Rows); err != nil {
		return fmt.Errorf("print table: %w", err)
	}
	if err := table.Render(); err != nil {
		return fmt.Errorf("print table: %w", err)
	}
	return nil
}
