// Package sandbox starts throw-away sites for the demo, the benchmark and the
// tests: PostgreSQL clusters, MariaDB servers, databases in them, and cdr servers as
// real child processes. It also compares tables, by a method that shares no code with
// replication.
//
// Everything listens on loopback only, behind random passwords that never
// appear on a command line. Close ends a thing's processes and removes its
// files. On Linux the processes also end when their parent is killed.
//
// The package is linked into the cdr binary and imported by the tests of every
// layer, so it imports neither "testing" nor any other package of this module.
// Conveniences for tests are in package sandboxtest.
package sandbox
