package postgres

import (
	"context"
	"fmt"
	"time"

	"github.com/jackc/pglogrepl"
	"github.com/jackc/pgx/v5/pgconn"

	"cdr.example/cdr/replicator/change"
	"cdr.example/cdr/replicator/engine"
)

// A walsender spends most of its time on a send and a receive for each message.
// The SQL functions for decoding do not, so a long backlog is read through them,
// as a sprint. They consume what they return before we have stored it, so they
// read a temporary copy of the slot; the slot itself is confirmed by the stream.
const (
	// minSprint is the least backlog that pays for closing the stream.
	minSprint = 16 << 20
	// sprintStep is the least log that one call decodes.
	sprintStep = 48 << 20
	// maxTxnLog is the mean log of a transaction above which streaming wins: it has
	// few messages besides the rows, and passes those on while they are decoded.
	maxTxnLog = 32 << 10
	// maxSprint bounds the log that a sprint decodes, and so the temporary files
	// in which the database holds a call's result.
	maxSprint = 1 << 30
	// A stream that is sprintAge behind looks, every sprintLook, whether to sprint.
	sprintAge  = 2 * time.Second
	sprintLook = 5 * time.Second
	// sprintRest is how long only the stream is used after a sprint has failed.
	sprintRest = 10 * time.Minute
)

// sprintRange returns the log to sprint through after a position, and where
// decoding must start. The end is zero if streaming is better.
func (s *source) sprintRange(ctx context.Context, from change.Position) (restart, end change.Position, err error) {
	if time.Now().UnixNano() < s.noSprintUntil.Load() {
		return 0, 0, nil
	}
	var txns change.Position
	err = s.pool.QueryRowContext(ctx, `SELECT restart_lsn, pg_current_wal_flush_lsn(), age(catalog_xmin) FROM pg_replication_slots WHERE slot_name = $1`, s.name).
		Scan((*pglogrepl.LSN)(&restart), (*pglogrepl.LSN)(&end), &txns)
	if err != nil || end-restart > txns*maxTxnLog {
		return 0, 0, err
	}
	// What lies before the position is decoded again, to no use.
	if end = min(end, restart+maxSprint); end < from+max(minSprint, (from-restart)/2) {
		return 0, 0, nil
	}
	return restart, end, nil
}

// sprint reads the backlog, if it is long. If the database refuses, the next Open only streams.
func (l *log) sprint(d *decoder) error {
	from := change.Position(l.confirmed.Load())
	restart, end, err := l.source.sprintRange(d.ctx, from)
	if end == 0 {
		return err
	}
	conn, err := l.source.connect(d.ctx, func(config *pgconn.Config) { config.RuntimeParams["work_mem"] = "64MB" })
	if err != nil {
		return err
	}
	defer closeConn(conn)
	copied := l.source.name + "_copy"
	d.from = from
	err = conn.Exec(d.ctx, fmt.Sprintf("SELECT pg_copy_logical_replication_slot('%s', '%s', true)", l.source.name, copied)).Close()
	for err == nil && from < end {
		// Targets apply one step while the next is decoded. Each call decodes again
		// from about the restart point, so the steps grow.
		if from += max(sprintStep, from-restart); from+(from-restart)/2 > end {
			from = end
		}
		if err = l.sprintTo(d, conn, copied, from); err == nil {
			err = d.sink.Idle()
		}
	}
	if _, refused := serverError(err); refused && d.ctx.Err() == nil {
		l.source.noSprintUntil.Store(time.Now().Add(sprintRest).UnixNano())
		return &engine.Waiting{Reason: "opening the log again, to stream it"}
	}
	return err
}

func (l *log) sprintTo(d *decoder, conn *pgconn.PgConn, slot string, end change.Position) error {
	result := conn.ExecParams(d.ctx, fmt.Sprintf(
		"SELECT data FROM pg_logical_slot_get_binary_changes('%s', '%s', NULL, 'proto_version', '1', 'publication_names', '%s', 'binary', '%t')",
		slot, pglogrepl.LSN(end), l.source.name, d.format == change.PostgresBinary), nil, nil, nil, []int16{1})
	for result.NextRow() {
		if err := d.decode(result.Values()[0]); err != nil {
			return err
		}
	}
	_, err := result.Close()
	return err
}

// considerSprint ends a stream that is far behind, so that the next Open sprints.
func (l *log) considerSprint(d *decoder) error {
	if d.age() < sprintAge || time.Since(l.considered) < sprintLook {
		return nil
	}
	l.considered = time.Now()
	if err := d.sink.Idle(); err != nil {
		return err
	}
	_, end, err := l.source.sprintRange(d.ctx, change.Position(l.confirmed.Load()))
	if end == 0 {
		return err
	}
	return &engine.Waiting{Reason: "opening the log again, to read its backlog faster"}
}
