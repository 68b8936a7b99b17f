package e2e

import (
	"fmt"
	"testing"
)

const createNumbered = `
	CREATE TABLE by_serial (id serial PRIMARY KEY, name text);
	CREATE TABLE by_identity (id bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, name text);
	CREATE SEQUENCE unowned;
	CREATE TABLE by_default (id int PRIMARY KEY DEFAULT nextval('unowned'), name text)`

var numberedTables = []string{"by_serial", "by_identity", "by_default"}

// number lets the sequences give keys to some rows of each table.
func number(name string, rows int) string {
	return forTables(fmt.Sprintf("INSERT INTO {table} (name) SELECT '%s' FROM generate_series(1, %d)", name, rows), numberedTables...)
}

// numberAtOnce has every site insert 20 rows into each table, unknown to the others.
func (m mesh) numberAtOnce() {
	m.t.Helper()
	m.apart(func() {
		for _, s := range m.sites {
			s.db.exec(number(s.Name, 20))
		}
	})
}

// wantInterleaved checks the number of rows that the sites have inserted, that they
// lie above the old ones, and that each site kept to a remainder of its own.
func (m mesh) wantInterleaved(step, rows int) {
	m.t.Helper()
	m.wantEqual()
	m.wantNoConflicts()
	for _, table := range numberedTables {
		m.east.db.want(fmt.Sprintf(`SELECT count(*), min(id) > 250, count(DISTINCT id %% %d), count(DISTINCT (name, id %% %[1]d))
			FROM %s WHERE name <> 'old'`, step, table), fmt.Sprintf("%d|true|%d|%[2]d", rows, len(m.sites)))
	}
	for _, s := range m.sites {
		s.db.want("SELECT DISTINCT increment_by FROM pg_sequences WHERE schemaname = 'public'", fmt.Sprint(step))
	}
}

func TestW6SequencesAreInterleaved(t *testing.T) {
	t.Parallel()
	for step, options := range map[int]string{100: "", 7: "SEQUENCE STEP 7"} {
		t.Run(fmt.Sprint("step ", step), func(t *testing.T) {
			t.Parallel()
			m := newMesh(t, 3, createNumbered)
			founders := m.only(2)
			m.east.db.exec(number("old", 250))
			founders.shareAll(options)
			founders.numberAtOnce()
			founders.wantInterleaved(step, 40)

			m.run("ALTER GROUP g ADD PRIMARY 'shop@north'", "START GROUP g")
			highest := m.east.db.query("SELECT max(id) FROM by_serial")
			m.numberAtOnce()
			m.wantInterleaved(step, 100)
			m.north.db.want("SELECT min(id) > "+highest+" FROM by_serial WHERE name = 'north'", "true")
		})
	}
}

func TestGroupCreatesTheTablesOfOtherPrimaries(t *testing.T) {
	t.Parallel()
	m := newMesh(t, 3)
	m.east.db.exec(createNumbered, number("old", 250))
	m.shareAll("CREATE TABLES")
	m.wantEqual()
	m.numberAtOnce()
	m.wantInterleaved(100, 60)
}
