// Package schema works out what a migration did to a table, from two readings of its
// definition. It does no I/O.
//
// A database's log holds no DDL, and its catalog knows only the present. So capture reads
// a table's definition before it takes rows that the log describes anew, and every few
// seconds. It announces any difference at once, which may be ahead of rows that were
// written earlier. Those are then put in the new terms (see Passage), and where that cannot
// be done with certainty, the table is refreshed. A target thus only ever sees definitions
// that its source really had, and rows that fit the last of them.
package schema
