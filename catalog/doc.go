// Package catalog says what is defined in a domain: servers, replicates and
// groups, their legal state changes, and the return codes of refusals.
//
// It does no I/O. A Catalog is an immutable value. Every change is a set of
// Records, and Merge folds Records in, in any order and any number of times,
// with the same result: for each id, or each part of a replicate, the highest
// Version wins, and a deletion beats everything. So no quorum is needed, and a server that was away catches
// up by merging what its peers hold.
package catalog
