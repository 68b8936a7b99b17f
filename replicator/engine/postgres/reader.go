package postgres

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5/pgconn"
	"github.com/lib/pq"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/replicator/change"
	"cdr.example/cdr/replicator/engine"
)

// keepIdle is how long a reading connection waits for its next chunk.
const keepIdle = 5 * time.Second

func (s *source) Estimate(ctx context.Context, table engine.Published) (rows int64, err error) {
	// A table that was never analysed is taken to have 60 rows a page.
	err = s.planned(s.pool).QueryRowContext(ctx, `
		SELECT coalesce(sum(pg_relation_size(oid) / current_setting('block_size')::int * CASE WHEN relpages > 0 AND reltuples > 0 THEN reltuples / relpages ELSE 60 END), 0)::int8
		FROM pg_class WHERE oid = ANY ($1::oid || ARRAY(SELECT relid::oid FROM pg_partition_tree($1::oid)))`, uint32(table.Ref)).Scan(&rows)
	return rows, s.explain("estimate a table's size", err)
}

// takeConn returns a connection for reading rows. Give it back with keepConn, or close it.
func (s *source) takeConn(ctx context.Context) (*pgconn.PgConn, error) {
	s.mu.Lock()
	conn := s.idle
	s.idle = nil
	s.mu.Unlock()
	if conn != nil {
		return conn, nil
	}
	return s.connect(ctx, func(config *pgconn.Config) {
		// A chunk must cost what it holds, not what the table does, whatever the statistics say.
		config.RuntimeParams["enable_sort"] = "off"
		config.RuntimeParams["max_parallel_workers_per_gather"] = "0"
	})
}

// keepConn keeps a connection for a while, in place of the one kept so far. It may be nil.
func (s *source) keepConn(conn *pgconn.PgConn) {
	s.mu.Lock()
	old := s.idle
	if s.idle = conn; s.idleTimer != nil {
		s.idleTimer.Stop()
	}
	if conn != nil {
		s.idleTimer = time.AfterFunc(keepIdle, func() { s.keepConn(nil) })
	}
	s.mu.Unlock()
	if old != nil {
		closeConn(old)
	}
}

// selection reads a table's rows in the shape that the log has for them.
type selection struct {
	*relation
	shape *change.Shape
}

func (s *source) selection(ctx context.Context, table engine.Published) (selection, error) {
	r, err := s.readRelation(ctx, s.pool, uint32(table.Ref))
	if err != nil {
		return selection{}, err
	}
	if slices.ContainsFunc(r.columns, func(c column) bool { return c.textOnly }) {
		s.text.Store(true)
	}
	return selection{r, r.shape(table.Key, s.format())}, nil
}

func (sel selection) query() string {
	names := make([]string, len(sel.shape.Columns))
	for i, c := range sel.shape.Columns {
		names[i] = pq.QuoteIdentifier(c.Name)
	}
	return fmt.Sprintf("SELECT %s FROM %s", strings.Join(names, ", "), sel.only())
}

// scan runs a query, and passes each row's values to yield.
func (sel selection) scan(ctx context.Context, conn *pgconn.PgConn, query string, key params, yield func([][]byte) error) error {
	result := conn.ExecParams(ctx, query, key.values, key.types, key.formats, []int16{wireFormat(sel.shape.Format)})
	for result.NextRow() {
		if err := yield(result.Values()); err != nil {
			return err
		}
	}
	_, err := result.Close()
	return err
}

func appendRow(row change.Row, values [][]byte) change.Row {
	for _, v := range values {
		if v == nil {
			row = row.AppendNull()
		} else {
			row = row.Append(v)
		}
	}
	return row
}

func (s *source) Read(ctx context.Context, table engine.Published, part engine.Part) (engine.Chunk, error) {
	chunk, err := s.read(ctx, table, part)
	return chunk, s.explain("read a table", err)
}

func (s *source) read(ctx context.Context, table engine.Published, part engine.Part) (chunk engine.Chunk, err error) {
	conn, sel, err := s.beginRead(ctx, table)
	if err != nil {
		return chunk, err
	}
	if chunk, err = sel.readPart(ctx, conn, table.Key, part); err == nil {
		err = conn.Exec(ctx, "COMMIT").Close()
	}
	if err != nil {
		closeConn(conn)
		return chunk, err
	}
	s.keepConn(conn)
	return chunk, nil
}

func (sel selection) readPart(ctx context.Context, conn *pgconn.PgConn, keyColumns []string, part engine.Part) (engine.Chunk, error) {
	query, key, err := sel.partQuery(keyColumns, part)
	if err != nil {
		return engine.Chunk{}, err
	}
	chunk, size := engine.Chunk{Shape: sel.shape, Rows: make([]change.Row, 0, part.MaxRows)}, 0
	var data change.Row
	err = sel.scan(ctx, conn, query, key, func(values [][]byte) error {
		if chunk.More = size >= part.MaxBytes; !chunk.More {
			// Rows share a buffer, which is not moved when it is full: its rows stay there.
			if data = data[len(data):]; cap(data) < 1<<12 {
				data = make(change.Row, 0, 1<<18)
			}
			data = appendRow(data, values)
			chunk.Rows, size = append(chunk.Rows, data), size+len(data)
		}
		return nil
	})
	chunk.More = len(part.Key) == 0 && (chunk.More || len(chunk.Rows) == part.MaxRows)
	return chunk, err
}

// beginRead opens a transaction, in which the table keeps the columns that it has now.
func (s *source) beginRead(ctx context.Context, table engine.Published) (*pgconn.PgConn, selection, error) {
	conn, err := s.takeConn(ctx)
	if err != nil {
		return nil, selection{}, err
	}
	var sel selection
	name := conn.ExecParams(ctx, "SELECT $1::oid::regclass::text FROM pg_class WHERE oid = $1::oid", [][]byte{fmt.Append(nil, table.Ref)}, nil, nil, nil).Read()
	if err = name.Err; err == nil && len(name.Rows) == 1 {
		err = conn.Exec(ctx, fmt.Sprintf("BEGIN ISOLATION LEVEL REPEATABLE READ; LOCK ONLY %s IN ACCESS SHARE MODE", name.Rows[0][0])).Close()
	}
	if err == nil {
		sel, err = s.selection(ctx, table)
	}
	if err != nil {
		closeConn(conn)
	}
	return conn, sel, err
}

// partQuery orders by the key's own index, whose order need not be the target's.
func (sel selection) partQuery(keyColumns []string, part engine.Part) (query string, key params, err error) {
	x := sel.uniqueOn(keyColumns)
	if x == nil || sel.shape.KeyLen == 0 {
		return "", key, catalog.Errorf(catalog.CodeNoKey, "%s no longer has the key that it was started with: run SYNC", sel.name)
	}
	var columns, places []string
	for _, name := range x.columns {
		at := slices.IndexFunc(sel.shape.Columns, func(c change.Column) bool { return c.Name == name })
		columns, places = append(columns, pq.QuoteIdentifier(name)), append(places, fmt.Sprintf("$%d", at+1))
	}
	from, where := part.After, ""
	if len(part.Key) > 0 {
		from, where = part.Key, " WHERE "+x.equal(columns, places)
	} else if len(from) > 0 {
		where = " WHERE " + x.after(columns, places)
	}
	for i := 0; len(from) > 0; i++ {
		var field change.Field
		field, from = from.Cut()
		key.add(sel.column(sel.shape.Columns[i].Name).oid, part.Format, field.Value())
	}
	return fmt.Sprintf("%s%s ORDER BY %s LIMIT %d", sel.query(), where, strings.Join(columns, ", "), part.MaxRows), key, nil
}

// compare uses the operator of the index's own class: by name alone, a type of an
// extension would be compared as whatever built-in type it can be cast to.
func (x *index) compare(i int, left, operator, right string) string {
	return fmt.Sprintf("%s OPERATOR(%s.%s) %s", left, x.operators[i], operator, right)
}

func (x *index) equal(left, right []string) string {
	terms := make([]string, len(left))
	for i := range left {
		terms[i] = x.compare(i, left[i], "=", right[i])
	}
	return strings.Join(terms, " AND ")
}

func (x *index) after(left, right []string) string {
	if len(slices.Compact(slices.Clone(x.operators))) == 1 {
		return x.compare(0, "("+strings.Join(left, ", ")+")", ">", "("+strings.Join(right, ", ")+")")
	}
	condition := "false"
	for i := len(left) - 1; i >= 0; i-- {
		condition = fmt.Sprintf("%s AND (%s OR %s)", x.compare(i, left[i], ">=", right[i]), x.compare(i, left[i], ">", right[i]), condition)
	}
	return condition
}

// snapshot implements engine.Snapshot.
type snapshot struct {
	selection
	source *source
	conn   *pgconn.PgConn
}

// Freeze takes its snapshot while writers are locked out, so that it sees exactly
// the transactions that the log has before the marker.
func (s *source) Freeze(ctx context.Context, table engine.Published, note []byte) (engine.Snapshot, error) {
	conn, sel, err := s.beginRead(ctx, table)
	if err != nil {
		return nil, s.explain("read a table", err)
	}
	err = s.withLock(ctx, sel.relation, lockOutWriters, func(tx *sql.Tx) error {
		if err := conn.Exec(ctx, "SET LOCAL lock_timeout = '250ms'; "+sel.query()+" LIMIT 0; SET LOCAL lock_timeout = 0").Close(); err != nil {
			return err
		}
		return s.mark(ctx, tx, note)
	})
	if err != nil {
		closeConn(conn)
		return nil, s.explain("read "+sel.name.String(), err)
	}
	return &snapshot{sel, s, conn}, nil
}

func (s *snapshot) Scan(ctx context.Context, yield func(*change.Shape, change.Row) error) error {
	var row change.Row
	return s.source.explain("read "+s.name.String(), s.scan(ctx, s.conn, s.query(), params{}, func(values [][]byte) error {
		row = appendRow(small(row), values)
		return yield(s.shape, row)
	}))
}

func (s *snapshot) Close() { closeConn(s.conn) }
