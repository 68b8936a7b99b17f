//go:build soak

package e2e

import (
	"flag"
	"testing"
	"time"
)

var soakTime = flag.Duration("soak", 20*time.Minute, "how long the long run of random crashes lasts")

func TestSoakCrashesUnderPgbench(t *testing.T) {
	t.Parallel()
	crashUnderPgbench(t, *soakTime)
}
