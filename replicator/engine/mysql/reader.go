package mysql

import (
	"context"
	"database/sql"
	"strings"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/replicator/change"
	"cdr.example/cdr/replicator/engine"
	"cdr.example/cdr/replicator/engine/sqldb"
)

// AwaitVisible commits something. Commits become visible in the order of the log.
func (s *source) AwaitVisible(ctx context.Context, txns []engine.TxnID) error {
	if len(txns) == 0 {
		return nil
	}
	return s.Explain("wait for commits to show", s.update(ctx, s.pool, "touches = touches + 1"))
}

// AwaitWriters need not wait for a transaction that is still open, of which the log has nothing yet.
func (s *source) AwaitWriters(ctx context.Context, _ engine.Published, _ func(string)) error {
	return s.AwaitVisible(ctx, []engine.TxnID{0})
}

func (s *source) Freeze(ctx context.Context, table engine.Published, note []byte) (engine.Snapshot, error) {
	t, err := dialect{s.database}.Table(ctx, s.pool, catalog.Table{}, table.Ref)
	if err != nil {
		return nil, s.Explain("read a table", err)
	}
	conn, release, err := s.impatient(ctx)
	if err != nil {
		return nil, s.Explain("read a table", err)
	}
	if err := s.freeze(ctx, conn, []string{t.Name.Name}, func() error { return s.mark(ctx, s.pool, note) }); err != nil {
		release()
		return nil, s.Explain("read "+t.Name.String(), err)
	}
	return s.Snapshot(conn, t, table.Key, release), nil
}

const takeSnapshot = "START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY"

// freeze has a connection take its snapshot, and then calls then, all while the writers of some tables are locked out.
func (s *source) freeze(ctx context.Context, conn *sql.Conn, tables []string, then func() error) error {
	locker, release, err := s.impatient(ctx)
	if err != nil {
		return err
	}
	defer release()
	locks := make([]string, len(tables))
	for i, name := range tables {
		locks[i] = quote(name) + " READ"
	}
	// Only so does InnoDB take a lock of its own, which also holds up cascades.
	if len(locks) > 0 {
		err = sqldb.ExecAll(ctx, locker, "SET autocommit = 0, innodb_table_locks = 1", "LOCK TABLES "+strings.Join(locks, ", "))
	}
	if err == nil {
		err = sqldb.ExecAll(ctx, conn, takeSnapshot)
	}
	if err != nil {
		return s.orWaiting(ctx, err, "before it can read "+strings.Join(tables, ", "))
	}
	return then()
}

// snapshotNow has a connection take its snapshot, and returns the point of the log at which some tables were just so.
// That is no earlier than anything which was read from the log. MariaDB tells it without a lock.
func (s *source) snapshotNow(ctx context.Context, conn *sql.Conn, tables []string) (at change.Position, err error) {
	if !s.mariaDB() {
		err = s.freeze(ctx, conn, tables, func() (err error) {
			_, at, err = s.locate(ctx)
			return err
		})
		return at, err
	}
	if err = s.AwaitWriters(ctx, engine.Published{}, nil); err == nil {
		err = sqldb.ExecAll(ctx, conn, takeSnapshot)
	}
	if err != nil {
		return 0, err
	}
	status, err := pairs(ctx, conn, "SHOW SESSION STATUS LIKE 'binlog_snapshot_%'")
	if err != nil {
		return 0, err
	}
	return position(status["binlog_snapshot_file"], status["binlog_snapshot_position"])
}
