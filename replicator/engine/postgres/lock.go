package postgres

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strings"

	"github.com/lib/pq"

	"cdr.example/cdr/replicator/engine"
	"cdr.example/cdr/replicator/engine/sqldb"
	"cdr.example/cdr/replicator/retry"
)

// holder is a transaction that holds a lock.
type holder struct {
	// pid is zero for a prepared transaction.
	pid int
	txn string
}

func (h *holder) fields() []any { return []any{&h.pid, &h.txn} }

func waitingFor(holders []holder, purpose string) string {
	var names []string
	for _, h := range holders {
		name := fmt.Sprintf("session %d", h.pid)
		if h.pid == 0 {
			name = "a prepared transaction"
		}
		if !slices.Contains(names, name) && len(names) < 5 {
			names = append(names, name)
		}
	}
	return fmt.Sprintf("waiting for the open transaction of %s to end, %s", strings.Join(names, ", "), purpose)
}

// Which holders of a table's locks matter.
const (
	writers   = `mode NOT IN ('AccessShareLock', 'RowShareLock', 'ShareUpdateExclusiveLock')`
	unreaders = `mode NOT IN ('AccessShareLock', 'RowShareLock')`
	lockers   = `mode NOT IN ('AccessShareLock', 'ShareUpdateExclusiveLock')`
	everyone  = `true`
)

// holders lists the other transactions that have locked a table or a partition of it.
func (d *database) holders(ctx context.Context, table uint32, which string) ([]holder, error) {
	return sqldb.Collect(ctx, d.planned(d.pool), (*holder).fields, `
		SELECT DISTINCT coalesce(pid, 0), virtualtransaction FROM pg_locks
		WHERE locktype = 'relation' AND granted AND (`+which+`) AND pid IS DISTINCT FROM pg_backend_pid()
		  AND database = (SELECT oid FROM pg_database WHERE datname = current_database())
		  AND $1::oid IN (relation, pg_partition_root(relation))
		ORDER BY 1`, table)
}

// stillHolding returns those of earlier that are still in the way.
func (d *database) stillHolding(ctx context.Context, table uint32, which string, earlier []holder) ([]holder, error) {
	now, err := d.holders(ctx, table, which)
	return slices.DeleteFunc(now, func(h holder) bool { return !slices.Contains(earlier, h) }), err
}

// lockMode is a lock on a table, with those whom it must wait for.
type lockMode struct{ name, conflicts string }

var (
	lockOutWriters  = lockMode{"SHARE ROW EXCLUSIVE", unreaders}
	lockOutEveryone = lockMode{"ACCESS EXCLUSIVE", everyone}
	lockDefinition  = lockMode{"SHARE UPDATE EXCLUSIVE", unreaders}
)

// ifFrozen ends a transaction that holds up the application, should we stop in the middle of it.
const ifFrozen = "SET LOCAL idle_in_transaction_session_timeout = '5s'"

// outwaitVacuum is for taking lockDefinition first. That holds up no application, and
// the wait is long enough to drive autovacuum off.
const outwaitVacuum = "SET LOCAL lock_timeout = '1500ms'"

// withLock runs work in a transaction that holds a lock on a table. While we wait
// for the lock the application queues behind us, so the wait is short, and is not
// repeated while a transaction that outlasted it is open.
func (s *source) withLock(ctx context.Context, r *relation, mode lockMode, work func(*sql.Tx) error) error {
	before, err := s.holders(ctx, r.oid, mode.conflicts)
	if err != nil {
		return err
	}
	s.mu.Lock()
	blockers := slices.DeleteFunc(s.blockers[r.oid], func(h holder) bool { return !slices.Contains(before, h) })
	delete(s.blockers, r.oid)
	s.mu.Unlock()
	if len(blockers) == 0 {
		err = s.inTx(ctx, func(tx *sql.Tx) error {
			lock := "LOCK " + r.only() + " IN "
			if err := sqldb.ExecAll(ctx, tx, ifFrozen, outwaitVacuum, lock+lockDefinition.name+" MODE", "SET LOCAL lock_timeout = '250ms'", lock+mode.name+" MODE"); err != nil {
				return err
			}
			return work(tx)
		})
		if !hasState(err, stateLockUnavailable) && !hasState(err, stateDeadlock) {
			return err
		}
		if blockers, err = s.stillHolding(ctx, r.oid, mode.conflicts, before); err != nil {
			return err
		}
	}
	if len(blockers) == 0 {
		return &engine.Waiting{Reason: fmt.Sprintf("waiting for a moment at which %s can be locked", r.name)}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.blockers[r.oid] = blockers
	return &engine.Waiting{Reason: waitingFor(blockers, "before it can lock "+r.name.String())}
}

func (s *source) AwaitWriters(ctx context.Context, table engine.Published, waiting func(string)) error {
	open, err := s.holders(ctx, uint32(table.Ref), writers)
	for backoff := retry.UpTo(5 * pollEvery); len(open) > 0 && err == nil; {
		if err = backoff.Wait(ctx, nil); err == nil {
			open, err = s.stillHolding(ctx, uint32(table.Ref), writers, open)
		}
		if len(open) > 0 {
			waiting(waitingFor(open, "before it can read the table"))
		}
	}
	return s.explain("wait for a table's writers", err)
}

func (s *source) AwaitVisible(ctx context.Context, txns []engine.TxnID) error {
	for len(txns) > 0 {
		// The log gives only the low half of a transaction's id. Those from the
		// snapshot's xmax on have not been shown either.
		var xmax int64
		var running []int64
		err := s.pool.QueryRowContext(ctx, `
			SELECT pg_snapshot_xmax(s)::text::int8, ARRAY(SELECT pg_snapshot_xip(s)::text::int8 & 4294967295) FROM pg_current_snapshot() s`,
		).Scan(&xmax, pq.Array(&running))
		if err != nil {
			return s.explain("take a snapshot", err)
		}
		txns = slices.DeleteFunc(txns, func(txn engine.TxnID) bool {
			return int32(uint32(txn)-uint32(xmax)) < 0 && !slices.Contains(running, int64(txn))
		})
		if len(txns) > 0 {
			if err := retry.Sleep(ctx, pollEvery/10, nil); err != nil {
				return err
			}
		}
	}
	return nil
}
