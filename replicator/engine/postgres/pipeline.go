package postgres

import (
	"context"
	"fmt"

	"github.com/jackc/pgx/v5/pgconn"
)

// A pipeline is sent once it holds this much.
const (
	pipelineBytes      = 1 << 20
	pipelineStatements = 1000
)

// pipeline sends statements together, so that a small transaction takes one round trip.
type pipeline struct {
	conn     *pgconn.PgConn
	prepared int
	// plain holds the statements that have no layout, by their SQL.
	plain map[string]string

	batch  pgconn.Batch
	queued []queued
	bytes  int
}

// queued is a statement whose result is still to come.
type queued struct {
	// table, which may be nil, is what it writes.
	table *relation
	// row, which may be nil, is given each row of the result, as text.
	row func(values [][]byte)
}

// statementError is an error with the table whose statement met it.
type statementError struct {
	error
	table *relation
}

func (e statementError) Unwrap() error { return e.error }

// prepare returns the name of a new prepared statement. It is sent at once,
// ahead of what is queued, which is safe because none of that changes a definition.
func (p *pipeline) prepare(ctx context.Context, sql string, types []uint32) (string, error) {
	p.prepared++
	name := fmt.Sprintf("s%d", p.prepared)
	_, err := p.conn.Prepare(ctx, name, sql, types)
	return name, err
}

// run queues a statement that is prepared when it is first used.
func (p *pipeline) run(ctx context.Context, sql string, args params, q queued) (err error) {
	name := p.plain[sql]
	if name == "" {
		if name, err = p.prepare(ctx, sql, args.types); err != nil {
			return statementError{err, q.table}
		}
		p.plain[sql] = name
	}
	return p.execute(ctx, name, args, q)
}

// execute queues a prepared statement.
func (p *pipeline) execute(ctx context.Context, name string, args params, q queued) error {
	p.batch.ExecPrepared(name, args.values, args.formats, nil)
	p.queued = append(p.queued, q)
	for _, value := range args.values {
		p.bytes += len(value)
	}
	if p.bytes < pipelineBytes && len(p.queued) < pipelineStatements {
		return nil
	}
	return p.flush(ctx)
}

// flush sends what is queued, and reads the results.
func (p *pipeline) flush(ctx context.Context) error {
	if len(p.queued) == 0 {
		return nil
	}
	defer p.discard()
	results := p.conn.ExecBatch(ctx, &p.batch)
	done := 0
	for ; results.NextResult(); done++ {
		result := results.ResultReader()
		for result.NextRow() {
			if row := p.queued[done].row; row != nil {
				row(result.Values())
			}
		}
		if _, err := result.Close(); err != nil {
			break
		}
	}
	if err := results.Close(); err != nil {
		return statementError{err, p.queued[min(done, len(p.queued)-1)].table}
	}
	return nil
}

func (p *pipeline) discard() {
	p.batch, p.queued, p.bytes = pgconn.Batch{}, p.queued[:0], 0
}
