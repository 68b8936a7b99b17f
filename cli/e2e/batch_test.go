package e2e

import "testing"

func TestBatch(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.both(createItem)
	p.east.exec(createReplicate("item")+" BATCH 3", "START REPLICATE item")
	p.east.wait()
	backlog := func(from int) {
		p.suspend()
		for id := from; id < from+60; id += 5 {
			p.source.exec(insert("item", id, id+4))
		}
		p.east.await(laneColumns("queued_txns", "east", "west"), "12")
		p.resume()
		p.wantCaughtUp()
	}
	// A row's xmin names the transaction that wrote it.
	const commits = "SELECT max(n) <= 15, bool_and(n % 5 = 0) FROM (SELECT count(*) n FROM item GROUP BY xmin::text) c"
	backlog(1)
	p.target.want(commits, "true|true")

	p.east.exec("ALTER REPLICATE item NO BATCH")
	backlog(61)
	p.target.want(commits, "false|true")
	p.east.refuses("ALTER REPLICATE item BATCH 0", 110, "a number of transactions")
}
