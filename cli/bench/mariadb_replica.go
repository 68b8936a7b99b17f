package bench

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"cdr.example/cdr/cli/sandbox"
)

// replica is MariaDB's own. It keeps its position in InnoDB with the rows, as cdr does. After a crash it
// would fetch again what it had lost, so it is spared the wait for its disk at each commit.
type replica struct {
	*sandbox.MariaDatabase
	patience time.Duration
}

// parallelism is a setting of a replica.
type parallelism struct {
	mode    string
	threads int
}

func (p parallelism) String() string { return fmt.Sprintf("%s × %d", p.mode, p.threads) }

// The mode conservative needs transactions that committed together at the source, and then does no better than optimistic.
var parallelisms = []parallelism{
	{"none", 0}, {"conservative", 16}, {"optimistic", 4}, {"optimistic", 16}, {"optimistic", 64}, {"optimistic", 256}, {"aggressive", 16}, {"aggressive", 64},
}

func (r replica) run(ctx context.Context, statements ...string) error {
	return execute(ctx, r.Superuser, statements...)
}

// attach makes all that the source commits from now on its backlog.
func (r replica) attach(ctx context.Context, source *sandbox.MariaDatabase) error {
	var from string
	if err := source.Superuser.QueryRowContext(ctx, "SELECT @@gtid_binlog_pos").Scan(&from); err != nil {
		return err
	}
	return r.run(ctx, "SET GLOBAL innodb_flush_log_at_trx_commit = 0", "SET GLOBAL gtid_slave_pos = '"+from+"'", fmt.Sprintf(
		"CHANGE MASTER TO master_host = '127.0.0.1', master_port = %d, master_user = '%s', master_password = '%s', master_use_gtid = slave_pos",
		source.Server.Port(), source.CDR.User, source.CDR.Password))
}

// settle returns when the relay log has all that the source has committed.
func (r replica) settle(ctx context.Context, source *sandbox.MariaDatabase) error {
	file, size, err := logEnd(ctx, source)
	if err != nil {
		return err
	}
	return sandbox.Until(ctx, r.patience, func(ctx context.Context) error {
		status, err := sandbox.Query(ctx, r.Superuser, "SHOW SLAVE STATUS")
		if err != nil {
			return err
		}
		field := func(name string) string { return status.Rows[0][slices.Index(status.Columns, name)] }
		if offset, _ := strconv.ParseInt(field("Read_Master_Log_Pos"), 10, 64); !reached(field("Master_Log_File"), offset, file, size) {
			return fmt.Errorf("the relay log is not complete: %s", field("Last_IO_Error"))
		}
		return nil
	})
}

// adopt stops it, changes its setting, and has it fetch the rest of the backlog into its relay log.
func (r replica) adopt(ctx context.Context, source *sandbox.MariaDatabase, p parallelism) error {
	err := r.run(ctx, "STOP SLAVE", fmt.Sprintf("SET GLOBAL slave_parallel_mode = %s, GLOBAL slave_parallel_threads = %d, GLOBAL slave_parallel_max_queued = 4194304", p.mode, p.threads),
		"START SLAVE IO_THREAD")
	if err != nil {
		return err
	}
	return r.settle(ctx, source)
}

func (r replica) applied(ctx context.Context) (count int, err error) {
	err = r.Superuser.QueryRowContext(ctx, "SELECT SUBSTRING_INDEX(@@gtid_slave_pos, '-', -1)").Scan(&count)
	return count, err
}

// probeTime bounds the trial of one setting.
const probeTime = 2 * time.Second

// tune tries each setting on a part of a backlog of some transactions, and spells how fast each was.
func (r replica) tune(ctx context.Context, source *sandbox.MariaDatabase, transactions int) (best parallelism, tried string, err error) {
	var fastest float64
	var results []string
	first, err := r.applied(ctx)
	for i := 0; i < len(parallelisms) && err == nil; i++ {
		var rate float64
		rate, err = r.try(ctx, source, parallelisms[i], transactions/(len(parallelisms)+2), first+transactions)
		if results = append(results, fmt.Sprintf("%s %.0f", parallelisms[i], rate)); rate > fastest {
			best, fastest = parallelisms[i], rate
		}
	}
	return best, strings.Join(results, ", "), err
}

func (r replica) try(ctx context.Context, source *sandbox.MariaDatabase, p parallelism, share, last int) (rate float64, err error) {
	var from, now int
	if err = r.adopt(ctx, source, p); err == nil {
		from, err = r.applied(ctx)
	}
	if err == nil {
		err = r.run(ctx, "START SLAVE SQL_THREAD")
	}
	start := time.Now()
	if err == nil {
		err = poll(ctx, r.patience, func() (_ bool, err error) {
			now, err = r.applied(ctx)
			return now >= min(from+share, last) || time.Since(start) > probeTime, err
		})
	}
	return float64(now-from) / time.Since(start).Seconds(), err
}
