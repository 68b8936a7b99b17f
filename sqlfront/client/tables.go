package client

import (
	"context"

	"cdr.example/cdr/catalog"
)

// TableGroup is a group that has a replicate for each table that matches.
type TableGroup struct {
	// Tables and Except hold patterns, such as public.*.
	Tables, Except []string
	// Members name no table: the Table of each is db@server, db@server:schema or db@tag:t.
	Members []Participant
	// CreateTables makes what a member lacks.
	CreateTables bool
}

// DefineTableGroup makes a group and its replicates, which are inactive until Start.
func (c *Client) DefineTableGroup(ctx context.Context, name string, g TableGroup, o Options) ([]Outcome, error) {
	return c.change(ctx, "CREATE GROUP", QuoteName(name), "FOR TABLES", commas(g.Tables, Quote), when(len(g.Except) > 0, "EXCEPT", commas(g.Except, Quote)),
		"ON", commas(g.Members, Participant.spell), when(g.CreateTables, "CREATE TABLES"), o.spell())
}

// Purge is a forced Delete that can be repeated. Each time it lists the clean-ups that are not yet done.
func (c *Client) Purge(ctx context.Context, x catalog.Object) ([]Outcome, error) {
	return c.change(ctx, "DROP", string(x.Kind), "IF EXISTS", QuoteName(x.Name), "FORCE")
}
