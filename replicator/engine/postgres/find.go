package postgres

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5/pgconn"

	"cdr.example/cdr/replicator/change"
	"cdr.example/cdr/replicator/engine"
)

func (in *inspection) Find(ctx context.Context, columns []string, values []change.Row, yield func(engine.Found)) error {
	return in.withConn(ctx, func(conn *pgconn.PgConn) (err error) {
		for first, step := 0, maxParams/len(columns); first < len(values) && err == nil; first += step {
			err = in.find(ctx, conn, columns, values[first:min(first+step, len(values))], first, yield)
		}
		return err
	})
}

// find halves a list that holds a value of another site's which the columns' types refuse.
func (in *inspection) find(ctx context.Context, conn *pgconn.PgConn, columns []string, values []change.Row, first int, yield func(engine.Found)) error {
	list, args := in.valuesList(columns, values, true)
	query, formats := in.findQuery(columns, list)
	result, answered := conn.ExecParams(ctx, query, args.values, args.types, args.formats, formats), false
	for row := (change.Row{}); result.NextRow(); answered = true {
		got := result.Values()
		n, _ := strconv.Atoi(string(got[0])) // a number of our own
		found, got := engine.Found{Index: first + n}, got[1:]
		for format := range change.Portable {
			found.Logged[format], got = appendRow(nil, got[:len(columns)]), got[len(columns):]
		}
		if got[0] != nil {
			row = appendRow(row[:0], got[1:])
			found.Row = row
		}
		yield(found)
	}
	_, err := result.Close()
	switch e, refused := serverError(err); {
	case !refused || answered || !strings.HasPrefix(e.Code, "22"):
		return err
	case len(values) == 1:
		yield(engine.Found{Index: first})
		return nil
	}
	half := len(values) / 2
	if err := in.find(ctx, conn, columns, values[:half], first, yield); err != nil {
		return err
	}
	return in.find(ctx, conn, columns, values[half:], first+half, yield)
}

// findQuery selects each value's number, the value in each format, whether it has a row, and that row.
func (in *inspection) findQuery(columns []string, list string) (query string, formats []int16) {
	terms, formats := []string{"v.column1"}, []int16{0}
	given := func(name string) string { return fmt.Sprint("v.column", slices.Index(columns, name)+2) }
	for _, format := range []change.Format{change.Text, change.PostgresBinary} {
		for i, held := range prefixed("t.", columns) {
			terms, formats = append(terms, fmt.Sprintf("coalesce(%s, %s)", held, given(columns[i]))), append(formats, wireFormat(format))
			if in.column(columns[i]).textOnly {
				formats[len(formats)-1] = 0 // the log is then in text
			}
		}
	}
	x, wanted := in.uniqueOn(columns), []string(nil)
	for _, name := range x.columns {
		wanted = append(wanted, given(name))
	}
	row, rowFormats := in.spelled(false)
	// With LIMIT, each value is looked up in the index.
	return fmt.Sprintf("SELECT %s, t.ctid, %s FROM (VALUES %s) v LEFT JOIN LATERAL (SELECT t.ctid, %s FROM %s t WHERE %s LIMIT 1) t ON true",
		strings.Join(terms, ", "), strings.Join(row, ", "), list, strings.Join(prefixed("t.", in.shape.Names()), ", "), in.only(), x.equal(prefixed("t.", x.columns), wanted),
	), slices.Concat(formats, []int16{0}, rowFormats)
}

// valuesList binds Text rows, each after its index if numbered.
func (in *inspection) valuesList(columns []string, rows []change.Row, numbered bool) (list string, args params) {
	tuples := make([]string, len(rows))
	for i, row := range rows {
		var terms []string
		if numbered {
			terms = append(terms, strconv.Itoa(i))
		}
		for _, name := range columns {
			var field change.Field
			field, row = row.Cut()
			if c := in.column(name); c.generated == "" || numbered {
				args.add(c.oid, change.Text, field.Value())
				terms = append(terms, "$"+strconv.Itoa(len(args.values)))
			} else {
				terms = append(terms, "DEFAULT")
			}
		}
		tuples[i] = "(" + strings.Join(terms, ", ") + ")"
	}
	return strings.Join(tuples, ", "), args
}

func (in *inspection) Insert(ctx context.Context, columns []string, rows []change.Row) error {
	return in.withConn(ctx, func(conn *pgconn.PgConn) error {
		var batch pgconn.Batch
		batch.ExecParams("SELECT set_config('session_replication_role', 'replica', true)", nil, nil, nil, nil)
		for some := range slices.Chunk(rows, max(1, maxParams/len(columns))) {
			list, args := in.valuesList(columns, some, false)
			batch.ExecParams(fmt.Sprintf("INSERT INTO %s (%s) OVERRIDING SYSTEM VALUE VALUES %s ON CONFLICT (%s) DO NOTHING",
				sqlName(in.name), strings.Join(prefixed("", columns), ", "), list, strings.Join(prefixed("", in.shape.KeyOnly().Names()), ", "),
			), args.values, args.types, args.formats, nil)
		}
		return conn.ExecBatch(ctx, &batch).Close()
	})
}
