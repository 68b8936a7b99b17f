package e2e

import (
	"fmt"
	"math/rand/v2"
	"os"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// migrator makes up migrations and writes. Every column's value can be cast from the text of a small number.
type migrator struct {
	*rand.Rand
	tables []*migrated
	labels []string
	// serial makes names and keys unique.
	serial int
}

// migrated is a table with the key id, or with no key. A partitioned one has a partition for each of its thousands.
type migrated struct {
	name      string
	columns   []string
	thousands []int
	moody     bool
}

func (m *migrator) next() int { m.serial++; return m.serial }

func oneOf[T any](m *migrator, all ...T) T { return all[m.IntN(len(all))] }

func (m *migrator) create(kind string) string {
	t := &migrated{name: fmt.Sprint("t", m.next()), columns: []string{"a", "b"}, moody: m.IntN(2) == 0}
	m.tables = append(m.tables, t)
	key, rest := " PRIMARY KEY", ""
	switch kind {
	case "keyless":
		key = ""
	case "partitioned":
		rest = " PARTITION BY RANGE (id); " + m.addPartition(t)
	}
	return fmt.Sprintf("CREATE TABLE %s (id int%s, a int NOT NULL, b text%s)%s; %s", t.name, key, map[bool]string{true: ", feeling mood"}[t.moody], rest, m.insert(t))
}

func (m *migrator) addPartition(t *migrated) string {
	n := m.next()
	t.thousands = append(t.thousands, n)
	name, bound := fmt.Sprint("part_", n), fmt.Sprintf("FOR VALUES FROM (%d) TO (%d)", n*1000, n*1000+1000)
	if len(t.thousands) == 1 || m.IntN(2) == 0 {
		return fmt.Sprintf("CREATE TABLE %s PARTITION OF %s %s", name, t.name, bound)
	}
	return fmt.Sprintf("CREATE TABLE %s (LIKE %s); INSERT INTO %[1]s (id, %[3]s) VALUES (%d%s); ALTER TABLE %[2]s ATTACH PARTITION %[1]s %[6]s",
		name, t.name, strings.Join(t.columns, ", "), n*1000, strings.Repeat(", '7'", len(t.columns)), bound)
}

func (m *migrator) insert(t *migrated) string {
	id := m.next()
	if len(t.thousands) > 0 {
		id = oneOf(m, t.thousands...)*1000 + id%999 + 1
	}
	return fmt.Sprintf("INSERT INTO %s (id, %s) VALUES (%d%s) ON CONFLICT DO NOTHING", t.name, strings.Join(t.columns, ", "), id, strings.Repeat(fmt.Sprintf(", '%d'", m.IntN(99)), len(t.columns)))
}

func (m *migrator) write(t *migrated) string {
	switch some := fmt.Sprintf(" WHERE id %% 4 = %d", m.IntN(4)); m.IntN(8) {
	case 0:
		return fmt.Sprintf("DELETE FROM %s WHERE id %% 11 = %d", t.name, m.IntN(11))
	case 1, 2:
		return fmt.Sprintf("UPDATE %s SET %s = '%d'%s", t.name, oneOf(m, t.columns...), m.IntN(99), some)
	case 3:
		if t.moody {
			return fmt.Sprintf("UPDATE %s SET feeling = '%s'%s", t.name, oneOf(m, m.labels...), some)
		}
	}
	return m.insert(t)
}

// freeName gives names back soon, so that they pass from one column to another.
func (m *migrator) freeName(t *migrated) string {
	for {
		if name := string(rune('a' + m.IntN(len(t.columns)+2))); !slices.Contains(t.columns, name) {
			return name
		}
	}
}

func (m *migrator) migrate(t *migrated) string {
	at, alter := m.IntN(len(t.columns)), "ALTER TABLE "+t.name+" "
	column, kind := t.columns[at], oneOf(m, "int", "bigint", "text", "varchar(20)", "varchar(40)", "numeric")
	switch m.IntN(13) {
	case 10:
		if len(t.thousands) == 0 {
			m.serial += 2
			return fmt.Sprintf("%sALTER id TYPE %s USING id + %d", alter, oneOf(m, "int", "bigint"), m.IntN(2))
		}
	case 0, 1, 2:
		t.columns = append(t.columns, m.freeName(t))
		return alter + "ADD " + t.columns[len(t.columns)-1] + " " + kind + oneOf(m, "", "", " DEFAULT 5", " NOT NULL DEFAULT 6", " DEFAULT (random() * 99)::int")
	case 3:
		if len(t.columns) > 1 {
			t.columns = slices.Delete(t.columns, at, at+1)
			return alter + "DROP " + column
		}
	case 4, 5:
		t.columns[at] = m.freeName(t)
		return alter + "RENAME " + column + " TO " + t.columns[at]
	case 6:
		if other := oneOf(m, t.columns...); other != column {
			return fmt.Sprintf("%sRENAME %s TO swap; %[1]sRENAME %[3]s TO %[2]s; %[1]sRENAME swap TO %[3]s", alter, column, other)
		}
	case 7:
		return fmt.Sprintf("%sALTER %s DROP DEFAULT, ALTER %[2]s TYPE %s USING (%[2]s::int + %[4]d)::%[3]s", alter, column, kind, m.IntN(2))
	case 8:
		return fmt.Sprintf("%sALTER %s DROP NOT NULL; UPDATE %s SET %[2]s = NULL WHERE id %% 3 = 0", alter, column, t.name) +
			oneOf(m, "", fmt.Sprintf("; UPDATE %s SET %s = '1' WHERE %[2]s IS NULL; %sALTER %[2]s SET NOT NULL", t.name, column, alter))
	case 9:
		return fmt.Sprintf("%sDROP %s; %[1]sADD %[2]s %s%s", alter, column, kind, oneOf(m, "", " DEFAULT 4"))
	default:
		if len(t.thousands) > 2 {
			n := t.thousands[0]
			t.thousands = t.thousands[1:]
			return oneOf(m, "DROP TABLE ", alter+"DETACH PARTITION ") + fmt.Sprint("part_", n)
		} else if len(t.thousands) > 0 {
			return m.addPartition(t)
		}
	}
	return alter + "ALTER " + column + " SET DEFAULT '3'"
}

// transaction mixes writes and migrations, of several tables.
func (m *migrator) transaction() string {
	switch at, label := m.IntN(len(m.labels)), fmt.Sprint("label", m.next()); m.IntN(40) {
	case 0:
		return m.create(oneOf(m, "keyed", "keyless", "partitioned"))
	case 1, 2:
		m.labels = append(m.labels, label)
		return "ALTER TYPE mood ADD VALUE '" + label + "'"
	case 3:
		m.labels[at], label = label, m.labels[at]
		return "ALTER TYPE mood RENAME VALUE '" + label + "' TO '" + m.labels[at] + "'"
	case 4:
		return "VACUUM FULL " + oneOf(m, m.tables...).name
	}
	var statements []string
	for range 1 + m.IntN(5) {
		if t := oneOf(m, m.tables...); m.IntN(4) == 0 {
			statements = append(statements, m.migrate(t))
		} else {
			statements = append(statements, m.write(t))
		}
	}
	return strings.Join(statements, "; ")
}

// TestRandomMigrations takes another seed from $CDR_SEED.
func TestRandomMigrations(t *testing.T) {
	t.Parallel()
	seed, _ := strconv.ParseUint(os.Getenv("CDR_SEED"), 10, 64) // anything else is seed 0
	p, m := newPair(t), &migrator{Rand: rand.New(rand.NewPCG(seed, 5)), labels: []string{"calm"}}
	p.source.exec("CREATE TYPE mood AS ENUM ('calm')", m.create("keyed"), m.create("keyed"), m.create("keyless"), m.create("partitioned"))
	p.replicate("EXCEPT 'public.part_*' CREATE TABLES")
	var history []string
	defer func() {
		if t.Failed() {
			t.Logf("seed %d ran:\n%s", seed, strings.Join(history, "\n"))
		}
	}()
	for round := range 12 {
		// The backlog is in the queue, in a hold or in the database's log, or there is none.
		obstacle := []struct {
			name       string
			begin, end func()
		}{
			{"none", func() {}, func() {}},
			{"suspended server", p.suspend, p.resume},
			{"suspended group", func() { p.east.exec("SUSPEND GROUP g") }, func() { p.east.exec("RESUME GROUP g") }},
			{"stopped source", p.east.stop, p.east.start},
			{"killed source", p.east.kill, p.east.start},
			{"killed target", p.west.kill, p.west.start},
		}[m.IntN(6)]
		history = append(history, "-- "+obstacle.name)
		obstacle.begin()
		for range 1 + m.IntN(20) {
			history = append(history, m.transaction())
			p.source.exec(history[len(history)-1])
		}
		if obstacle.end(); m.IntN(2) == 0 || round == 11 {
			for _, table := range m.tables {
				p.wantFollowed(table.name)
			}
		}
	}
}
