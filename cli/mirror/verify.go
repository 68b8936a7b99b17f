package mirror

import (
	"context"
	"fmt"
	"slices"
	"time"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/sqlfront/client"
)

const (
	overwriteHint = "to replace the target's rows with the source's, run the mirror again with --overwrite"
	kindCheck     = "CHECK"
)

// verify fails if the target's tables are not the source's. It compares them only if the
// error log or a failed check gives cause, which may have been mended since.
func (s *session) verify(ctx context.Context, server *client.Client) error {
	if s.Overwrite {
		return server.PruneAllErrors(ctx)
	}
	jobs, err := awaitChecks(ctx, server)
	if err != nil {
		return err
	}
	entries, err := server.Errors(ctx, true)
	doubt := slices.ContainsFunc(entries, func(e client.LoggedError) bool { return e.Code == catalog.CodeNeedsSync }) ||
		slices.ContainsFunc(jobs, func(j client.Job) bool { return j.Kind == kindCheck && j.State == client.JobFailed })
	if err != nil || !doubt {
		return err
	}
	comparisons, err := server.Compare(ctx, group, client.CheckOptions{})
	if err != nil {
		return err
	}
	if found := differences(comparisons, jobs); found != "" {
		return catalog.Errorf(catalog.CodeNeedsSync, "the target's rows are not the source's:\n%s%s", found, overwriteHint)
	}
	return server.PruneAllErrors(ctx)
}

func checking(j client.Job) bool { return j.Kind == kindCheck && !j.Over() }

// awaitChecks returns the jobs, once the start has compared the tables that had rows.
func awaitChecks(ctx context.Context, server *client.Client) ([]client.Job, error) {
	for ; ; time.Sleep(pollPause / 5) {
		if jobs, err := server.Jobs(ctx, group); err != nil || !slices.ContainsFunc(jobs, checking) {
			return jobs, err
		}
	}
}

// differences has a line for each table that differs. The jobs say which table a replicate is of.
func differences(comparisons []client.Comparison, jobs []client.Job) (lines string) {
	for _, c := range comparisons {
		if !c.Differs() {
			continue
		}
		name := c.Replicate
		if i := slices.IndexFunc(jobs, func(j client.Job) bool { return j.Replicate == c.Replicate }); i >= 0 {
			name = jobs[i].Table.String()
		}
		lines += fmt.Sprintf("  - %s: %d missing, %d extra, %d different\n", name, c.Missing, c.Extra, c.Different)
	}
	return lines
}
