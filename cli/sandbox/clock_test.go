package sandbox_test

import (
	"testing"
	"time"

	"cdr.example/cdr/cli/sandbox"
	"cdr.example/cdr/cli/sandbox/sandboxtest"
)

func TestClockOffset(t *testing.T) {
	t.Parallel()
	const offset = -10 * time.Minute
	option, err := sandbox.ClockOffset(offset)
	if err != nil {
		t.Fatal(err)
	}
	var now time.Time
	sandboxtest.Must(t, sandboxtest.Cluster(t, option).Superuser.QueryRowContext(t.Context(), "SELECT now()").Scan(&now))
	if got := time.Until(now); (got - offset).Abs() > time.Minute {
		t.Errorf("the cluster's clock is off by %v, want %v", got, offset)
	}
}
