// Package e2e tests cdr from outside: real processes beside real PostgreSQL
// clusters, driven through SQL. Each test ends by comparing the copies without
// cdr's help. A label in a test's name, such as P3, is that of a hard case.
//
// Most tests take their databases from two shared clusters. Making a slot waits
// for every open write transaction in its cluster, so primaries live in one and
// targets, which tests hold up at will, in the other. A test that keeps a
// primary's transaction open, or that stops or reconfigures a cluster, starts
// its own.
//
// The build tag soak adds long runs of random crashes. The flag -seed repeats
// the choices of an earlier run. Tests that shift a database's clock are skipped
// without libfaketime.
package e2e
