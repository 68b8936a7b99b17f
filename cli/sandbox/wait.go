package sandbox

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// Until calls check, at growing intervals, until it returns nil. When the
// time-out passes or ctx ends, the error says what check last complained of.
func Until(ctx context.Context, timeout time.Duration, check func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	var complaint error
	for pause := 2 * time.Millisecond; ; pause = min(pause*3/2, 200*time.Millisecond) {
		err := check(ctx)
		if err == nil {
			return nil
		}
		if final, ok := errors.AsType[finalError](err); ok {
			return final.error
		}
		// A check that the deadline cut short says less than the one before it.
		if complaint == nil || ctx.Err() == nil {
			complaint = err
		}
		select {
		case <-ctx.Done():
			return fmt.Errorf("wait: %w: %w", context.Cause(ctx), complaint)
		case <-time.After(pause):
		}
	}
}

// GiveUp marks an error that waiting cannot mend: Until returns it at once.
func GiveUp(err error) error { return finalError{err} }

type finalError struct{ error }
