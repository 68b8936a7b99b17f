package sqldb

import (
	"sync"
	"sync/atomic"
)

const (
	// A queue holds at most queuedJobs, and about queuedBytes of rows besides those of the last.
	queuedJobs  = 256
	queuedBytes = 16 << 20
)

// queue does a connection's work in order and in the background, so that the next batch
// can be folded meanwhile. After a job has failed it skips the others, until it is reset.
type queue struct {
	jobs   chan func()
	ended  sync.WaitGroup
	failed atomic.Pointer[error]
	// bytes counts the rows that were added since the queue was last waited for.
	bytes int
}

func newQueue() *queue {
	q := &queue{jobs: make(chan func(), queuedJobs)}
	q.ended.Go(func() {
		for job := range q.jobs {
			job()
		}
	})
	return q
}

func (q *queue) failure() error {
	if failed := q.failed.Load(); failed != nil {
		return *failed
	}
	return nil
}

func (q *queue) run(job func() error) error {
	if err := q.failure(); err != nil {
		return err
	}
	err := job()
	if err != nil {
		q.failed.Store(&err)
	}
	return err
}

// later adds a job that holds on to some bytes. Its error is an earlier job's.
func (q *queue) later(bytes int, job func() error) error {
	if q.bytes > queuedBytes {
		_ = q.flush() // the failure is kept
	}
	q.bytes += bytes
	q.jobs <- func() { _ = q.run(job) }
	return q.failure()
}

// start adds a job that can be waited for, once.
func (q *queue) start(job func() error) (wait func() error) {
	done := make(chan error, 1)
	q.bytes = 0
	q.jobs <- func() { done <- q.run(job) }
	return func() error { return <-done }
}

// flush waits for all jobs. Until the next is added, the caller has the connection.
func (q *queue) flush() error { return q.start(func() error { return nil })() }

// reset waits for all jobs, and forgets their failure.
func (q *queue) reset() {
	_ = q.flush()
	q.failed.Store(nil)
}

// close skips the jobs that have not begun.
func (q *queue) close(cause error) {
	q.failed.CompareAndSwap(nil, &cause)
	close(q.jobs)
	q.ended.Wait()
}
