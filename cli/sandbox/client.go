package sandbox

import (
	"context"
	"database/sql"
	"fmt"
	"os/exec"
	"strconv"
	"strings"

	"github.com/go-sql-driver/mysql"
)

// Open returns a pool for an account, in the database sysmaster. The caller
// closes it. Arguments are filled in by the driver, so statements that cannot be
// prepared still take them.
func (s *Server) Open(user, password string) (*sql.DB, error) {
	config := mysql.NewConfig()
	config.Net, config.Addr = "tcp", s.SQLAddr()
	config.User, config.Passwd = user, password
	config.DBName = "sysmaster"
	config.InterpolateParams = true
	config.Logger = &mysql.NopLogger{} // it would report every restart
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return nil, fmt.Errorf("open server %s: %w", s.Name, err)
	}
	return sql.OpenDB(connector), nil
}

// Exec runs statements as admin, in order, up to the first that fails.
func (s *Server) Exec(ctx context.Context, statements ...string) error {
	for _, statement := range statements {
		if _, err := s.Query(ctx, statement); err != nil {
			return err
		}
	}
	return nil
}

// Result is a statement's answer as text. A null reads "NULL".
type Result struct {
	Columns []string
	Rows    [][]string
}

// Query runs one statement as admin.
func (s *Server) Query(ctx context.Context, statement string, args ...any) (Result, error) {
	result, err := Query(ctx, s.SQL, statement, args...)
	if err != nil {
		return Result{}, fmt.Errorf("server %s: %w", s.Name, err)
	}
	return result, nil
}

// Querier is a *sql.DB, *sql.Conn, *sql.Tx or *Login.
type Querier interface {
	QueryContext(ctx context.Context, query string, args ...any) (*sql.Rows, error)
}

// Query runs one statement on a database or a server, and reads its whole answer.
func Query(ctx context.Context, db Querier, statement string, args ...any) (Result, error) {
	rows, err := db.QueryContext(ctx, statement, args...)
	if err != nil {
		return Result{}, fmt.Errorf("%.200s: %w", statement, err)
	}
	defer rows.Close()
	result, err := readResult(rows)
	if err != nil {
		return Result{}, fmt.Errorf("%.200s: %w", statement, err)
	}
	return result, nil
}

func readResult(rows *sql.Rows) (result Result, err error) {
	if result.Columns, err = rows.Columns(); err != nil {
		return Result{}, err
	}
	values := make([]sql.NullString, len(result.Columns))
	targets := make([]any, len(values))
	for i := range values {
		targets[i] = &values[i]
	}
	for rows.Next() {
		if err := rows.Scan(targets...); err != nil {
			return Result{}, err
		}
		row := make([]string, len(values))
		for i, value := range values {
			row[i] = "NULL"
			if value.Valid {
				row[i] = value.String
			}
		}
		result.Rows = append(result.Rows, row)
	}
	return result, rows.Err()
}

// String gives a line per row, with "|" between the values.
func (r Result) String() string {
	lines := make([]string, len(r.Rows))
	for i, row := range r.Rows {
		lines[i] = strings.Join(row, "|")
	}
	return strings.Join(lines, "\n")
}

// MariaDB feeds a script to the real mariadb client, as admin, and returns what
// it prints: tab-separated values under a heading, unless flags such as
// "--table" say otherwise. The first failed statement ends it with an error.
func (s *Server) MariaDB(ctx context.Context, script string, flags ...string) (string, error) {
	client, err := exec.LookPath("mariadb")
	if err != nil {
		return "", fmt.Errorf("find the mariadb client: %w; install it (Debian and Ubuntu: apt-get install mariadb-client)", err)
	}
	args := []string{
		"--no-defaults", "--protocol=tcp", "--host=" + loopback, "--port=" + strconv.Itoa(s.sqlPort.Number()),
		"--user=admin", "--database=sysmaster", "--default-character-set=utf8mb4",
	}
	cmd := exec.CommandContext(ctx, client, append(args, flags...)...)
	cmd.Env = environment("MYSQL_PWD=" + s.Password)
	cmd.Stdin = strings.NewReader(script)
	return output(cmd)
}
