package sandbox

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"
)

// ErrNoFaketime means that this machine cannot shift a cluster's clock.
var ErrNoFaketime = errors.New("libfaketime is missing: install it (Debian and Ubuntu: apt-get install libfaketime)")

// ClockOffset shifts the cluster's clock by whole seconds, and with it the times
// of its commits. It needs libfaketime, in a system folder or below one in
// $LD_LIBRARY_PATH.
func ClockOffset(offset time.Duration) (ClusterOption, error) {
	library, err := findFaketime()
	if err != nil {
		return ClusterOption{}, err
	}
	return ClusterOption{env: []string{
		"LD_PRELOAD=" + library,
		fmt.Sprintf("FAKETIME=%+d", offset/time.Second),
		"FAKETIME_DONT_FAKE_MONOTONIC=1",
	}}, nil
}

func findFaketime() (string, error) {
	for _, dir := range append(filepath.SplitList(os.Getenv("LD_LIBRARY_PATH")), "/usr/lib/*", "/usr/lib*", "/usr/local/lib") {
		// A folder whose name is no valid pattern is passed over.
		if found, _ := filepath.Glob(filepath.Join(dir, "faketime", "libfaketime.so.1")); len(found) > 0 {
			return found[0], nil
		}
	}
	return "", ErrNoFaketime
}
