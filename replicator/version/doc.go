// Package version keeps, for one database, the last write of each recently written
// row of its versioned tables, deletes included, and the clock that stamps its own writes.
//
// The clock is raised above every stamp that arrives, so a local write beats
// whatever it overwrote, however wrong the machines' clocks are. Stamps rise along a
// stream: a site that has applied one has applied all that the origin stamped lower.
//
// Capture records local writes in log order (Local). An applier, one at a time, goes
// through these steps for each database transaction (Batch):
//
//  1. It decides each change against the known write, and writes the winners to the database.
//  2. The barrier: it waits until capture has read all that committed before now.
//  3. Prepare fails if capture has meanwhile met one of the rows, and the applier rolls
//     back. Otherwise it raises the clock and stores the winners, durably, as pending.
//  4. It commits. The pending writes count as known once capture or the applier has learnt of that.
//
// After step 2 the database's locks keep the application from the rows written.
// The one exception is the insert of a row whose delete found nothing, and capture
// stamps that after step 3, and so above the delete.
//
// What must be durable before what:
//   - Local writes and the clock, before the frame that carries them: Flush first.
//   - A pending batch, before its commit. While its outcome is unknown, no other lane
//     may begin one; Settle finds the outcome from the lane's progress.
//
// A write is pruned once every primary's stream has been applied past it, since
// nothing lower can then arrive.
package version
