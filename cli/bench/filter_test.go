package bench

import (
	"testing"

	"cdr.example/cdr/cli/sandbox/sandboxtest"
)

func TestFilterIsMeasuredBesideNone(t *testing.T) {
	t.Parallel()
	tr := startTrial(t, updatesLoad)
	tr.binary = sandboxtest.Binary(t)
	figures, err := measureFilter(t.Context(), tr)
	sandboxtest.Must(t, err)
	if values := figures[0].values; values[referenceSide] <= 0 || values[cdrSide] <= 0 {
		t.Errorf("got %v, want two positive values", values)
	}
	// The filtered side ran last.
	if identity := sandboxtest.Query(t, tr.source.App, "SELECT relreplident FROM pg_class WHERE relname = 'orders'"); identity != "f" {
		t.Errorf("the replica identity is %q, so no condition was in force", identity)
	}
}
