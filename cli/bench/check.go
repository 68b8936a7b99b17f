package bench

import (
	"context"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"cdr.example/cdr/cli/sandbox"
)

// narrowRows is the smaller of the two tables that are checked.
var narrowRows = load{
	tables: "CREATE TABLE readings (id bigint PRIMARY KEY, sensor int NOT NULL, label text NOT NULL)",
	seed:   "INSERT INTO readings SELECT i, hashint4(i) & 1048575, to_hex(hashint4(-i)) FROM generate_series(1, :rows) i",
	rows:   1_000_000,
}

const (
	checkGrowth = 10
	spoiledRows = 100
	// checksum is what one would run on both sides by hand. It needs still tables, and does not say which rows differ.
	checksum = "SELECT count(*), sum(hashtextextended(r::text, 0)) FROM readings r"
)

// measureCheck checks equal tables and then repairs some rows, at two sizes, each with new servers.
func measureCheck(ctx context.Context, t *trial) ([]figure, error) {
	small, smallPeak, err := t.checkAndRepair(ctx)
	if err != nil {
		return nil, err
	}
	t.load.rows *= checkGrowth
	if err := t.startAfresh(ctx); err != nil {
		return nil, err
	}
	large, largePeak, err := t.checkAndRepair(ctx)
	figures := append(small, large...)
	if smallPeak > 0 {
		figures = append(figures, figure{
			name: t.name() + ", peak memory", unit: megabytes, goal: ratioAtMost(1.5), reference: "a tenth of the rows",
			values: [2]float64{referenceSide: smallPeak, cdrSide: largePeak},
		})
	}
	return figures, err
}

// checkAndRepair returns the higher of the servers' peak memories too, or zero on a system that cannot tell.
func (t *trial) checkAndRepair(ctx context.Context) (figures []figure, peak float64, err error) {
	target, err := t.startDatabase(ctx, sandbox.Setting("autovacuum", "off"))
	if err != nil {
		return nil, 0, err
	}
	s, crossed, err := t.startMetered(ctx, target)
	if err == nil {
		err = s.a.Exec(ctx, s.definition())
	}
	if err == nil {
		err = s.follow(ctx)
	}
	if err != nil {
		return nil, 0, err
	}
	c := checking{servers: s, crossed: crossed, rows: t.scale.of(t.load.rows)}
	for _, step := range []func(context.Context) error{c.check, c.repair} {
		if err := step(ctx); err != nil {
			return nil, 0, fmt.Errorf("%w\n%s", err, s.diagnose(ctx))
		}
	}
	if c.figures[0].memory, err = s.memory(); err != nil {
		return nil, 0, err
	}
	return c.figures, float64(slices.Max(append([]int64{0}, c.figures[0].memory...))) / megabyte, compareLoad(ctx, t.source, target)
}

// checking gathers the figures of one size.
type checking struct {
	*servers
	crossed func() int64
	rows    int
	figures []figure
}

func (c *checking) add(what string, u unit, g goal, value float64) *figure {
	c.figures = append(c.figures, figure{name: fmt.Sprintf("check %d rows, %s", c.rows, what), unit: u, goal: g, values: [2]float64{cdrSide: value}})
	return &c.figures[len(c.figures)-1]
}

// compare runs a statement that must find so many different rows, and returns its seconds and the kilobytes on the link.
func (c *checking) compare(ctx context.Context, statement string, different int) (took, traffic float64, err error) {
	start, before := time.Now(), c.crossed()
	result, err := c.a.Query(ctx, statement)
	took, traffic = time.Since(start).Seconds(), float64(c.crossed()-before)/1024
	want := []string{"bench_readings", "b", fmt.Sprint(c.rows), "0", "0", fmt.Sprint(different)}
	if err == nil && (len(result.Rows) != 1 || !slices.Equal(result.Rows[0], want)) {
		err = fmt.Errorf("%s: got %v, want %v", statement, result.Rows, want)
	}
	return took, traffic, err
}

func (c *checking) check(ctx context.Context) error {
	// The first run warms the caches for both.
	_, err := c.sumBoth(ctx)
	if err != nil {
		return err
	}
	plain, err := c.sumBoth(ctx)
	if err != nil {
		return err
	}
	took, traffic, err := c.compare(ctx, "CHECK REPLICATE bench_readings", 0)
	f := c.add("equal", rowsPerSecond, atLeast(1e6), float64(c.rows)/took)
	f.reference, f.values[referenceSide] = "a checksum query on both", float64(c.rows)/plain.Seconds()
	c.add("equal, on the link", kilobytes, goal{}, traffic)
	return err
}

// sumBoth times the checksum query, on both sides at once.
func (c *checking) sumBoth(ctx context.Context) (time.Duration, error) {
	start := time.Now()
	group, ctx := errgroup.WithContext(ctx)
	for _, db := range []*sandbox.Database{c.source, c.target} {
		group.Go(func() error { return execute(ctx, db.App, checksum) })
	}
	err := group.Wait()
	return time.Since(start), err
}

func (c *checking) repair(ctx context.Context) error {
	spoiled := min(spoiledRows, c.rows)
	var damage int64
	err := c.target.App.QueryRowContext(ctx, `
		WITH spoil AS (UPDATE readings SET label = 'spoiled' WHERE id IN (SELECT n * $1::bigint FROM generate_series(1, $2::int) n) RETURNING xmin)
		SELECT xmin::text::bigint FROM spoil LIMIT 1`, c.rows/spoiled, spoiled).Scan(&damage)
	if err != nil {
		return err
	}
	took, traffic, err := c.compare(ctx, "CHECK REPLICATE bench_readings REPAIR", spoiled)
	if err != nil {
		return err
	}
	var rewritten float64
	err = c.target.App.QueryRowContext(ctx, "SELECT count(*) FROM readings WHERE xmin::text::bigint > $1", damage).Scan(&rewritten)
	what := fmt.Sprint("repair of ", spoiled)
	c.add(what, seconds, goal{}, took)
	c.add(what+", on the link", kilobytes, goal{}, traffic)
	c.add(what+", rewritten", tableRows, under(float64(spoiled+1)), rewritten)
	return err
}
