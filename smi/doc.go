// Package smi defines the sysmaster tables. Each is a function of one
// status.Domain, so tables read from the same View agree with each other. It
// does no I/O: the tables of queues read through the iterators that the domain holds.
//
// Column names and their order are fixed, because scripts rely on them: new
// columns go at the end.
package smi
