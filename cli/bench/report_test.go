package bench

import (
	"io"
	"strings"
	"testing"

	"github.com/urfave/cli/v2"

	"cdr.example/cdr/cli/sandbox/sandboxtest"
)

func TestChoose(t *testing.T) {
	cases := []struct{ only, want string }{
		{"tpcb", "catch-up tpcb, end-to-end tpcb, mariadb tpcb, anywhere tpcb"},
		{"anywhere conflicts updates", "anywhere updates, conflicts"},
		{"idle delay", "delay, idle"},
		{"end-to-end updates inserts first-copy", "end-to-end inserts, end-to-end updates, first-copy"},
	}
	for _, c := range cases {
		chosen, err := choose(strings.Fields(c.only))
		sandboxtest.Must(t, err)
		if got := joinNames(chosen, experiment.name); got != c.want {
			t.Errorf("--only %s: got %q, want %q", c.only, got, c.want)
		}
	}
	want := 0
	for _, m := range measures {
		want += len(m.loads)
	}
	if all, err := choose(nil); err != nil || len(all) != want {
		t.Errorf("without --only: got %d experiments and error %v, want %d", len(all), err, want)
	}
}

func TestBadFlagsNameTheFix(t *testing.T) {
	cases := []struct{ flag, want string }{
		{"--only=tpcc", "bulk-update"},
		{"--only=anywhere,bulk-insert", "leave out the load"},
		{"--scale=0", "above 0"},
		{"--scale=NaN", "above 0"},
		{"--runs=0", "at least 1"},
		{"tpcb", "--only"},
	}
	for _, c := range cases {
		app := &cli.App{Commands: []*cli.Command{Command()}, Writer: io.Discard, ErrWriter: io.Discard}
		if err := app.Run([]string{"cdr", "bench", c.flag}); err == nil || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s: got error %v, want one with %q", c.flag, err, c.want)
		}
	}
}

func TestReportShowsMediansAndVerdicts(t *testing.T) {
	run := func(other, cdr float64, peak int64) []figure {
		both, alone := [2]float64{other, cdr}, [2]float64{0, cdr}
		return []figure{
			{name: "rate", unit: rowsPerSecond, goal: ratioAtLeast(3), reference: "x", values: both, memory: []int64{peak * megabyte, megabyte}},
			{name: "delay", unit: milliseconds, goal: ratioAtMost(4), reference: "x", values: both},
			{name: "memory", unit: megabytes, goal: under(512), values: alone},
			{name: "small rise", unit: milliseconds, goal: riseUnder(151), reference: "x", values: both},
			{name: "large rise", unit: milliseconds, goal: riseUnder(150), reference: "x", values: both},
			{name: "lone", unit: rowsPerSecond, goal: ratioAtLeast(2), reference: "x", note: "x is missing.", values: alone},
		}
	}
	r := report{figures: medians([][]figure{run(100, 900, 5), run(200, 250, 9), run(90, 10, 7)})}
	var out strings.Builder
	sandboxtest.Must(t, r.print(&out))
	got := strings.Join(strings.Fields(out.String()), " ")
	for _, want := range []string{
		"| rate | 250 rows/s | x: 100 rows/s | 2.50x | at least 3x | NO | 9 / 1 |",
		"| delay | 250.00 ms | x: 100.00 ms | 2.50x | at most 4x | yes | |",
		"| memory | 250 MB | | | under 512 MB | yes | |",
		"| rise under 151 ms | yes |",
		"| rise under 150 ms | NO |",
		"| lone | 250 rows/s | | | at least 2x | not measured | |",
		"x is missing.",
	} {
		if !strings.Contains(got, want) {
			t.Errorf("the report lacks %q:\n%s", want, &out)
		}
	}
	if strings.Contains(got, "found equal") {
		t.Error("the report claims a comparison that was not made")
	}
}
