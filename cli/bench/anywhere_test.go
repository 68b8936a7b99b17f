package bench

import (
	"strconv"
	"strings"
	"testing"

	"cdr.example/cdr/cli/sandbox/sandboxtest"
)

func TestPglogicalAlone(t *testing.T) {
	t.Parallel()
	tr := newTrial(t, updatesLoad)
	tr.measure.shared = true
	figures, err := tr.anywhere(t.Context(), referenceOnly)
	sandboxtest.Must(t, err)
	if f := figures[0]; (f.values[referenceSide] > 0) == (f.note == pglogicalMissing) {
		t.Errorf("got %v and note %q, want a rate or the note that pglogical is missing", f.values, f.note)
	}
}

// Logging a conflict for each row would slow pglogical unfairly.
func TestPglogicalMeetsNoConflicts(t *testing.T) {
	t.Parallel()
	installed, err := hasPglogical(t.Context())
	if sandboxtest.Must(t, err); !installed {
		t.Skip(pglogicalMissing)
	}
	tr := newTrial(t, updatesLoad)
	tr.measure.shared, tr.clusterOptions = true, pglogicalSettings
	sandboxtest.Must(t, tr.startAfresh(t.Context()))
	held, err := tr.enterHeld(t.Context(), referenceOnly, inQueue)
	sandboxtest.Must(t, err)
	sandboxtest.Must(t, tr.work(t.Context()))
	_, err = held[0].drain(t.Context())
	sandboxtest.Must(t, err)
	if log := held[0].target.Cluster.Log(); strings.Contains(log, "CONFLICT") {
		t.Errorf("the target logged conflicts:\n%s", log)
	}
}

// One database plays both sites here, so the load leaves the signatures in place.
func TestRivalsWriteATenthOfTheUpdatedRows(t *testing.T) {
	t.Parallel()
	tr := startTrial(t, contestedLoad)
	c := &contender{target: tr.source}
	winners, err := tr.workContested(t.Context(), c, true)
	sandboxtest.Must(t, err)
	const updated = "SELECT count(*) FROM orders WHERE changed > now() - interval '1 hour'"
	all, err := strconv.ParseInt(sandboxtest.Query(t, tr.source.App, updated), 10, 64)
	sandboxtest.Must(t, err)
	if winners < all/20 || winners > all/20+1 {
		t.Errorf("%d of %d updated rows were written afterwards, want a twentieth", winners, all)
	}
	for signature, want := range map[int]int64{earlyWrite: (all + 19) / 20, lateWrite: winners} {
		if got := sandboxtest.Query(t, tr.source.App, updated+" AND customer = $1", signature); got != strconv.FormatInt(want, 10) {
			t.Errorf("%s updated rows are signed %d, want %d", got, signature, want)
		}
	}
	if err := checkWinners(t.Context(), c, winners); err == nil {
		t.Error("earlier writes that survived went unnoticed")
	}
}

func TestHotRowsWithoutReplication(t *testing.T) {
	t.Parallel()
	tr := newTrial(t, hotRows)
	p99, err := tr.contendUnreplicated(t.Context())
	sandboxtest.Must(t, err)
	got := sandboxtest.Query(t, tr.source.App, "SELECT count(*), count(*) FILTER (WHERE changed > now() - interval '1 hour') > 50 FROM orders")
	if p99 <= 0 || got != "100|true" {
		t.Errorf("got p99 %g and %s, want a time and 100 rows, most of them updated", p99, got)
	}
}
