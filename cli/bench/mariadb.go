package bench

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"cdr.example/cdr/cli/sandbox"
)

// mariaOptions give every server full durability, and room for the load in its cache and its redo log.
var mariaOptions = []string{"--innodb-flush-log-at-trx-commit=1", "--sync-binlog=1", "--innodb-buffer-pool-size=512M", "--innodb-log-file-size=512M"}

// mariaContender is one side's target, with the backlog waiting for it.
type mariaContender struct {
	target *sandbox.MariaDatabase
	// release starts the clock, and end stops the side's processes but for the target.
	release func() error
	end     func() error
}

// measureMariaDB is catch-up against MariaDB's own replica. A third target finds that one's best setting first.
func measureMariaDB(ctx context.Context, t *trial) ([]figure, error) {
	var sites [4]*sandbox.MariaDatabase
	for i := range sites {
		var err error
		if sites[i], err = t.startMariaDB(ctx, i == 0); err != nil {
			return nil, err
		}
	}
	source, probe, own := sites[0], replica{sites[1], t.scale.patience()}, replica{sites[2], t.scale.patience()}
	s, err := t.holdMariaServers(ctx, source, sites[3])
	if err == nil {
		err = errors.Join(probe.attach(ctx, source), own.attach(ctx, source))
	}
	if err == nil {
		err = t.workMariaDB(ctx, source)
	}
	if err == nil {
		err = s.awaitBinlog(ctx, source)
	}
	if err != nil {
		return nil, err
	}
	best, tried, err := probe.tune(ctx, source, t.scale.of(t.load.count))
	if err = errors.Join(err, probe.Server.Close(), own.adopt(ctx, source, best)); err != nil {
		return nil, err
	}
	f := figure{name: t.name(), unit: rowsPerSecond, goal: t.load.catchUpGoal, reference: "its replica", note: fmt.Sprintf("%s: the replica ran with %s. Transactions a second on trial: %s.", t.name(), best, tried)}
	contenders := [...]mariaContender{
		referenceSide: {own.MariaDatabase, func() error { return own.run(ctx, "START SLAVE SQL_THREAD") }, func() error { return nil }},
		cdrSide: {sites[3], func() error { return s.a.Exec(ctx, "RESUME SERVER b") }, func() (err error) {
			f.memory, err = s.memory()
			return errors.Join(err, s.Close())
		}},
	}
	for _, side := range t.order() {
		took, err := contenders[side].drain(ctx, source, t.scale.patience())
		if err != nil {
			return nil, fmt.Errorf("%w\n%s", err, s.diagnose(ctx))
		}
		f.values[side] = t.rate(took)
	}
	return []figure{f}, nil
}

// startMariaDB starts a server with the load's tables and seed in it. Only the source has a binary log, without which a replica is fastest.
func (t *trial) startMariaDB(ctx context.Context, source bool) (*sandbox.MariaDatabase, error) {
	options := mariaOptions
	if !source {
		options = append([]string{"--skip-log-bin", "--replicate-do-db=bench"}, options...)
	}
	server, err := sandbox.StartMariaDB(ctx, options...)
	if err != nil {
		return nil, err
	}
	if t.started = append(t.started, server); server.MySQL {
		return nil, errors.New("this measure needs MariaDB: unset CDR_MYSQLD")
	}
	db, err := server.CreateDatabase(ctx, "bench")
	if err == nil {
		err = db.App.QueryRowContext(ctx, "SELECT SUBSTRING_INDEX(VERSION(), '-', 1)").Scan(&t.mariaDB)
	}
	if err != nil {
		return nil, err
	}
	return db, execute(ctx, db.App, marksTable, t.load.tables, t.load.expand(t.load.seed, t.scale))
}

func (t *trial) holdMariaServers(ctx context.Context, source, target *sandbox.MariaDatabase) (*servers, error) {
	config := func(name string, db *sandbox.MariaDatabase) sandbox.ServerConfig {
		local := db.Local()
		if t.unixSocket {
			local.URL = db.CDR.SocketURL()
		}
		return sandbox.ServerConfig{Binary: t.binary, Name: name, Databases: []sandbox.LocalDatabase{local}, Flags: t.serveFlags}
	}
	domain, err := sandbox.StartDomain(ctx, config("a", source), config("b", target))
	if err != nil {
		return nil, err
	}
	t.started = append(t.started, domain)
	s := &servers{domain: domain, a: domain[0], b: domain[1], place: inQueue, patience: t.scale.patience()}
	if err := s.a.Exec(ctx, "CREATE GROUP bench FOR TABLES 'bench.*' ON PRIMARY 'bench@a', TARGET 'bench@b'"); err != nil {
		return nil, err
	}
	return s, s.hold(ctx)
}

// workMariaDB is work: only the mark waits for the disk.
func (t *trial) workMariaDB(ctx context.Context, source *sandbox.MariaDatabase) error {
	const durability = "SET GLOBAL innodb_flush_log_at_trx_commit = %d, GLOBAL sync_binlog = %[1]d"
	return execute(ctx, source.Superuser, fmt.Sprintf(durability, 0), t.load.expand(t.load.work, t.scale), fmt.Sprintf(durability, 1), "INSERT INTO marks VALUES (1)")
}

// logEnd returns a server's last file and its size.
func logEnd(ctx context.Context, db *sandbox.MariaDatabase) (file string, size int64, err error) {
	err = db.Superuser.QueryRowContext(ctx, "SHOW MASTER STATUS").Scan(&file, &size, new(string), new(string))
	return file, size, err
}

// awaitBinlog returns when the source's server has queued all that its database has committed.
func (s *servers) awaitBinlog(ctx context.Context, source *sandbox.MariaDatabase) error {
	file, size, err := logEnd(ctx, source)
	if err != nil {
		return err
	}
	return sandbox.Until(ctx, s.patience, func(ctx context.Context) error {
		var captured, number string
		var offset int64
		err := s.a.SQL.QueryRowContext(ctx, "SELECT REPLACE(captured_position, ':', ' ') FROM syscdrlag").Scan(&captured)
		if _, _ = fmt.Sscan(captured, &number, &offset); err == nil && !reached("binlog."+number, offset, file, size) {
			err = fmt.Errorf("the queue is complete up to %s, not %s %d", captured, file, size)
		}
		return err
	})
}

func reached(file string, offset int64, endFile string, end int64) bool {
	return file > endFile || file == endFile && offset >= end
}

// drain times the backlog until its mark can be read, and then proves the copy.
func (c mariaContender) drain(ctx context.Context, source *sandbox.MariaDatabase, patience time.Duration) (took time.Duration, err error) {
	arrived := func() (arrived bool, err error) {
		err = c.target.App.QueryRowContext(ctx, "SELECT EXISTS (SELECT 1 FROM marks)").Scan(&arrived)
		return arrived, err
	}
	if early, err := arrived(); early || err != nil {
		return 0, errors.Join(errors.New("the backlog arrived before it was released"), err)
	}
	tables, err := sandbox.Query(ctx, source.App, "SHOW TABLES")
	list := strings.ReplaceAll(tables.String(), "\n", ", ")
	if err == nil {
		// It stands for a checkpoint.
		err = execute(ctx, c.target.Superuser, "FLUSH TABLES "+list+" FOR EXPORT; UNLOCK TABLES")
	}
	start := time.Now()
	if err == nil {
		err = c.release()
	}
	if err == nil {
		err = poll(ctx, patience, arrived)
	}
	if took = time.Since(start); err != nil {
		return 0, err
	}
	ours, err := sandbox.Query(ctx, source.App, "CHECKSUM TABLE "+list)
	theirs, failure := sandbox.Query(ctx, c.target.App, "CHECKSUM TABLE "+list)
	if err = errors.Join(err, failure); err == nil && ours.String() != theirs.String() {
		err = fmt.Errorf("the tables differ: the source has\n%s\nand the target\n%s", ours, theirs)
	}
	return took, errors.Join(err, c.end(), c.target.Server.Close())
}

// poll keeps a steady pace: sandbox.Until's growing pauses would add to a time.
func poll(ctx context.Context, patience time.Duration, done func() (bool, error)) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	for {
		if finished, err := done(); finished || err != nil {
			return err
		}
		if err := sleep(ctx, 10*time.Millisecond); err != nil {
			return err
		}
	}
}
