package bench

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"time"

	"github.com/jackc/pgx/v5"

	"cdr.example/cdr/cli/sandbox"
)

// A mark is the time of its own insert, in microseconds. All sites share a clock.
const (
	marksTable = "CREATE TABLE marks (written bigint PRIMARY KEY)"
	insertMark = "INSERT INTO marks VALUES (extract(epoch FROM clock_timestamp()) * 1000000)"
)

const announceMarks = `
	CREATE FUNCTION announce() RETURNS trigger LANGUAGE plpgsql AS $$
	BEGIN PERFORM pg_notify('marks', NEW.written::text); RETURN NULL; END $$;
	CREATE TRIGGER announce AFTER INSERT ON marks FOR EACH ROW EXECUTE FUNCTION announce();
	ALTER TABLE marks ENABLE ALWAYS TRIGGER announce`

// arrival is a mark's journey.
type arrival struct{ written, seen time.Time }

// watcher hears of marks as they become visible on a target.
type watcher struct {
	conn     *pgx.Conn
	patience time.Duration
}

func watchMarks(ctx context.Context, target *sandbox.Database, patience time.Duration) (*watcher, error) {
	if err := execute(ctx, target.App, announceMarks); err != nil {
		return nil, err
	}
	conn, err := pgx.Connect(ctx, target.App.URL())
	if err != nil {
		return nil, fmt.Errorf("watch marks: %w", err)
	}
	w := &watcher{conn: conn, patience: patience}
	if _, err := conn.Exec(ctx, "LISTEN marks"); err != nil {
		return nil, errors.Join(fmt.Errorf("watch marks: %w", err), w.Close())
	}
	return w, nil
}

// during runs act, and returns the next count arrivals. It listens all the
// while, because an arrival is timed when it is read.
func (w *watcher) during(ctx context.Context, count int, act func() error) ([]arrival, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var arrivals []arrival
	heard := make(chan error)
	go func() {
		var err error
		arrivals, err = w.listen(ctx, count)
		heard <- err
	}()
	if err := act(); err != nil {
		cancel()
		<-heard
		return nil, err
	}
	if err := <-heard; err != nil {
		return nil, fmt.Errorf("wait for mark %d of %d: %w", len(arrivals)+1, count, err)
	}
	return arrivals, nil
}

func (w *watcher) listen(ctx context.Context, count int) ([]arrival, error) {
	ctx, cancel := context.WithTimeout(ctx, w.patience)
	defer cancel()
	arrivals := make([]arrival, 0, count)
	for range count {
		notification, err := w.conn.WaitForNotification(ctx)
		seen := time.Now()
		if err != nil {
			return arrivals, err
		}
		written, err := strconv.ParseInt(notification.Payload, 10, 64)
		if err != nil {
			return arrivals, err
		}
		arrivals = append(arrivals, arrival{written: time.UnixMicro(written), seen: seen})
	}
	return arrivals, nil
}

func (w *watcher) Close() error { return w.conn.Close(context.Background()) }
