package client

import (
	"context"
	"strconv"
	"strings"
	"time"

	"cdr.example/cdr/catalog"
)

// ErrorID names an entry of the error log: its server, and its number there.
type ErrorID struct {
	Server   string `json:"server"`
	Sequence int64  `json:"seq"`
}

func (id ErrorID) String() string { return id.Server + ":" + strconv.FormatInt(id.Sequence, 10) }

func (id ErrorID) spell() string { return ErrorID{QuoteName(id.Server), id.Sequence}.String() }

// LoggedError is an entry of the error log. A repeating error is one entry.
type LoggedError struct {
	ErrorID
	Code     catalog.Code `json:"code"`
	Message  string       `json:"message"`
	Time     time.Time    `json:"time"`
	Count    int64        `json:"count"`
	Reviewed bool         `json:"reviewed"`
	// Sender is the server whose data caused it, if any.
	Sender string `json:"sender"`
}

// Errors lists the domain's error log, the oldest first.
func (c *Client) Errors(ctx context.Context, reviewedToo bool) ([]LoggedError, error) {
	query := words("SELECT * FROM sysmaster.syscdrerror", when(!reviewedToo, "WHERE reviewed = 'N'"), "ORDER BY errortime, errorserv, errorseqnum")
	return list(ctx, c, query, func(r record) LoggedError {
		return LoggedError{
			ErrorID: ErrorID{r.text("errorserv"), r.number("errorseqnum")}, Code: catalog.Code(r.number("errornum")), Message: r.text("errorstmnt"),
			Time: r.time("errortime"), Count: r.number("errorcount"), Reviewed: r.yes("reviewed"), Sender: r.text("sendserv"),
		}
	})
}

// ReviewError marks entries as reviewed. It fails if none of them exists.
func (c *Client) ReviewError(ctx context.Context, id ErrorID, more ...ErrorID) error {
	list := []string{id.spell()}
	for _, id := range more {
		list = append(list, id.spell())
	}
	return c.do(ctx, "REVIEW ERRORS", strings.Join(list, ", "))
}

// PruneError removes an entry.
func (c *Client) PruneError(ctx context.Context, id ErrorID) error {
	return c.do(ctx, "PRUNE ERRORS", id.spell())
}

// PruneErrors removes the entries from the second of first through that of last. With a
// zero first it starts at the oldest.
func (c *Client) PruneErrors(ctx context.Context, first, last time.Time) error {
	if last.IsZero() {
		return catalog.Errorf(catalog.CodeNoPruneTime, "no upper time for the prune: give the time of the last error to remove")
	}
	return c.do(ctx, "PRUNE ERRORS BEFORE", quoteTime(last.Add(time.Second)), when(!first.IsZero(), "AFTER", quoteTime(first)))
}

// PruneAllErrors empties the error log.
func (c *Client) PruneAllErrors(ctx context.Context) error { return c.do(ctx, "PRUNE ERRORS ALL") }
