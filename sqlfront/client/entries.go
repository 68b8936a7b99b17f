package client

import (
	"context"
	"strconv"
)

// Entry is an operation of a device or an interface client that waits. Data is JSON, and empty for an account that may not read rows.
type Entry struct {
	ID                                    int64
	Sender, Table, Op, Data, State, Error string
}

// Entries lists what waits, in the order of each sender.
func (c *Client) Entries(ctx context.Context) ([]Entry, error) {
	return list(ctx, c, "SELECT * FROM sysmaster.syscdriqueue ORDER BY id", func(r record) Entry {
		return Entry{r.number("id"), r.text("mid"), r.text("tabname"), r.text("op"), r.text("data"), r.text("state"), r.text("error")}
	})
}

// AlterEntry gives an entry other data, and tries it again if it is held.
func (c *Client) AlterEntry(ctx context.Context, id int64, data string) error {
	return c.do(ctx, "ALTER ENTRY", strconv.FormatInt(id, 10), "DATA", Quote(data))
}

// RetryEntry tries a held entry again as it is.
func (c *Client) RetryEntry(ctx context.Context, id int64) error {
	return c.do(ctx, "RETRY ENTRY", strconv.FormatInt(id, 10))
}

// DiscardEntry gives an entry up.
func (c *Client) DiscardEntry(ctx context.Context, id int64) error {
	return c.do(ctx, "DISCARD ENTRY", strconv.FormatInt(id, 10))
}

// SuspendApply has the server take, and not apply, what the named servers and clients send, or what all do.
func (c *Client) SuspendApply(ctx context.Context, from ...string) error {
	return c.do(ctx, "SUSPEND APPLY", nameClause("FROM", from))
}

// ResumeApply undoes SuspendApply.
func (c *Client) ResumeApply(ctx context.Context, from ...string) error {
	return c.do(ctx, "RESUME APPLY", nameClause("FROM", from))
}

// DefineClient makes an interface client of a database, which is named as db@server. Dates is its mask, if it has one.
func (c *Client) DefineClient(ctx context.Context, name, database, dates string) error {
	return c.do(ctx, "CREATE CLIENT", QuoteName(name), "ON", Quote(database), textClause("DATES", dates))
}

// DeleteClient drops an interface client. With force it gives up the entries that wait.
func (c *Client) DeleteClient(ctx context.Context, name string, force bool) error {
	return c.do(ctx, "DROP CLIENT", QuoteName(name), when(force, "FORCE"))
}
