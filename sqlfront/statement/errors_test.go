package statement

import (
	"reflect"
	"testing"
	"time"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/replicator/control"
	"cdr.example/cdr/replicator/tuning"
)

func TestServerUpkeepStatements(t *testing.T) {
	day := time.Date(2030, 1, 2, 0, 0, 0, 0, time.UTC)
	config := func(name, value string) control.Command {
		return control.ConfigureServer{Name: "s", Override: tuning.Override{Name: name, Value: value}}
	}
	for text, want := range map[string]control.Command{
		"review errors":                    control.ReviewErrors{},
		"REVIEW ERRORS `g_usa` : 7, s:1":   control.ReviewErrors{Only: []control.ErrorRef{{Server: "g_usa", Seq: 7}, {Server: "s", Seq: 1}}},
		"PRUNE ERRORS ALL REVIEWED":        control.PruneErrors{Reviewed: true},
		"PRUNE ERRORS all:3":               control.PruneErrors{Only: []control.ErrorRef{{Server: "all", Seq: 3}}},
		"PRUNE ERRORS BEFORE '2030-01-02'": control.PruneErrors{Before: day},
		"PRUNE ERRORS AFTER '2030-01-02 0:01' BEFORE ' 2030-01-02  01:00:00.5'": control.PruneErrors{After: day.Add(time.Minute), Before: day.Add(time.Hour + time.Second/2)},
		"RESET STATISTICS":                             control.ResetStatistics{},
		"stop replication":                             control.StopReplication{},
		"ALTER SERVER s CONFIG queue-max=1.5GB":        config("queue-max", "1.5GB"),
		"ALTER SERVER s CONFIG cdr_nifcompress = -1":   config("compress", "-1"),
		"ALTER SERVER s CONFIG CDR_QUEUEMEM = 4096":    config("queue-mem", "4096KB"),
		"ALTER SERVER s CONFIG CDR_LOCK_WAIT = '2m'":   config("lock-wait", "2m"),
		"ALTER SERVER s CONFIG 'Log_Level' = default;": config("log-level", ""),
	} {
		if got, err := Parse(text); err != nil || !reflect.DeepEqual(got, Do{want}) {
			t.Errorf("%s: got %+v, %v", text, got, err)
		}
	}
	for code, texts := range map[catalog.Code][]string{
		catalog.CodeNoPruneTime: {"PRUNE ERRORS AFTER '2030-01-02' REVIEWED"},
		catalog.CodeBadTime:     {"PRUNE ERRORS BEFORE '2030-02-30'", "PRUNE ERRORS BEFORE ''", "PRUNE ERRORS BEFORE '2030-01-01' AFTER '2030-01-02'"},
		catalog.CodeSyntax: {"PRUNE ERRORS", "PRUNE ERRORS REVIEWED", "PRUNE ERRORS s:0", "REVIEW ERRORS s", "REVIEW ERRORS s:1,", "PRUNE ERRORS BEFORE", "STOP REPLICATION NOW",
			"ALTER SERVER s CONFIG", "ALTER SERVER s CONFIG compress", "ALTER SERVER s CONFIG compress =", "ALTER SERVER s CONFIG compress = ''",
			"ALTER SERVER s CONFIG sql = DEFAULT", "ALTER SERVER s CONFIG queue-mem = 4096", "ALTER SERVER s CONFIG queue- = 1"},
	} {
		for _, text := range texts {
			if _, err := Parse(text); catalog.CodeOf(err) != code {
				t.Errorf("%s: got %v, want code %d", text, err, code)
			}
		}
	}
}
