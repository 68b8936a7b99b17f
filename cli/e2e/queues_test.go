package e2e

import (
	"fmt"
	"testing"
)

func (s server) stat(topic, object, name string) string {
	s.t.Helper()
	return s.query("SELECT value FROM syscdrstat WHERE topic = ? AND object = ? AND name = ?", topic, object, name)
}

func (s server) wantStat(topic, object, name, want string) {
	s.t.Helper()
	if got := s.stat(topic, object, name); got != want {
		s.t.Errorf("%s of %s under %s at %s is %q, want %q", name, object, topic, s.Name, got, want)
	}
}

// The same transactions are followed through the send queue, the receive queue and the counters.
func TestQueueTables(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.both(createItem, createEntry)
	p.target.exec("ALTER TABLE item ADD CONSTRAINT fussy CHECK (id <> 21)")
	p.replicate()
	east, west := p.east.query("SELECT servid FROM syscdrs WHERE cnnstate = 'L'"), p.west.query("SELECT servid FROM syscdrs WHERE cnnstate = 'L'")
	p.suspend()
	p.east.want("SELECT servname, cnnstate, servstate, isleaf FROM syscdrs ORDER BY 1", "east|L|A|N\nwest|C|S|N")
	p.east.exec("RESET STATISTICS")
	before, began := p.source.query("SELECT pg_current_wal_insert_lsn() - '0/0'"), p.source.query("SELECT floor(extract(epoch FROM now()))")
	p.source.exec(oneByOne(1, 50, "INSERT INTO item VALUES (n)"))
	p.source.exec("BEGIN; INSERT INTO entry VALUES (1); INSERT INTO item SELECT n, repeat('x', 1000) FROM generate_series(1001, 6000) n; COMMIT")

	const large = "SELECT cbkeysequence, cbflags, replname, cbsize > 500000 FROM syscdr%s_buf b JOIN syscdr%[1]s_txn ON (cbkeyid, cbkeypos) = (ctkeyid, ctkeypos) " +
		"JOIN syscdrq ON repid = cbgroupid WHERE ctkeysequence > 1 ORDER BY 1"
	const pieces = "1|1|g_entry|0\n2|0|g_item|1\n3|2|g_item|1"
	p.east.await("SELECT COUNT(*) FROM syscdrsend_txn", "51")
	p.east.want("SELECT COUNT(DISTINCT ctkeyid, ctkeypos), MIN(ctkeyserverid), MAX(ctfromid), MIN(ctcommittime) >= "+began+
		", MIN(ctkeyid * 4294967296 + ctkeypos) > "+before+" FROM syscdrsend_txn", "51|"+east+"|"+east+"|1|1")
	p.east.want(fmt.Sprintf(large, "send"), pieces)
	p.east.want("SELECT servername, name, bytesqueued = (SELECT SUM(cbsize) FROM syscdrsend_buf) FROM syscdrqueued", "west|g|1")
	p.east.want("SELECT COUNT(*) FROM syscdrrecv_txn", "0")
	p.east.wantStat("grp", "shop", "txns_taken", "51")
	p.east.wantStat("grp", "shop", "rows_taken", "5051")
	p.east.wantStat("ddr", "shop", "rows_read", "5051")
	p.east.wantStat("que", "send", "txns", "51")
	p.east.wantStat("rqm", "shop@east for west", "queued_txns", "51")
	p.east.wantStat("cat", "east", "replicates", "2")
	p.east.wantStat("nif", "west", "connstate", "C")
	rest := p.east.query("SELECT ctkeyid, ctkeypos FROM syscdrsend_txn LIMIT 100 OFFSET 21")
	applied := p.east.query("SELECT ctkeyid, ctkeypos FROM syscdrsend_txn LIMIT 1 OFFSET 20")

	// West applies twenty, and halts with the next in syscdrats.
	p.resume()
	p.awaitLane("HELD")
	p.east.await("SELECT COUNT(*) FROM syscdrsend_buf", "0")
	p.west.await("SELECT COUNT(*) FROM syscdrrecv_txn", "30")
	p.west.want("SELECT ctkeyid, ctkeypos FROM syscdrrecv_txn", rest)
	p.west.want(fmt.Sprintf(large, "recv"), pieces)
	p.east.want("SELECT dest_id, source_id, replname, key_acked_lgid, key_acked_lgpos FROM syscdrprog JOIN syscdrq ON repid = group_id ORDER BY 3",
		fmt.Sprintf("%s|%s|g_entry|%s\n%[1]s|%[2]s|g_item|%[3]s", west, east, applied))
	p.west.wantStat("rcv", "shop@east", "txns_received", "51")
	p.west.wantStat("dss", "shop@east to shop", "txns_committed", "20")
	p.west.want("SELECT servername, txprocessed, txcommitted, txaborted, rowscommitted FROM syscdrtxproc", "east|21|20|1|20")
	p.west.await("SELECT value > 0 FROM syscdrstat WHERE topic = 'dtc' AND name = 'passes'", "1")

	p.west.exec("RESET STATISTICS")
	p.west.want("SELECT txprocssd, rowscmmtd, txprocessed FROM syscdrtx, syscdrtxproc", "0|0|0")
	p.west.wantStat("rcv", "shop@east", "txns_received", "0")
	p.east.wantStat("grp", "shop", "rows_taken", "5051")

	// The whole catalog waits for a server that is invited: three servers, a group, two replicates and west's suspension.
	p.east.want("SELECT COUNT(*) FROM syscdrsync_txn", "0")
	p.east.invite("north")
	p.east.want("SELECT servname, COUNT(*), MIN(cbsize) > 0 FROM syscdrsync_buf JOIN syscdrs ON servid = cbdestid GROUP BY 1", "north|7|1")
	p.east.want("SELECT SUM(ctkeysequence) FROM syscdrsync_txn", "7")

	// With the link closed, west applies the rest and cannot say so, and east cannot hand on a change.
	for _, s := range []server{p.east, p.west} {
		s.await("SELECT (SELECT COUNT(*) FROM syscdrctrl_txn) + (SELECT COUNT(*) FROM syscdrack_txn)", "0")
	}
	p.west.exec("ALTER SERVER east DISCONNECT")
	p.target.exec("ALTER TABLE item DROP CONSTRAINT fussy")
	p.west.exec("RETRY TRANSACTION ALL")
	p.west.await("SELECT ctkeyserverid, ctdestid, ctkeypos = key_acked_lgpos, ctkeypos = cbkeypos FROM syscdrack_txn, syscdrack_buf, syscdrprog LIMIT 1", east+"|"+east+"|1|1")
	p.east.exec("ALTER SERVER east IDLE TIMEOUT 60", "DROP SERVER north")
	const changes = "SELECT ctkeyserverid, ctdestid, ctkeysequence, ctcommittime >= %s FROM syscdrctrl_txn"
	p.east.want(fmt.Sprintf(changes, began), fmt.Sprintf("%s|%s|1|1\n%[1]s|%[2]s|1|1", east, west))
	crash(p.east)
	p.east.await("SELECT COUNT(*), MIN(cbsize) > 0 FROM syscdrctrl_buf", "2|1")
	p.west.exec("ALTER SERVER east CONNECT")
	p.east.await("SELECT COUNT(*) FROM syscdrctrl_txn", "0")
	p.west.await("SELECT COUNT(*) FROM syscdrack_txn", "0")

	p.wantCaughtUp()
	p.west.await("SELECT COUNT(*) FROM syscdrrecv_txn", "0")
	p.east.await("SELECT bytesqueued FROM syscdrqueued", "0")
}
