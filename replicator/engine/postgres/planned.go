package postgres

import (
	"context"
	"database/sql"

	"cdr.example/cdr/replicator/engine/sqldb"
)

// planned is a querier that prepares its queries. Planning a query of the
// catalogs takes many times as long as running it, and some run for every table.
type planned struct {
	sqldb.Querier
	d *database
}

func (d *database) planned(q sqldb.Querier) sqldb.Querier {
	if _, already := q.(planned); already {
		return q
	}
	return planned{q, d}
}

// statement returns nil if the query cannot be prepared; running it then says why.
func (p planned) statement(ctx context.Context, query string) *sql.Stmt {
	p.d.mu.Lock()
	statement := p.d.statements[query]
	p.d.mu.Unlock()
	if statement == nil {
		if statement, _ = p.d.pool.PrepareContext(ctx, query); statement == nil {
			return nil
		}
		p.d.mu.Lock()
		p.d.statements[query] = statement
		p.d.mu.Unlock()
	}
	if tx, ok := p.Querier.(*sql.Tx); ok {
		return tx.StmtContext(ctx, statement)
	}
	return statement
}

func (p planned) QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error) {
	if statement := p.statement(ctx, query); statement != nil {
		return statement.QueryContext(ctx, args...)
	}
	return p.Querier.QueryContext(ctx, query, args...)
}

func (p planned) QueryRowContext(ctx context.Context, query string, args ...any) *sql.Row {
	if statement := p.statement(ctx, query); statement != nil {
		return statement.QueryRowContext(ctx, args...)
	}
	return p.Querier.QueryRowContext(ctx, query, args...)
}
