package sqlite

import (
	"errors"
	"regexp"
	"strings"

	modernc "modernc.org/sqlite"
	lib "modernc.org/sqlite/lib"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/replicator/engine"
)

// resultCode returns SQLite's extended result code, whose low byte is the primary one, or zero.
func resultCode(err error) int {
	if e, ok := errors.AsType[*modernc.Error](err); ok {
		return e.Code()
	}
	return 0
}

func isBusy(err error) bool { return resultCode(err)&0xff == lib.SQLITE_BUSY }

func lacksTable(err error) bool {
	return resultCode(err) == lib.SQLITE_ERROR && strings.Contains(err.Error(), "no such table")
}

// decoration is what the driver puts around SQLite's own message.
var decoration = regexp.MustCompile(`^(SQL logic error|constraint failed): | \(\d+\)( \(SQLITE_BUSY\))?$`)

// structural matches the messages that are about definitions. Any other plain error comes from evaluating a row.
var structural = regexp.MustCompile(`^(no such|unknown|unsafe use|foreign key mismatch|cannot modify|cannot (INSERT|UPDATE)|ON CONFLICT|near|error in|too many|duplicate column|Cannot add|(table|index|there is) )`)

// Classify repeats only the messages that never quote values. The rest go in Detail.
func (dialect) Classify(doing string, err error) *engine.Failure {
	e, ok := errors.AsType[*modernc.Error](err)
	if !ok {
		return &engine.Failure{Err: catalog.Errorf(catalog.CodeDatabase, "%s: %v", doing, err)}
	}
	message := decoration.ReplaceAllString(e.Error(), "")
	failure := func(class engine.Class, code catalog.Code, what, fix string) *engine.Failure {
		return &engine.Failure{Class: class, Err: catalog.Errorf(code, "%s: %s", doing, what), Fix: fix, Detail: message}
	}
	switch code := e.Code() & 0xff; {
	case code == lib.SQLITE_BUSY, code == lib.SQLITE_LOCKED:
		locked := failure(engine.Passing, catalog.CodeDatabase, "another connection has the database's file locked", "")
		locked.Locked = true
		return locked
	case e.Code() == lib.SQLITE_CONSTRAINT_TRIGGER:
		return failure(engine.Data, catalog.CodeData, "a trigger refused a row", "")
	case code == lib.SQLITE_CONSTRAINT, code == lib.SQLITE_MISMATCH, code == lib.SQLITE_TOOBIG:
		return failure(engine.Data, catalog.CodeData, "a row is refused: "+message, "")
	case code == lib.SQLITE_READONLY, code == lib.SQLITE_PERM, code == lib.SQLITE_CANTOPEN:
		return failure(engine.Structural, catalog.CodeNoPermission, "the database's file cannot be opened for writing", "let cdr's user write the file and its folder")
	case code == lib.SQLITE_NOTADB:
		return failure(engine.Structural, catalog.CodeNoDatabase, "the file is not a SQLite database, or is encrypted", "correct its path in --db")
	case code != lib.SQLITE_ERROR:
		return failure(engine.Passing, catalog.CodeDatabase, message, "")
	case lacksTable(err):
		return failure(engine.Structural, catalog.CodeNoTable, message, "create it as the source has it")
	case strings.Contains(message, "no such column"), strings.Contains(message, "has no column named"):
		return failure(engine.Structural, catalog.CodeColumnUndefined, message, "add it as the source has it")
	case structural.MatchString(message):
		return failure(engine.Structural, catalog.CodeDatabase, message, "")
	}
	return failure(engine.Data, catalog.CodeData, "an expression of the table fails on a row", "")
}
