// Package compare finds the rows in which two sites' tables may differ, with traffic
// that follows the differences. It never says that they do: that takes a round, in
// which the suspects enter the stream and the target looks at them at the same point.
//
// Each site reads its own table and hashes the rows, a Section at a time. Sections whose
// sums differ are narrowed down by buckets to single hashes. The two reads are not
// synchronised, so a row that is being written may be suspected, but one that differs
// and is left alone always is.
//
// Where both sites order the key alike, a section is a range of keys. Otherwise, and in
// a table with no key, each site reads its whole table into a Pile on disk, and a
// section is the rows whose hashes fall in one part of that.
package compare
