package e2e

import (
	"context"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"cdr.example/cdr/cli/sandbox/sandboxtest"
)

func TestConflictLogShowsBothImagesToThoseWhoMay(t *testing.T) {
	t.Parallel()
	const loser, winner = "card 4111", "card 5500"
	m := newMesh(t, 2, createContested)
	m.share("item")
	m.apart(func() {
		m.east.db.exec(add(1, loser))
		m.west.db.exec(add(1, winner))
	})

	for _, s := range m.sites {
		s.await(`SELECT source, target, op, outcome, local_server, repl_time > local_time, ats_id FROM syscdrris ORDER BY source`,
			"east|west|I|DISCARDED|west|0|NULL\nwest|east|I|APPLIED|east|1|NULL")
		s.want("SELECT DISTINCT replname, dbsname, target_dbsname, owner, tabname, reason <> '' FROM syscdrris", "item|shop|shop|public|item|1")
		s.wantImagesGuarded(loser, winner)
		if files := s.spoolFiles("ris"); len(files) > 0 {
			t.Errorf("%s wrote %v, though the option RIS is off", s.Name, files)
		}
	}
	e := m.west.conflicts()[0]
	id := e.local["id"]
	if e.local.get("id") != "1" || !maps.Equal(e.incoming, image{"id": id, "name": loser, "body": nil}) ||
		!maps.Equal(e.local, image{"id": id, "name": winner, "body": nil}) {
		t.Errorf("west logged the incoming row %v and the local row %v", e.incoming, e.local)
	}

	crash(m.west)
	m.awaitLinks()
	m.west.await("SELECT COUNT(*) FROM syscdrris", "2")
	m.wantEqual()
}

// wantImagesGuarded checks that a read-only account sees the values only once it is granted rows.
func (s site) wantImagesGuarded(values ...string) {
	s.t.Helper()
	s.exec("CREATE USER bi IDENTIFIED BY 'reader'", "GRANT SELECT ON sysmaster.* TO bi")
	reader := s.login("bi", "reader")
	reader.want("SELECT DISTINCT repl_row, local_row FROM syscdrris", "NULL|NULL")
	seen := reader.everything()
	for _, value := range values {
		if strings.Contains(seen, value) {
			s.t.Errorf("a read-only account sees row data at %s:\n%s", s.Name, seen)
		}
	}
	s.exec("GRANT SELECT ON cdr_rows.* TO bi")
	wantParts(s.t, reader.query("SELECT repl_row, local_row FROM syscdrris"), values...)
}

func TestSpoolFiles(t *testing.T) {
	t.Parallel()
	m := newMesh(t, 2, createContested)
	m.east.db.exec(insert("item", 1, 1))
	m.share("item", "SCOPE TRANSACTION ATS RIS")
	m.apart(func() {
		m.east.db.exec(rename(1, "loser") + "; INSERT INTO item VALUES (2, E'two\\nlines', " + noise(100_000) + ")")
		m.west.db.exec(rename(1, "winner"))
	})

	atsName, ats := m.west.awaitSpoolFile("ats")
	risName, ris := m.west.awaitSpoolFile("ris")
	wantLabels(t, ats, `^(TXH )+((RRH )+RRS RRD ){2}(TXH )*$`)
	wantLabels(t, ris, `^(TXH )+(RRH )+LRH LRS LRD RRS RRD `)
	wantParts(t, ats, "east", "west", "item", "1|loser", "100000", risName)
	wantParts(t, ris, "1|loser", "1|winner", atsName)
	if len(ats) > 10_000 {
		t.Errorf("the ATS file has %d bytes, so it holds the large value and not its size", len(ats))
	}
	m.west.exec("REPAIR TRANSACTION " + m.west.wantSpooled(1)[0])
	m.west.await(spoolStates, "REPAIRED")
	m.wantCaughtUp()
}

func (s site) spoolFiles(kind string) []string {
	s.t.Helper()
	paths, err := filepath.Glob(filepath.Join(s.DataDir(), kind, kind+".*"))
	sandboxtest.Must(s.t, err)
	return paths
}

// awaitSpoolFile reads the only file of a kind, which is about a transaction from
// east, and checks its name and mode.
func (s site) awaitSpoolFile(kind string) (name, text string) {
	s.t.Helper()
	sandboxtest.Eventually(s.t, func(context.Context) error {
		if paths := s.spoolFiles(kind); len(paths) != 1 {
			return fmt.Errorf("%s has the %s files %q, want one", s.Name, kind, paths)
		}
		return nil
	})
	path := s.spoolFiles(kind)[0]
	info, err := os.Stat(path)
	sandboxtest.Must(s.t, err)
	pattern := regexp.MustCompile(`^` + kind + `\.` + s.Name + `\.east\.D_\d+\.\d{6}_\d\d:\d\d:\d\d\.\d+$`)
	if !pattern.MatchString(info.Name()) || info.Mode() != 0o600 {
		s.t.Errorf("file %s has mode %v, want 0600 and a name like %s", info.Name(), info.Mode(), pattern)
	}
	content, err := os.ReadFile(path)
	sandboxtest.Must(s.t, err)
	return info.Name(), string(content)
}

// wantLabels matches the first word of each line, with a space after each, against a pattern.
func wantLabels(t *testing.T, text, pattern string) {
	t.Helper()
	var labels string
	for line := range strings.Lines(text) {
		label, _, _ := strings.Cut(line, " ")
		labels += label + " "
	}
	if !regexp.MustCompile(pattern).MatchString(labels) {
		t.Errorf("the labels %q do not match %s:\n%.2000s", labels, pattern, text)
	}
}
