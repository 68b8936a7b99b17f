package sqldb

import (
	"context"
	"database/sql"
	"database/sql/driver"
	"encoding/binary"
	"errors"
	"math"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/replicator/change"
	"cdr.example/cdr/replicator/engine"
)

// statementBytes is the length from which a statement takes no more rows.
const statementBytes = 1 << 20

// conn builds statements and runs them. One goroutine at a time uses it.
type conn struct {
	d *Database
	q Querier
	// own is q if that is ours to close, and session is nil unless it writes.
	own      *sql.Conn
	session  Session
	prepared map[string]*sql.Stmt
	// s is the statement under construction, which may have up to limit bytes.
	s     Statement
	limit int
}

// through returns a conn that reads through somebody else's connection.
func (d *Database) through(q Querier) *conn { return &conn{d: d, q: q, limit: math.MaxInt} }

// reader takes a connection from the pool.
func (d *Database) reader(ctx context.Context) (*conn, error) {
	own, err := d.pool.Conn(ctx)
	if err != nil {
		return nil, err
	}
	c := d.through(own)
	if c.own = own; d.syntax.Embedded {
		c.prepared = map[string]*sql.Stmt{}
	}
	return c, nil
}

// writer takes a connection from the pool for good.
func (d *Database) writer(ctx context.Context) (*conn, error) {
	c, err := d.reader(ctx)
	if err != nil {
		return nil, err
	}
	if c.session, err = d.dialect.Session(ctx, c.own); err != nil {
		c.discard()
		return nil, err
	}
	c.limit = c.session.MaxStatement()
	return c, nil
}

// close gives a reader's connection back.
func (c *conn) close() {
	c.unprepare()
	_ = c.own.Close()
}

// discard ends the connection, with its settings and any transaction.
func (c *conn) discard() {
	c.unprepare()
	_ = c.own.Raw(func(any) error { return driver.ErrBadConn })
}

func (c *conn) unprepare() {
	for _, statement := range c.prepared {
		_ = statement.Close()
	}
	clear(c.prepared)
}

// begin starts the next statement.
func (c *conn) begin(sql ...string) *Statement {
	if cap(c.s.SQL) > 2*statementBytes {
		c.s.SQL = nil
	}
	clear(c.s.Args)
	c.s.SQL, c.s.Args = c.s.SQL[:0], c.s.Args[:0]
	c.s.Add(sql...)
	return &c.s
}

// reuse says whether a statement's text is likely to come again.
type reuse bool

const once, often reuse = false, true

// ready returns the statement as a prepared one, or nil if it is to be sent as text.
func (c *conn) ready(ctx context.Context, r reuse) (_ *sql.Stmt, err error) {
	if len(c.s.SQL) > c.limit {
		return nil, engine.Mismatch(catalog.CodeLimit, "raise max_allowed_packet", "a row makes a statement of %d bytes, and database %s takes only %d", len(c.s.SQL), c.d.name, c.limit)
	}
	if r == once || c.prepared == nil {
		return nil, nil
	}
	statement := c.prepared[string(c.s.SQL)]
	if statement == nil {
		if statement, err = c.own.PrepareContext(ctx, string(c.s.SQL)); err != nil {
			return nil, err
		}
		c.prepared[string(c.s.SQL)] = statement
	}
	return statement, ctx.Err()
}

// exec runs the statement. A prepared one is short, and watching its context would cost as much as it does.
func (c *conn) exec(ctx context.Context, r reuse) error {
	statement, err := c.ready(ctx, r)
	switch {
	case err != nil:
	case statement != nil:
		_, err = statement.Exec(c.s.Args...)
	default:
		_, err = c.q.ExecContext(ctx, string(c.s.SQL), c.s.Args...)
	}
	return err
}

// query runs the statement, and calls next for each row once it is scanned into fields.
func (c *conn) query(ctx context.Context, r reuse, fields []any, next func() error) error {
	statement, err := c.ready(ctx, r)
	var rows *sql.Rows
	switch {
	case err != nil:
	case statement != nil:
		rows, err = statement.Query(c.s.Args...)
	default:
		rows, err = c.q.QueryContext(ctx, string(c.s.SQL), c.s.Args...)
	}
	if err != nil {
		return err
	}
	defer rows.Close()
	for err == nil && rows.Next() {
		if err = rows.Scan(fields...); err == nil {
			err = next()
		}
	}
	if err == nil || errors.Is(err, errEnough) {
		return rows.Err()
	}
	return err
}

// errEnough ends a query early, and without an error.
var errEnough = errors.New("read enough")

// scan runs the statement, which selects some columns. Yield must copy the bytes that it keeps.
func (c *conn) scan(ctx context.Context, r reuse, columns []*Column, yield func(change.Row) error) error {
	var row change.Row
	decoders, fields := make([]decoder, len(columns)), make([]any, len(columns))
	for i, column := range columns {
		decoders[i] = decoder{column.Codec, &row}
		fields[i] = &decoders[i]
	}
	return c.query(ctx, r, fields, func() error {
		whole := row
		row = row[:0]
		return yield(whole)
	})
}

// decoder adds each value that it scans to a row.
type decoder struct {
	codec Codec
	row   *change.Row
}

func (d *decoder) Scan(value any) error {
	if value == nil {
		*d.row = d.row.AppendNull()
		return nil
	}
	row, err := d.codec.Decode(d.row.Append(nil), value)
	if err == nil {
		*d.row = sealed(row, len(*d.row))
	}
	return err
}

// sealed sets the length of a row's last field, which began at some place as an empty one.
func sealed(row change.Row, at int) change.Row {
	binary.BigEndian.PutUint32(row[at:], uint32(len(row)-at-4))
	return row
}

// shelf keeps rows in shared buffers, which are not moved when they are full.
type shelf struct{ room change.Row }

func (s *shelf) keep(row change.Row) change.Row {
	if cap(s.room)-len(s.room) < len(row) {
		s.room = make(change.Row, 0, max(len(row), min(2*cap(s.room), 1<<18)))
	}
	start := len(s.room)
	s.room = append(s.room, row...)
	return s.room[start:len(s.room):len(s.room)]
}
