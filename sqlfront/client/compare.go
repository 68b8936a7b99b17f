package client

import (
	"context"
	"strconv"

	"cdr.example/cdr/catalog"
)

// Comparison is what a check or a sync found at one server.
type Comparison struct {
	Replicate string `json:"replicate"`
	Server    string `json:"server"`
	Rows      int64  `json:"rows"`
	Missing   int64  `json:"missing"`
	Extra     int64  `json:"extra"`
	Different int64  `json:"different"`
}

// Differs reports whether any row did.
func (c Comparison) Differs() bool { return c.Missing+c.Extra+c.Different > 0 }

// Comparer is a CheckOptions or a SyncOptions.
type Comparer interface{ spell(catalog.Object) string }

// CheckOptions says what a check compares with: by default the first active primary.
type CheckOptions struct {
	From string
	// Repair makes the others equal to it.
	Repair bool
}

func (o CheckOptions) spell(x catalog.Object) string {
	return words("CHECK", spellObject(x), when(o.From != "", "FROM", QuoteName(o.From)), when(o.Repair, "REPAIR"))
}

// SyncOptions says whose rows are right, and may limit whose are made equal to them. Extra rows are deleted by default.
type SyncOptions struct {
	From  string
	To    []string
	Extra catalog.Extra
}

func (o SyncOptions) spell(x catalog.Object) string {
	return words("SYNC", spellObject(x), "FROM", QuoteName(o.From), nameClause("TO", o.To), when(o.Extra != "", "EXTRA", QuoteName(string(o.Extra))))
}

// Compare runs a check or a sync of a replicate or a group to its end.
func (c *Client) Compare(ctx context.Context, x catalog.Object, how Comparer) ([]Comparison, error) {
	return list(ctx, c, how.spell(x), func(r record) Comparison {
		return Comparison{r.text("replname"), r.text("servername"), r.number("rowschecked"), r.number("missing"), r.number("extra"), r.number("different")}
	})
}

// StartJob is Compare, but returns at once with the job's id. Jobs shows its progress.
func (c *Client) StartJob(ctx context.Context, x catalog.Object, how Comparer) (int64, error) {
	ids, err := list(ctx, c, how.spell(x)+" NOWAIT", func(r record) int64 { return r.number("job") })
	if len(ids) == 0 {
		return 0, err
	}
	return ids[0], err
}

// CancelJob ends a check or a sync.
func (c *Client) CancelJob(ctx context.Context, id int64) error {
	return c.do(ctx, "CANCEL JOB", strconv.FormatInt(id, 10))
}

// Difference is a row that differed. Key is JSON, and empty for an account that may not read rows.
type Difference struct {
	Job                          int64
	Replicate, Server, Kind, Key string
	Repaired                     bool
}

// Differences lists what the last check or sync of each table of a replicate or a group found.
func (c *Client) Differences(ctx context.Context, x catalog.Object) ([]Difference, error) {
	return list(ctx, c, "SELECT * FROM sysmaster.syscdrdiff WHERE "+replicatesOf(x)+" ORDER BY replname, servername", func(r record) Difference {
		return Difference{r.number("job"), r.text("replname"), r.text("servername"), r.text("kind"), r.text("rowkey"), r.text("repaired") == "Y"}
	})
}
