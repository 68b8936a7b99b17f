package bench

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"strings"
	"syscall"
	"time"

	"cdr.example/cdr/cli/sandbox"
)

const sqliteOrders = `
	CREATE TABLE orders (id INTEGER PRIMARY KEY, customer INTEGER NOT NULL, total NUMERIC(10,2) NOT NULL, reference TEXT NOT NULL, changed DATETIME NOT NULL);
	CREATE INDEX by_customer ON orders (customer)`

// write is a way for an application to write so many rows of orders. Each update follows the insert of its rows.
type write struct {
	name string
	rows int
	// statement is given each id in turn or, if whole, the first and the last.
	statement       string
	together, whole bool
}

const (
	orderOfID = "id, id * 7919 % 100003, id % 131071 / 100.0, 'order number ' || id, '2027-01-02 10:00:00'"
	updateOne = "UPDATE orders SET total = total + 1 WHERE id = ?"
)

var insertOne = "INSERT INTO orders VALUES (" + strings.ReplaceAll(orderOfID, "id", "?1") + ")"

var writes = []write{
	{name: "one insert a transaction", rows: 5_000, statement: insertOne},
	{name: "one update a transaction", rows: 5_000, statement: updateOne},
	{name: "inserts in one transaction", rows: 100_000, statement: insertOne, together: true},
	{name: "updates in one transaction", rows: 100_000, statement: updateOne, together: true},
	{name: "inserts in one statement", rows: 100_000, whole: true,
		statement: "WITH RECURSIVE n(id) AS (SELECT ?1 UNION ALL SELECT id + 1 FROM n WHERE id < ?2) INSERT INTO orders SELECT " + orderOfID + " FROM n"},
	{name: "updates in one statement", rows: 100_000, whole: true, statement: "UPDATE orders SET total = total + 1 WHERE id BETWEEN ? AND ?"},
}

// measureTriggers takes the processor time that an application spends on each row, in a SQLite file that
// is a primary and in one that is not. The servers are down meanwhile, so that it is the triggers' alone.
func measureTriggers(ctx context.Context, t *trial) (figures []figure, err error) {
	var plain, source, target *sandbox.SQLite
	for _, db := range []**sandbox.SQLite{&plain, &source, &target} {
		if *db, err = t.createSQLite(ctx); err != nil {
			return nil, err
		}
	}
	server, err := sandbox.StartServer(ctx, sandbox.ServerConfig{
		Binary: t.binary, Name: "a", Databases: []sandbox.LocalDatabase{source.LocalAs("source"), target.LocalAs("target")}, Flags: t.serveFlags,
	})
	if err != nil {
		return nil, err
	}
	t.started = append(t.started, server)
	wait := fmt.Sprintf("WAIT FOR REPLICATION TIMEOUT %.0f", t.scale.patience().Seconds())
	err = server.Exec(ctx, "CREATE SERVER a", "CREATE REPLICATE r PRIMARY 'source@a:main.orders', TARGET 'target@a:main.orders'", "START REPLICATE r", wait)
	if err = errors.Join(err, server.Stop()); err != nil {
		return nil, err
	}
	if figures, err = t.timeWrites(ctx, [2]*sandbox.SQLite{referenceSide: plain, cdrSide: source}); err == nil {
		err = server.Start(ctx)
	}
	if err == nil {
		err = server.Exec(ctx, wait)
	}
	if err != nil {
		return nil, err
	}
	return figures, sameOrders(ctx, plain, target)
}

// removal is a folder to remove.
type removal string

func (r removal) Close() error { return os.RemoveAll(string(r)) }

func (t *trial) createSQLite(ctx context.Context) (*sandbox.SQLite, error) {
	dir, err := os.MkdirTemp("", "cdr-bench-")
	if err != nil {
		return nil, fmt.Errorf("make a folder: %w", err)
	}
	t.started = append(t.started, removal(dir))
	db, err := sandbox.CreateSQLite(ctx, dir, "bench", "journal_mode(wal)", "synchronous(normal)")
	if err != nil {
		return nil, err
	}
	t.started = append(t.started, db)
	db.SetMaxOpenConns(1)
	_, err = db.ExecContext(ctx, sqliteOrders)
	return db, err
}

func (t *trial) timeWrites(ctx context.Context, files [2]*sandbox.SQLite) (figures []figure, err error) {
	order := []side{referenceSide, cdrSide}
	if t.swapped {
		order = []side{cdrSide, referenceSide}
	}
	first := 1
	for i, w := range writes {
		f, rows := figure{name: t.name() + ", " + w.name, unit: microsecondsARow, goal: ratioAtMost(2), reference: "no triggers"}, t.scale.of(w.rows)
		for _, s := range order {
			began := ownCPUTime()
			if err := errors.Join(ctx.Err(), w.run(files[s].DB, first, first+rows-1)); err != nil {
				return nil, fmt.Errorf("%s: %w", w.name, err)
			}
			f.values[s] = float64(ownCPUTime()-began) / float64(time.Microsecond) / float64(rows)
		}
		figures, first = append(figures, f), first+rows*(i%2)
	}
	return figures, nil
}

// run has no context, for which the driver would start a goroutine with each statement.
func (w write) run(db *sql.DB, first, last int) error {
	statement, err := db.Prepare(w.statement)
	if err != nil {
		return err
	}
	defer statement.Close()
	if w.whole {
		_, err = statement.Exec(first, last)
		return err
	}
	if w.together {
		_, err = db.Exec("BEGIN")
	}
	for id := first; id <= last && err == nil; id++ {
		_, err = statement.Exec(id)
	}
	if w.together && err == nil {
		_, err = db.Exec("COMMIT")
	}
	return err
}

func ownCPUTime() time.Duration {
	var usage syscall.Rusage
	_ = syscall.Getrusage(syscall.RUSAGE_SELF, &usage) // it fails only on bad arguments
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

func sameOrders(ctx context.Context, want, got *sandbox.SQLite) error {
	if _, err := got.ExecContext(ctx, "ATTACH ? AS want", want.Path); err != nil {
		return fmt.Errorf("compare the copies: %w", err)
	}
	var same bool
	err := got.QueryRowContext(ctx, `SELECT NOT EXISTS (SELECT * FROM want.orders EXCEPT SELECT * FROM main.orders)
		AND (SELECT count(*) FROM want.orders) = (SELECT count(*) FROM main.orders)`).Scan(&same)
	if err == nil && !same {
		return errors.New("the target's orders differ from those that were written")
	}
	return err
}
