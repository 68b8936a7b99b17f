package cli

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"io"

	"github.com/go-sql-driver/mysql"
	"github.com/urfave/cli/v2"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/replicator/control"
	"cdr.example/cdr/sqlfront"
	"cdr.example/cdr/sqlfront/statement"
)

// session runs statements on one connection, so that variables last and no
// statement is sent twice.
type session struct {
	config *mysql.Config
	db     *sql.DB
	conn   *sql.Conn
	out    io.Writer
	print  func(io.Writer, resultSet) error
}

func openSession(c *cli.Context) (*session, error) {
	config, err := clientConfig(c)
	if err != nil {
		return nil, err
	}
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return nil, fmt.Errorf("configure client: %w", err)
	}
	s := &session{config: config, db: sql.OpenDB(connector), out: c.App.Writer, print: printTable}
	if c.Bool("json") {
		s.print = printJSON
	}
	if err := s.connect(c.Context); err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

// connect makes a connection unless there is a live one.
func (s *session) connect(ctx context.Context) (err error) {
	ctx, cancel := context.WithTimeout(ctx, connectWait)
	defer cancel()
	if s.conn != nil {
		if s.conn.PingContext(ctx) == nil {
			return nil
		}
		_ = s.conn.Close()
	}
	s.conn, err = s.db.Conn(ctx)
	return s.explain(err)
}

func (s *session) close() {
	if s.conn != nil {
		_ = s.conn.Close()
	}
	_ = s.db.Close()
}

func (s *session) run(ctx context.Context, text string) error {
	result, err := s.ask(ctx, text)
	if err != nil {
		return s.explain(err)
	}
	return s.print(s.out, result)
}

func (s *session) ask(ctx context.Context, text string) (resultSet, error) {
	// The driver gives rows or a count, never both.
	if parsed, _ := statement.Parse(text); resolves(parsed) {
		done, err := s.conn.ExecContext(ctx, text)
		if err != nil {
			return resultSet{}, err
		}
		count, err := done.RowsAffected()
		return countResult("transactions", count), err
	}
	rows, err := s.conn.QueryContext(ctx, text)
	if err != nil {
		return resultSet{}, err
	}
	result, err := readResult(rows)
	return result, errors.Join(err, rows.Close())
}

func resolves(parsed statement.Statement) bool {
	do, _ := parsed.(statement.Do)
	_, ok := do.Command.(control.Resolve)
	return ok
}

const accessDenied = 1045

// mysqlCodes gives return codes to MySQL's own error numbers.
var mysqlCodes = map[uint16]catalog.Code{
	1049: catalog.CodeNoDatabase,
	1146: catalog.CodeNoTable,
}

// explain gives a driver's error its return code.
func (s *session) explain(err error) error {
	refusal, answered := errors.AsType[*mysql.MySQLError](err)
	switch {
	case err == nil:
		return nil
	case errors.Is(err, context.Canceled):
		return errors.New("interrupted: a change that the statement had already made stands")
	case !answered:
		return catalog.Errorf(catalog.CodeCannotConnect, "no connection to %s: %v; check that cdr serve runs there, or name its --sql address with -c", s.config.Addr, err)
	case refusal.Number > sqlfront.ErrorBase:
		return catalog.Errorf(catalog.Code(refusal.Number-sqlfront.ErrorBase), "%s", refusal.Message)
	case refusal.Number == accessDenied:
		return catalog.Errorf(catalog.CodeNoPermission, "%s: give its password in $%s or with --password-file (a random one is in %s, in the server's data folder)",
			refusal.Message, passwordVariable, sqlfront.PasswordFile)
	}
	code, known := mysqlCodes[refusal.Number]
	if !known {
		code = catalog.CodeDatabase
	}
	return catalog.Errorf(code, "%s", refusal.Message)
}
