package e2e

import (
	"strings"
	"testing"

	"cdr.example/cdr/cli/sandbox/sandboxtest"
)

func TestSysmasterJoinsAndAggregates(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.both(createItem, createEntry)
	p.replicate()
	p.source.exec(oneByOne(1, 20, "INSERT INTO item VALUES (n), (-n)"))
	p.east.wait()
	p.west.await("SELECT srvname, txprocssd, txcmmtd, txabrtd, rowscmmtd FROM syscdrtx", "east|20|20|0|40")
	p.suspend()
	p.source.exec(insert("entry", 1, 100))
	p.east.await("SELECT queued_txns FROM syscdrlag", "1")

	// Either server answers for the whole domain.
	for _, s := range []server{p.east, p.west} {
		s.want(`SELECT g.grpname, p.servername, p.partmode, COUNT(*)
			FROM syscdrgrp g JOIN syscdrrepl r ON r.grpname = g.grpname JOIN syscdrpart p ON p.replname = r.replname
			WHERE r.replstate = 'ACTIVE' GROUP BY g.grpname, p.servername, p.partmode ORDER BY p.servername`, "g|east|P|2\ng|west|R|2")
		s.want(`SELECT s.servername, s.servstate, COUNT(q.replname) FROM syscdrserver s LEFT JOIN syscdrq q ON q.srvid = s.servid
			GROUP BY s.servername, s.servstate ORDER BY s.servername`, "east|A|0\nwest|S|2")
		s.want("SELECT replname FROM syscdrq JOIN syscdrrepl USING (replname) GROUP BY replname HAVING SUM(bytesqued) > 0", "g_entry")
		s.want("SELECT source, target FROM syscdrlag WHERE queued_bytes = (SELECT SUM(bytesqued) FROM syscdrq)", "east|west")
		s.want(`WITH done AS (SELECT replname FROM sysmaster.syscdrjob WHERE state = 'DONE')
			SELECT DISTINCT tabname FROM syscdrpart WHERE replname IN (SELECT replname FROM done) ORDER BY tabname`, "entry\nitem")
		s.want("SELECT servername FROM syscdrserver WHERE connstate = 'L'", s.Name)
		for show, part := range map[string]string{"SERVERS": "west", "REPLICATES": "g_entry|g|ACTIVE", "GROUPS": "g|Y", "LAG": "SUSPENDED"} {
			wantParts(t, s.query("SHOW "+show), part)
		}
	}
	p.resume()
	p.wantEqual()
}

func (s server) login(user, password string) client {
	s.t.Helper()
	db, err := s.Open(user, password)
	sandboxtest.Must(s.t, err)
	s.t.Cleanup(func() { sandboxtest.Must(s.t, db.Close()) })
	return client{s.t, db}
}

// everything reads all of sysmaster.
func (c client) everything() (text string) {
	c.t.Helper()
	for table := range strings.FieldsSeq(c.query("SHOW TABLES")) {
		text += c.query("SELECT * FROM "+table) + "\n"
	}
	return text
}

func TestReadOnlyAccountSeesNoRowData(t *testing.T) {
	t.Parallel()
	const secret = "card 4111"
	p := fussyPair(t)
	p.source.exec("INSERT INTO item VALUES (1, 'bad " + secret + "')")
	id := p.awaitSpools("HELD")[0]
	p.east.awaitError(114)

	for _, s := range []server{p.east, p.west} {
		s.exec("CREATE USER bi IDENTIFIED BY 'reader'", "GRANT SELECT ON sysmaster.* TO bi")
		reader := s.login("bi", "reader")
		reader.want("SELECT state, detail FROM syscdrats", "HELD|NULL")
		reader.want("SELECT DISTINCT detail FROM syscdrerror", "NULL")
		reader.want("SELECT id FROM syscdrats WHERE detail LIKE '%"+secret+"%'", "")
		if seen := reader.everything(); strings.Contains(seen, secret) {
			t.Errorf("a read-only account sees row data at %s:\n%s", s.Name, seen)
		}
		for _, statement := range []string{"DISCARD TRANSACTION " + id, "STOP GROUP g", "CALL cdr('DROP GROUP g FORCE')", "CREATE SERVER north"} {
			reader.refuses(statement, 61)
		}

		s.exec("GRANT SELECT ON cdr_rows.* TO bi")
		wantParts(t, reader.query("SELECT detail FROM syscdrats"), secret)
		wantParts(t, reader.query("SELECT detail FROM syscdrerror"), secret)
	}
	p.target.exec(allowBadRows)
	p.east.exec("RETRY TRANSACTION " + id)
	p.wantCaughtUp()
}

func TestDatabasePasswordIsNeverShown(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.both(createItem)
	p.replicate()
	password := p.target.CDR.Password

	p.target.alter("ALTER ROLE {cdr} PASSWORD 'changed'")
	p.target.endSessionsOfCDR()
	p.source.exec(insert("item", 1, 10))
	p.east.await("SELECT COUNT(*) FROM syscdrlag WHERE state <> 'OK' AND reason LIKE '%password%'", "1")
	if strings.Contains(p.east.everything()+p.west.everything()+p.west.Log(), password) || p.west.stores(password) {
		t.Error("the database's password is in a table, the log or the data folder")
	}

	p.target.alter("ALTER ROLE {cdr} PASSWORD '" + password + "'")
	p.wantEqual()
}
