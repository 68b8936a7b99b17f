package client

import (
	"context"
	"strconv"
	"time"

	"cdr.example/cdr/catalog"
)

// Lane is the delivery from one database to another.
type Lane struct {
	Source         string `json:"source"`
	SourceDatabase string `json:"source_database"`
	Target         string `json:"target"`
	TargetDatabase string `json:"target_database"`
	Name           string `json:"lane"`
	State          string `json:"state"`
	// LagMilliseconds is nil until something is applied.
	LagMilliseconds    *int64 `json:"lag_ms"`
	QueuedTransactions int64  `json:"queued_txns"`
	QueuedBytes        int64  `json:"queued_bytes"`
	// Reason says why the state is not OK, and Fix what to do.
	Reason string `json:"reason"`
	Fix    string `json:"fix"`
}

// Lanes lists the lanes of the whole domain.
func (c *Client) Lanes(ctx context.Context) ([]Lane, error) {
	return list(ctx, c, "SELECT * FROM sysmaster.syscdrlag ORDER BY source, dbsname, target, target_dbsname, lane", func(r record) Lane {
		lane := Lane{
			Source: r.text("source"), SourceDatabase: r.text("dbsname"), Target: r.text("target"), TargetDatabase: r.text("target_dbsname"),
			Name: r.text("lane"), State: r.text("state"), QueuedTransactions: r.number("queued_txns"), QueuedBytes: r.number("queued_bytes"),
			Reason: r.text("reason"), Fix: r.text("fix"),
		}
		if r.text("lag_ms") != "" {
			lane.LagMilliseconds = new(r.number("lag_ms"))
		}
		return lane
	})
}

// JobState is the state of a copy.
type JobState string

// The states of a copy.
const (
	JobWaiting   JobState = "WAITING"
	JobRunning   JobState = "RUNNING"
	JobIndexing  JobState = "INDEXING"
	JobDone      JobState = "DONE"
	JobFailed    JobState = "FAILED"
	JobCancelled JobState = "CANCELLED"
)

// Job is the copy of a table to a target, or a comparison with it.
type Job struct {
	// Kind is COPY, CHECK, REPAIR or SYNC.
	Kind                      string
	ID                        int64
	Replicate, Source, Target string
	TargetDatabase            string
	Table                     catalog.Table
	State                     JobState
	// Reason says what it waits for.
	Reason string
	// RowsTotal is an estimate until it is done.
	RowsDone, RowsTotal int64
}

// Over reports whether a job has ended, in whichever way.
func (j Job) Over() bool {
	return j.State == JobDone || j.State == JobFailed || j.State == JobCancelled
}

// Latest keeps, of what Jobs has listed, the last that writes each table from each source.
func Latest(jobs []Job) (latest []Job) {
	type flow struct{ replicate, source, target, database string }
	at := map[flow]int{}
	for _, j := range jobs {
		f := flow{j.Replicate, j.Source, j.Target, j.TargetDatabase}
		if i, listed := at[f]; j.Kind != "CHECK" && listed {
			latest[i] = j
		} else if j.Kind != "CHECK" {
			at[f], latest = len(latest), append(latest, j)
		}
	}
	return latest
}

// replicatesOf is a condition on replname.
func replicatesOf(x catalog.Object) string {
	name := Quote(catalog.Fold(x.Name))
	if x.Kind == catalog.KindGroup {
		return "replname IN (SELECT replname FROM sysmaster.syscdrrepl WHERE LOWER(grpname) = " + name + ")"
	}
	return "LOWER(replname) = " + name
}

// Jobs lists the last copy, and the last checks and syncs, of each table of a replicate or a group.
func (c *Client) Jobs(ctx context.Context, x catalog.Object) ([]Job, error) {
	return list(ctx, c, "SELECT * FROM sysmaster.syscdrjob WHERE "+replicatesOf(x)+" ORDER BY replname, target, started IS NULL, started", func(r record) Job {
		return Job{
			Kind: r.text("kind"), ID: r.number("id"), Replicate: r.text("replname"), Source: r.text("source"), Target: r.text("target"),
			Table: catalog.Table{Schema: r.text("owner"), Name: r.text("tabname")}, State: JobState(r.text("state")), Reason: r.text("reason"),
			TargetDatabase: r.text("target_dbsname"), RowsDone: r.number("rows_done"), RowsTotal: r.number("rows_total"),
		}
	})
}

// Statistic is one figure or fact about the connected server's inner workings.
type Statistic struct {
	Topic  string `json:"topic"`
	Object string `json:"object"`
	Name   string `json:"name"`
	Value  string `json:"value"`
}

// Statistics lists one topic of syscdrstat, or with none all.
func (c *Client) Statistics(ctx context.Context, topic string) ([]Statistic, error) {
	return list(ctx, c, words("SELECT * FROM sysmaster.syscdrstat", textClause("WHERE topic =", topic)), func(r record) Statistic {
		return Statistic{r.text("topic"), r.text("object"), r.text("name"), r.text("value")}
	})
}

// ResetStatistics zeroes the connected server's counters.
func (c *Client) ResetStatistics(ctx context.Context) error { return c.do(ctx, "RESET STATISTICS") }

// Transaction is one that a target refused.
type Transaction struct {
	ID             int64
	Source, Target string
	Time           time.Time
	Error          string
	// State is HELD or SPOOLED until it is RETRIED, REPAIRED or DISCARDED.
	State string
	Rows  int64
}

// Transactions lists the refused transactions of the whole domain, the oldest first.
func (c *Client) Transactions(ctx context.Context) ([]Transaction, error) {
	return list(ctx, c, "SELECT * FROM sysmaster.syscdrats ORDER BY time, id", func(r record) Transaction {
		return Transaction{r.number("id"), r.text("source"), r.text("target"), r.time("time"), r.text("error"), r.text("state"), r.number("rowcount")}
	})
}

// Remedy is a way to resolve a refused transaction.
type Remedy string

// The remedies.
const (
	Retry   Remedy = "RETRY"   // apply it as it was
	Repair  Remedy = "REPAIR"  // fetch its rows from the source as they are now
	Discard Remedy = "DISCARD" // give it up
)

// Resolve applies a remedy to one refused transaction.
func (c *Client) Resolve(ctx context.Context, remedy Remedy, id int64) error {
	return c.do(ctx, string(remedy), "TRANSACTION", strconv.FormatInt(id, 10))
}

// ResolveAll applies a remedy to all that are unresolved, and counts them.
func (c *Client) ResolveAll(ctx context.Context, remedy Remedy) (int64, error) {
	return c.Exec(ctx, string(remedy)+" TRANSACTION ALL")
}
