package postgres

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5/pgconn"
)

// A pipeline is sent once it holds this much.
const (
	pipelineBytes      = 256 << 10
	pipelineStatements = 1000
	smallStatement     = 1 << 10
)

// pipeline sends statements together, so that a small transaction takes one
// round trip, and in the background, so that the database works on some while
// the next are put together.
type pipeline struct {
	conn     *pgconn.PgConn
	prepared int
	// plain holds the statements that have no layout, by their SQL.
	plain map[string]string

	batch  *pgconn.Batch
	queued []queued
	bytes  int
	// flying, if not nil, has the connection. If it fails it stays, and fails all
	// that follows, until discard.
	flying *flight
}

// queued is a statement whose result is still to come.
type queued struct {
	// table, which may be nil, is what it writes.
	table *relation
	// row, which may be nil, is given each row of the result, as text. What it
	// changes may be read after a flush.
	row func(values [][]byte)
}

// flight is work on the connection that goes on in the background.
type flight struct {
	done chan struct{}
	err  error
}

func (f *flight) wait() error {
	<-f.done
	return f.err
}

// statementError is an error with the table whose statement met it.
type statementError struct {
	error
	table *relation
}

func (e statementError) Unwrap() error { return e.error }

// land waits until the connection is free.
func (p *pipeline) land() error {
	if p.flying == nil {
		return nil
	}
	err := p.flying.wait()
	if err == nil {
		p.flying = nil
	}
	return err
}

// launch starts work once the connection is free.
func (p *pipeline) launch(work func() error) error {
	if err := p.land(); err != nil {
		return err
	}
	f := &flight{done: make(chan struct{})}
	p.flying = f
	go func() {
		defer close(f.done)
		f.err = work()
	}()
	return nil
}

// prepare returns the name of a new prepared statement. It is sent ahead of what
// is queued, which is safe because none of that changes a definition.
func (p *pipeline) prepare(ctx context.Context, sql string, types []uint32, table *relation) (string, error) {
	if err := p.land(); err != nil {
		return "", err
	}
	p.prepared++
	name := fmt.Sprintf("s%d", p.prepared)
	if _, err := p.conn.Prepare(ctx, name, sql, types); err != nil {
		return "", statementError{err, table}
	}
	return name, nil
}

// run queues a statement that is prepared when it is first used.
func (p *pipeline) run(ctx context.Context, sql string, args params, q queued) (err error) {
	name := p.plain[sql]
	if name == "" {
		if name, err = p.prepare(ctx, sql, args.types, q.table); err != nil {
			return err
		}
		p.plain[sql] = name
	}
	return p.execute(ctx, name, args, q)
}

// execute queues a prepared statement.
func (p *pipeline) execute(ctx context.Context, name string, args params, q queued) error {
	size := 0
	for _, value := range args.values {
		size += len(value)
	}
	// What follows a transaction's last large statement goes with it, so that the next
	// transaction can be put together meanwhile.
	if p.bytes >= pipelineBytes && size >= smallStatement || len(p.queued) >= pipelineStatements {
		if err := p.dispatch(ctx); err != nil {
			return err
		}
	}
	if p.batch == nil {
		p.batch = new(pgconn.Batch)
	}
	p.batch.ExecPrepared(name, args.values, args.formats, nil)
	p.queued, p.bytes = append(p.queued, q), p.bytes+size
	return nil
}

// dispatch starts sending what is queued.
func (p *pipeline) dispatch(ctx context.Context) error {
	batch, queued := p.batch, p.queued
	if p.batch, p.queued, p.bytes = nil, nil, 0; batch == nil {
		return nil
	}
	return p.launch(func() error { return readResults(p.conn.ExecBatch(ctx, batch), queued) })
}

func readResults(results *pgconn.MultiResultReader, queued []queued) error {
	done := 0
	for ; results.NextResult(); done++ {
		result := results.ResultReader()
		for result.NextRow() {
			if row := queued[done].row; row != nil {
				row(result.Values())
			}
		}
		if _, err := result.Close(); err != nil {
			break
		}
	}
	if err := results.Close(); err != nil {
		return statementError{err, queued[min(done, len(queued)-1)].table}
	}
	return nil
}

// flush sends what is queued, and waits for the results.
func (p *pipeline) flush(ctx context.Context) error {
	if err := p.dispatch(ctx); err != nil {
		return err
	}
	return p.land()
}

// discard forgets what is queued or has failed, and frees the connection.
func (p *pipeline) discard() {
	_ = p.land() // whoever cares has been told
	p.batch, p.queued, p.bytes, p.flying = nil, nil, 0, nil
}
