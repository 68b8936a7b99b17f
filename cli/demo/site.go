package demo

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"

	"cdr.example/cdr/cli/sandbox"
)

// site is a database with its application, and the cdr beside it.
type site struct {
	name string
	database
	server   *sandbox.Server
	shoppers *shoppers
}

// database is a throw-away one, of either engine.
type database struct {
	app *sql.DB
	// url is its address for cdr, and shown the same for the screen. Shell is the command that opens it.
	url, shown, shell string
	close             func() error
}

// engine starts databases.
type engine struct {
	// plural names three of them, and schema is where their tables go.
	plural, schema string
	start          func(ctx context.Context, name string) (database, error)
}

var engines = map[string]engine{
	"sqlite":   {"SQLite files", "main", startSQLite},
	"postgres": {"PostgreSQL servers", "public", startPostgres},
}

func startSQLite(ctx context.Context, name string) (database, error) {
	dir, err := os.MkdirTemp("", "cdr-demo-")
	if err != nil {
		return database{}, fmt.Errorf("make a folder: %w", err)
	}
	db, err := sandbox.CreateSQLite(ctx, dir, name, "journal_mode(wal)")
	if err != nil {
		return database{}, errors.Join(err, os.RemoveAll(dir))
	}
	return database{db.DB, db.URL(), db.URL(), "sqlite3 -cmd '.timeout 5000' " + db.Path, func() error { return errors.Join(db.Close(), os.RemoveAll(dir)) }}, nil
}

func startPostgres(ctx context.Context, _ string) (database, error) {
	cluster, err := sandbox.StartCluster(ctx)
	if err != nil {
		return database{}, err
	}
	db, err := cluster.CreateDatabase(ctx, "shop")
	if err != nil {
		return database{}, errors.Join(err, cluster.Close())
	}
	return database{db.App.DB, db.CDR.URL(), "postgres://...", "psql '" + db.App.URL() + "'", cluster.Close}, nil
}
