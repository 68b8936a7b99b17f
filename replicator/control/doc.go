// Package control carries out typed commands: it checks them on every reachable
// participant, writes them to the catalog, spreads them, and waits for the effect.
package control
