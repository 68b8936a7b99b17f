// Package refresh is the source's side of a copy: it answers a target's request
// for a table's rows by putting them into the stream, between the live changes.
//
// A table with a key is read in chunks, with no lock and no long snapshot. A
// window notes the table's changes from before a chunk is read until capture
// reaches the marker written after it. There the chunk is brought up to date from
// the window, and enters the stream. So at every point the target holds some of
// the rows that the source held at that point, and no others: a copy cannot break
// a unique constraint. The key reached is stored with each chunk's frame, so a
// copy resumes after a crash.
//
// A table with no key cannot be cut or matched, so it is read whole, under a
// snapshot taken at a marker, as one transaction.
//
// A versioned table is written at the target, and by other primaries, while it
// is copied. The target names a cutoff stamp: it takes all later writes from their
// own streams, and all earlier ones from the copy, which begins once the source has
// applied them. A copied row loses to any write that the target knows.
//
// A Checker carries out CHECK and SYNC. Package compare finds the keys that may differ. Their
// rows then enter the stream like a chunk, as a round, without those that the window has seen
// change. The target compares them with its own at that point, mends them if it is to, and
// tells the source what it found. A job's progress is stored only with no suspect undecided.
package refresh
