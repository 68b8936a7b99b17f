package e2e

import "testing"

// wantHeld checks that a write is held up whole, with a code, a cause and a fix.
func (p pair) wantHeld(write string, code int, cause string) {
	p.t.Helper()
	p.source.exec(insert("entry", 1, 5)+";"+write, insert("entry", 6, 10))
	wantParts(p.t, p.awaitLane("HELD"), cause)
	p.east.want("SELECT COUNT(fix) FROM syscdrlag", "1")
	p.east.awaitError(code)
	p.target.want("SELECT count(*) FROM entry", "0")
}

// structuredPair replicates under ON ERROR SPOOL, which structural errors must ignore.
func structuredPair(t *testing.T) pair {
	t.Helper()
	p := newPair(t)
	p.both(createItem, createEntry, keyed(salesByRegion), "CREATE TYPE mood AS ENUM ('sad'); CREATE TABLE person (id int PRIMARY KEY, feeling mood)")
	p.source.exec(insert("item", 1, 10))
	p.replicate("ON ERROR SPOOL SCHEMA HOLD")
	return p
}

func TestStructuralErrorHoldsTheLane(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		atSource, atTarget, write, mend string
		code                            int
		cause                           string
	}{
		"column added at the source": {
			atSource: "ALTER TABLE item ADD colour text", write: "INSERT INTO item VALUES (11, 'new', 'red')",
			mend: "ALTER TABLE item ADD colour text", code: 3, cause: "colour",
		},
		"column gone from the target": {
			atTarget: "ALTER TABLE item RENAME name TO title", write: insert("item", 11, 11),
			mend: "ALTER TABLE item RENAME title TO name", code: 3, cause: "name",
		},
		"table": {
			atTarget: "DROP TABLE person", write: "INSERT INTO person VALUES (1, 'sad')",
			mend: "CREATE TABLE person (feeling mood, id int PRIMARY KEY)", code: 29, cause: "person",
		},
		"partition": {
			atTarget: "DROP TABLE sale_other", write: sales(1, 10),
			mend: "CREATE TABLE sale_west PARTITION OF sale FOR VALUES IN ('west')", code: 29, cause: "partition",
		},
		"enum value": {
			atSource: "ALTER TYPE mood ADD VALUE 'glad'", write: "INSERT INTO person VALUES (1, 'glad')",
			mend: "ALTER TYPE mood ADD VALUE 'glad'", code: 113, cause: "ADD VALUE",
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := structuredPair(t)
			p.source.exec(c.atSource)
			p.target.exec(c.atTarget)
			p.wantHeld(c.write, c.code, c.cause)
			p.target.exec(c.mend)
			p.wantEqual()
			p.awaitLane("OK")
		})
	}
}

func TestLostPrivilegeHoldsTheLane(t *testing.T) {
	t.Parallel()
	p := structuredPair(t)
	p.target.alter("ALTER ROLE {cdr} NOSUPERUSER", "REVOKE {app} FROM {cdr}")
	p.wantHeld(insert("item", 11, 11), 61, "permission")

	p.target.alter("GRANT {app} TO {cdr}")
	p.target.restoreSuperuser()
	p.wantEqual()
	p.awaitLane("OK")
}
