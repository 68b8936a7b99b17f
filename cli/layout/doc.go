// Package layout has no code. Its tests hold the source tree to the folders and
// import rules in docs/architecture.md.
package layout
