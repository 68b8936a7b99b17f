// Package entry holds what devices and interface clients spell in their own way: the JSON data of an
// entry, dates under a mask, and the names of rows that have no real id yet. It does no I/O.
package entry
