package e2e

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"cdr.example/cdr/cli/sandbox"
	"cdr.example/cdr/cli/sandbox/sandboxtest"
)

// logEntry is a row of syscdrris.
type logEntry struct {
	op, outcome, code, spool string
	incoming, local          image
}

// image is a row as the conflict log shows it, or nil for none.
type image map[string]any

// get gives a column as text, whether the JSON holds a string or a number.
func (i image) get(column string) string { return fmt.Sprint(i[column]) }

// conflicts reads what the site has logged about the rows that it received.
func (s site) conflicts() (entries []logEntry) {
	s.t.Helper()
	result, err := sandbox.Query(s.t.Context(), s.SQL,
		"SELECT op, outcome, COALESCE(log_code, 0), ats_id, repl_row, local_row FROM syscdrris WHERE target = ? ORDER BY id", s.Name)
	sandboxtest.Must(s.t, err)
	for _, row := range result.Rows {
		entries = append(entries, logEntry{row[0], row[1], row[2], row[3], s.parseImage(row[4]), s.parseImage(row[5])})
	}
	return entries
}

func (s site) parseImage(text string) (row image) {
	s.t.Helper()
	if text != "NULL" {
		sandboxtest.Must(s.t, json.Unmarshal([]byte(text), &row))
	}
	return row
}

// conflictsByKey groups the conflict log by the incoming row's id.
func (s site) conflictsByKey() map[string][]logEntry {
	s.t.Helper()
	byKey := map[string][]logEntry{}
	for _, entry := range s.conflicts() {
		key := entry.incoming.get("id")
		byKey[key] = append(byKey[key], entry)
	}
	return byKey
}

// spooled lists the ids of the unresolved transactions that the site holds.
func (s site) spooled() []string {
	s.t.Helper()
	return strings.Fields(s.query("SELECT id FROM syscdrats WHERE target = ? AND state = 'SPOOLED' ORDER BY id", s.Name))
}

// wantSpooled returns the ids of the site's unresolved transactions. It checks
// their number, and that just the SPOOLED entries of the conflict log point to them.
func (s site) wantSpooled(count int) []string {
	s.t.Helper()
	ids := s.spooled()
	if len(ids) != count {
		s.t.Fatalf("%s holds %d spooled transactions, want %d:\n%s", s.Name, len(ids), count, s.query("SELECT id, target, error, detail FROM syscdrats"))
	}
	for _, entry := range s.conflicts() {
		if slices.Contains(ids, entry.spool) != (entry.outcome == "SPOOLED") {
			s.t.Errorf("%s has spooled %v, which does not fit its log entry %+v", s.Name, ids, entry)
		}
	}
	return ids
}

func (m mesh) wantNoConflicts() {
	m.t.Helper()
	for _, s := range m.sites {
		s.want("SELECT source, target, op, outcome, repl_row, local_row FROM syscdrris", "")
	}
}

// conflictFunction declares the function decide, for the table item. Unless its
// body says otherwise, it accepts the row and logs nothing.
func conflictFunction(body string) string {
	return `CREATE OR REPLACE FUNCTION decide(local_server text, local_time timestamptz, local_deleted boolean,
			repl_server text, repl_time timestamptz, repl_op char, local_row item, repl_row item,
			OUT action char, OUT log_code int, OUT result item)
		LANGUAGE plpgsql SET search_path = public AS $$ BEGIN action := 'A'; log_code := 0; ` + body + `; END $$`
}

// rename is an update of one row of item.
func rename(id int, name string) string {
	return fmt.Sprintf("UPDATE item SET name = '%s' WHERE id = %d", name, id)
}

// add is an insert of one row into item.
func add(id int, name string) string {
	return fmt.Sprintf("INSERT INTO item VALUES (%d, '%s')", id, name)
}

// remove is a delete of one row from item.
func remove(id int) string { return fmt.Sprint("DELETE FROM item WHERE id = ", id) }

// nameOf returns the name in a row of item, or "" if there is no such row.
func (d database) nameOf(id int) string {
	d.t.Helper()
	return d.query("SELECT name FROM item WHERE id = $1", id)
}
