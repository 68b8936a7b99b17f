// Package retry holds the two ways in which stages wait: for a back-off to
// pass, and for another goroutine to say that something changed.
package retry

import (
	"context"
	"sync"
	"time"
)

const firstPause = 20 * time.Millisecond

// Backoff gives pauses that double up to Max. It starts afresh when the last
// failure is long past.
type Backoff struct {
	// Max is asked before each pause, since it may be a setting that changes.
	Max   func() time.Duration
	pause time.Duration
	ended time.Time
}

// UpTo makes a Backoff whose longest pause is fixed.
func UpTo(limit time.Duration) Backoff { return Backoff{Max: func() time.Duration { return limit }} }

// Wait pauses, but no longer than until wake, which may be nil, is ready. It
// returns an error only if ctx is done.
func (b *Backoff) Wait(ctx context.Context, wake <-chan struct{}) error {
	if time.Since(b.ended) > max(2*b.Max(), 10*time.Second) {
		b.pause = 0
	}
	b.pause = min(max(2*b.pause, firstPause), max(b.Max(), firstPause))
	defer func() { b.ended = time.Now() }()
	return Sleep(ctx, b.pause, wake)
}

// Sleep pauses for d, but no longer than until wake, which may be nil, is
// ready. It returns an error only if ctx is done.
func Sleep(ctx context.Context, d time.Duration, wake <-chan struct{}) error {
	timer := time.NewTimer(d)
	defer timer.Stop()
	select {
	case <-timer.C:
	case <-wake:
	case <-ctx.Done():
	}
	return context.Cause(ctx)
}

// Await returns when wake is ready, or with an error when ctx is done.
func Await(ctx context.Context, wake <-chan struct{}) error {
	select {
	case <-wake:
	case <-ctx.Done():
	}
	return context.Cause(ctx)
}

// Signal tells any number of waiters that something changed. Take Next before
// looking at the thing, so that no change is missed. The zero value is ready.
type Signal struct {
	mu   sync.Mutex
	next chan struct{}
}

// Next returns a channel that the next Raise closes.
func (s *Signal) Next() <-chan struct{} {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.next == nil {
		s.next = make(chan struct{})
	}
	return s.next
}

// Raise wakes the waiters.
func (s *Signal) Raise() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.next != nil {
		close(s.next)
		s.next = nil
	}
}

// Until returns once done reports true, looking again at each Raise.
func (s *Signal) Until(ctx context.Context, done func() bool) error {
	for {
		next := s.Next()
		if done() {
			return nil
		}
		if err := Await(ctx, next); err != nil {
			return err
		}
	}
}
