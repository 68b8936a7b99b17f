// Package statement reads and writes the text of cdr's own statements. It
// follows MySQL's rules for strings, names and comments, and does no I/O.
//
// Its errors are *catalog.Error values. A syntax error never quotes a string,
// nor any part of a JOIN DOMAIN, since either may be a secret.
package statement
