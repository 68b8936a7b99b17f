// Package client administers cdr from Go, in place of Enterprise Replication's C
// API. It speaks only SQL, and links none of the server.
//
// Every call spells statements and hands them to a sender, which is a connection
// (Dial) or a printer (DryRun). Names and strings may hold any text. A failure is
// a *catalog.Error, and catalog.CodeOf gives its return code.
package client
