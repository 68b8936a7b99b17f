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

func (n *narrator) prompt(server *sandbox.Server, statement string) {
	n.say("%s> %s;", server.Name, statement)
}

// show runs statements, and prints each with its answer.
func (n *narrator) show(ctx context.Context, server *sandbox.Server, statements ...string) error {
	for _, statement := range statements {
		n.prompt(server, statement)
		result, err := server.Query(ctx, statement)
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
