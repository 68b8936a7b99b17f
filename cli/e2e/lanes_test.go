package e2e

import "testing"

const countLanes = "SELECT count(*) FROM cdr.progress"

func TestParallelReplicateIsHeldUpAlone(t *testing.T) {
	t.Parallel()
	p := twoReplicates(t, "PARALLEL")
	p.target.superuser.want(countLanes, "2")
	p.target.exec("ALTER TABLE item ADD CHECK (name <> 'bad')")
	p.source.exec(add(4, "bad"), add(5, "behind it"))
	p.east.await("SELECT lane, state FROM syscdrlag ORDER BY lane", "item|HELD\nmain|OK")
	crash(p.west)
	p.passOther()
	p.target.want("SELECT count(*) FROM item", "3")

	p.target.exec("ALTER TABLE item DROP CONSTRAINT item_name_check")
	p.east.exec("RETRY TRANSACTION ALL")
	p.wantCaughtUp()

	p.east.exec("STOP REPLICATE item")
	p.target.superuser.await(countLanes, "1")
	p.east.exec("START REPLICATE item WITH SYNC FROM east")
	p.wantCaughtUp()

	// A dropped group's lane goes, and a start does not wait for a lane that is gone.
	p.east.exec("CREATE GROUP g (item, other) PARALLEL", "DROP GROUP g")
	p.target.superuser.await(countLanes, "3")
	p.east.exec("STOP REPLICATE item", "ALTER REPLICATE item SEQUENTIAL", "WAIT FOR REPLICATION")
	p.target.superuser.await(countLanes, "2")
	p.east.exec("START REPLICATE item WITH SYNC FROM east")
	p.wantCaughtUp()
	p.east.exec("DROP REPLICATE item", "DROP REPLICATE other")
	p.awaitCleanUp()
}

func TestTargetRestoredToBeforeAChangeOfLane(t *testing.T) {
	t.Parallel()
	p := twoReplicates(t, "PARALLEL")
	p.target.superuser.exec("CREATE TABLE backup AS TABLE cdr.progress")
	p.east.exec("ALTER REPLICATE item SEQUENTIAL")
	p.target.superuser.await(countLanes, "1")
	p.west.stop()
	p.target.superuser.exec("DELETE FROM cdr.progress; INSERT INTO cdr.progress TABLE backup; DROP TABLE backup")
	p.west.start()
	p.source.exec(add(4, "after the restore"))
	p.awaitStates("ACTIVE", "NEEDS SYNC")
	p.east.exec("START REPLICATE item WITH SYNC FROM east", "START REPLICATE other WITH SYNC FROM east")
	p.wantEqual()
	p.target.superuser.await(countLanes, "1")
}

// The table entry has no key, so it shows a change that two lanes have both applied.
func TestChangingLaneLosesAndRepeatsNothing(t *testing.T) {
	t.Parallel()
	random := seeded(t)
	p := newPair(t)
	p.both(createItem, createEntry)
	p.east.exec(createReplicate("item"), createReplicate("entry"), "START REPLICATE item", "START REPLICATE entry")
	p.east.wait()

	stop := p.source.keepWriting(churn)
	for round := range 2 {
		// The second time round, the target meets all the changes in one backlog.
		if round == 1 {
			p.west.kill()
		}
		for _, statement := range []string{
			"ALTER REPLICATE entry PARALLEL", "ALTER REPLICATE item PARALLEL", "CREATE GROUP g (item, entry) PARALLEL", "SUSPEND GROUP g", "RESUME GROUP g",
			"ALTER GROUP g DROP entry", "ALTER REPLICATE entry SEQUENTIAL", "ALTER GROUP g ADD entry", "ALTER GROUP g SEQUENTIAL", "DROP GROUP g",
		} {
			if p.east.exec(statement); round == 0 && random.IntN(3) == 0 {
				crash([]server{p.east, p.west}[random.IntN(2)])
			}
		}
	}
	p.west.start()
	stop()
	p.wantEqual()
	p.target.superuser.await(countLanes, "1")
}
