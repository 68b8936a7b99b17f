// Package typemap says how values pass between engines. It does no I/O.
//
// Every column is described by the nearest PostgreSQL type, and a change.Portable row spells its values as
// PostgreSQL prints that type. A value that is not of its column's type, as SQLite and MySQL allow, is a stray:
// it carries its own class, so that its own engine gets it back exactly.
//
// A Conversion gives a value in another type only if nothing is rounded or cut. CREATE TABLES, apply and CHECK
// all go through it, and through the tables of declared types, which are in one file for each engine.
package typemap
