package e2e

import (
	"fmt"
	"strings"
	"testing"
)

func TestErrorLogIsShared(t *testing.T) {
	t.Parallel()
	p := fussyPair(t)
	const westsErrors = "SELECT errorseqnum, reviewed FROM syscdrerror WHERE errorserv = 'west' AND errornum = 114 ORDER BY 1"
	refuse := func(id int) (seq string) {
		p.source.exec(fmt.Sprintf("INSERT INTO item VALUES (%d, 'bad')", id))
		p.awaitLane("HELD")
		p.east.await("SELECT COUNT(*) FROM syscdrerror WHERE errornum = 114 AND reviewed = 'N'", "1")
		seq = p.east.query("SELECT errorseqnum FROM syscdrerror WHERE errornum = 114 AND reviewed = 'N'")
		p.east.exec("DISCARD TRANSACTION ALL")
		p.east.wait()
		return seq
	}
	first := refuse(1)
	p.east.exec("REVIEW ERRORS west:999, West:" + first)
	p.west.want(westsErrors, first+"|Y")
	second := refuse(2)
	p.west.exec("CREATE USER bi IDENTIFIED BY 'hunter2'")
	p.east.want("SELECT account FROM syscdraudit WHERE servername = 'west'", "admin")

	// East remembers what west logged, and marks it in west's absence.
	p.west.kill()
	crash(p.east)
	p.east.want(westsErrors, first+"|Y\n"+second+"|N")
	p.east.want("SELECT statement, code FROM syscdraudit WHERE servername = 'west'", "CREATE USER bi IDENTIFIED BY '?'|0")
	p.east.exec("PRUNE ERRORS BEFORE '2001-01-01'", "PRUNE ERRORS BEFORE '2999-01-01 10:00' AFTER '2998-01-01 10:00:30'", "PRUNE ERRORS ALL REVIEWED")
	p.east.want(westsErrors, second+"|N")
	p.east.refuses("REVIEW ERRORS west:"+first, 67, "syscdrerror")
	p.east.refuses("PRUNE ERRORS west:999", 67)
	p.east.refuses("PRUNE ERRORS north:1", 37)
	p.east.refuses("PRUNE ERRORS AFTER '2001-01-01'", 66)
	p.east.refuses("PRUNE ERRORS BEFORE 'noon'", 42, "YYYY-MM-DD")

	// The link's error keeps happening.
	p.east.awaitError(5)
	p.east.exec("REVIEW ERRORS")
	p.east.await("SELECT DISTINCT reviewed FROM syscdrerror WHERE errornum = 5 ORDER BY 1 LIMIT 1", "N")

	p.west.start()
	p.west.await(westsErrors, second+"|Y")
	p.west.exec("PRUNE ERRORS BEFORE '2999-01-01' AFTER '2001-01-01'")
	p.east.want(westsErrors, "")
	crash(p.west)
	third := refuse(3)
	p.east.want("SELECT "+third+" > "+second, "1")
	p.east.exec("PRUNE ERRORS west:" + third)
	p.west.want(westsErrors, "")

	p.west.want("SELECT servername, account, client, code FROM syscdraudit WHERE statement = 'PRUNE ERRORS west:999'", "east|admin|127.0.0.1|67")
	p.west.want("SELECT seqnum, statement FROM syscdraudit WHERE servername = 'east' ORDER BY time LIMIT 2", "1|CREATE SERVER east\n2|CREATE SERVER west")
	if strings.Contains(p.east.everything(), "hunter2") || p.east.stores("hunter2") {
		t.Error("a password is in a table or the data folder")
	}
	p.source.exec("DELETE FROM item")
	p.east.exec("START GROUP g WITH SYNC FROM east")
	p.wantCaughtUp()
}
