package e2e

import (
	"fmt"
	"strings"
	"testing"
)

const byFunction = "CONFLICT PROCEDURE 'decide'"

// obeyScript makes the function do what the table script says for the key.
const obeyScript = `
	SELECT s.action, s.code INTO STRICT action, log_code FROM script s WHERE s.id = repl_row.id;
	result := ROW(repl_row.id, 'made')::item`

// actionCase is a write from east, and what west's function makes of it.
type actionCase struct {
	op     operation
	exists bool // whether west has the row
	action string
	code   int
	// row is the name that west ends with: local, sent, made, or "" for no row.
	row string
	// outcome is that of the entry in syscdrris, if there should be one.
	outcome string
}

// misfit stands for the outcome of an action that the row's existence does not allow.
const misfit = "misfit"

var actionCases = []actionCase{
	{updates, true, "S", 0, "sent", ""},
	{updates, true, "S", 7, "sent", "APPLIED"},
	{deletes, true, "S", 0, "", ""},
	{updates, false, "S", 0, "", misfit},
	{inserts, true, "S", 0, "local", misfit},
	{updates, true, "A", 0, "sent", ""},
	{updates, false, "A", 0, "sent", ""},
	{inserts, true, "A", -3, "sent", "APPLIED"},
	{deletes, true, "A", 0, "", ""},
	{updates, false, "I", 0, "made", ""},
	{updates, true, "I", 0, "local", misfit},
	{inserts, true, "U", 0, "made", ""},
	{updates, true, "U", 8, "made", "APPLIED"},
	{deletes, true, "U", 0, "made", ""},
	{updates, false, "U", 0, "", misfit},
	{updates, true, "D", 0, "", ""},
	{inserts, true, "D", 0, "", ""},
	{updates, true, "O", 0, "local", "DISCARDED"},
	{deletes, true, "O", 9, "local", "DISCARDED"},
	{updates, true, "X", 10, "local", "SPOOLED"},
}

func TestFunctionActions(t *testing.T) {
	t.Parallel()
	m := newMesh(t, 2, createItem, "CREATE TABLE script (id int, action char, code int)", conflictFunction(obeyScript))
	for key, c := range actionCases {
		c.prepare(m, key)
	}
	m.run(m.definition("item", byFunction), "START REPLICATE item WITHOUT SYNC")
	for key, c := range actionCases {
		write := map[operation]string{inserts: add(key, "sent"), updates: rename(key, "sent"), deletes: remove(key)}[c.op]
		m.east.db.exec(add(100+key, "witness") + ";" + write)
	}
	m.east.wait()

	log, spools := m.west.conflictsByKey(), 0
	for key, c := range actionCases {
		c.check(m.west, key, log[fmt.Sprint(key)])
		if c.spools() {
			spools++
		}
	}
	m.west.wantSpooled(spools)
	m.mend()
}

func (c actionCase) prepare(m mesh, key int) {
	m.west.db.exec(fmt.Sprintf("INSERT INTO script VALUES (%d, '%s', %d)", key, c.action, c.code))
	if c.op != inserts {
		m.east.db.exec(add(key, "old"))
	}
	if c.exists {
		m.west.db.exec(add(key, "local"))
	}
}

func (c actionCase) spools() bool { return c.outcome == misfit || c.outcome == "SPOOLED" }

func (c actionCase) check(s site, key int, entries []logEntry) {
	if got := s.db.nameOf(key); got != c.row {
		s.t.Errorf("%+v: the row is %q", c, got)
	}
	if arrived := s.db.nameOf(100+key) != ""; arrived == c.spools() {
		s.t.Errorf("%+v: the rest of the transaction arrived: %v", c, arrived)
	}
	var got, want string
	for _, e := range entries {
		got += e.op + " " + e.outcome + " " + e.code
	}
	if c.outcome != "" {
		want = fmt.Sprintf("%s %s %d", c.op, c.outcome, c.code)
	}
	if c.outcome != misfit && got != want {
		s.t.Errorf("%+v: syscdrris holds %q, want %q", c, got, want)
	}
}

const (
	createCalls = `CREATE TABLE calls (id int, op text, known boolean, local_server text, deleted boolean, local_name text,
		repl_server text, repl_name text, later boolean, PRIMARY KEY (id, op))`
	recordCall = `INSERT INTO calls VALUES (repl_row.id, repl_op, local_time > '-infinity', local_server, local_deleted, local_row.name,
		repl_server, repl_row.name, repl_time > local_time AND repl_time BETWEEN now() - interval '5 min' AND now())`
)

func TestWhenAndHowTheFunctionIsCalled(t *testing.T) {
	t.Parallel()
	for options, want := range map[string]string{"": "1U 2U 3D 4K 5K 6U 7I", "OPTIMIZE": "1U 2U 3D 4K 5K 7I"} {
		t.Run(strings.TrimSpace("PROCEDURE "+options), func(t *testing.T) {
			t.Parallel()
			m := newMesh(t, 2, createItem, createCalls, conflictFunction("NULL"), insert("item", 1, 5))
			m.west.db.exec(conflictFunction(recordCall))
			m.share("calls")
			m.run(m.definition("item", byFunction, options), "START REPLICATE item WITHOUT SYNC")
			m.apart(func() {
				m.west.db.exec(rename(2, "west"), remove(5), add(7, "brief"), remove(7))
				m.east.db.exec(rename(1, "east"), rename(2, "east"), remove(3), "UPDATE item SET id = 40 WHERE id = 4")
				m.east.db.exec(add(6, "new"), rename(6, "again"), "UPDATE item SET id = 50 WHERE id = 5", add(7, "east"))
			})

			calls := m.west.db
			calls.want("SELECT string_agg(id || op, ' ' ORDER BY id) FROM calls", want)
			calls.want("SELECT known, local_name, repl_server, repl_name FROM calls WHERE id = 1", "false|row 1|east|east")
			calls.want("SELECT known, local_server, deleted, local_name, later FROM calls WHERE id = 2", "true|west|false|west|true")
			calls.want("SELECT local_server, deleted, local_name FROM calls WHERE id IN (5, 7)", "west|true|NULL\nwest|true|NULL")
			m.east.wait()
			m.east.db.want("SELECT count(*) FROM calls", "0") // what the function writes stays local
			m.mend()
		})
	}
}

func TestFailingFunctionLosesNothing(t *testing.T) {
	t.Parallel()
	m := newMesh(t, 2, createItem, conflictFunction("RAISE 'undecided'"))
	m.east.db.exec(insert("item", 1, 1))
	m.share("item", byFunction)
	m.east.db.exec(add(2, "beside")+";"+rename(1, "changed"), add(3, "after"))
	m.east.wait()

	id := m.west.wantSpooled(1)[0]
	wantParts(t, m.west.query("SELECT error, detail FROM syscdrats"), "undecided")
	m.west.db.want(listItems, "1|row 1\n3|after")

	m.everywhere(conflictFunction("NULL"))
	m.east.exec("RETRY TRANSACTION " + id)
	m.west.want(spoolStates, "RETRIED")
	m.wantCaughtUp()
	m.west.db.want(listItems, "1|changed\n2|beside\n3|after")
}
