package client

import (
	"context"

	"cdr.example/cdr/catalog"
)

// spellLabels spells the options that give a server tags and values, or take them away.
func (o ServerOptions) spellLabels() string {
	return words(nameClause("TAG", o.Tags), nameClause("DROP TAG", o.DropTags), nameClause("UNSET", o.Unset), when(len(o.Values) > 0, "SET", commas(o.Values, spellValue)))
}

func spellValue(v catalog.Value) string {
	text, quoted := v.Literal.Text()
	if _, number := catalog.NumberLiteral(text); quoted || !number && v.Literal != catalog.True && v.Literal != catalog.False {
		text = Quote(text)
	}
	return QuoteName(v.Name) + " = " + text
}

// Slice limits each device of a group to the rows of a table that meet a condition, in which :name stands for the device's value.
func (c *Client) Slice(ctx context.Context, group, table, where string) ([]Outcome, error) {
	return c.change(ctx, "ALTER GROUP", QuoteName(group), "SLICE", Quote(table), "WHERE", Quote(where))
}

// DropSlice gives a group's devices all rows of a table again.
func (c *Client) DropSlice(ctx context.Context, group, table string) ([]Outcome, error) {
	return c.change(ctx, "ALTER GROUP", QuoteName(group), "DROP SLICE", Quote(table))
}
