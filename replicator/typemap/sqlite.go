package typemap

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"cdr.example/cdr/replicator/change"
)

// Affinity is the class to which a SQLite column converts the values that it can.
type Affinity uint8

// The affinities. That of INTEGER stores values as that of NUMERIC does.
const (
	NoAffinity Affinity = iota
	TextAffinity
	NumericAffinity
	RealAffinity
)

// sqliteNames holds the type names that say more than their affinity. None of them keeps text from looking like a number.
var sqliteNames = map[string]string{
	"BOOL": Bool, "BOOLEAN": Bool, "NUMERIC": Numeric, "DECIMAL": Numeric, "DATE": Date, "TIME": Time,
	"DATETIME": Timestamp, "TIMESTAMP": Timestamp, "TIMESTAMPTZ": Timestamptz, "UUID": UUID, "JSON": JSON,
}

// sqliteJSON has the affinity of text, where JSON alone would turn the document 1.0 into 1.
const sqliteJSON = "JSON TEXT"

var sqliteType = regexp.MustCompile(`^(.*?)\s*(?:\(\s*(\d{1,7})\s*(?:,\s*(\d{1,7})\s*)?\))?$`)

// FromSQLite returns the type of a column that is declared so. Strict says that its table is STRICT.
func FromSQLite(declared string, strict bool) (change.Column, Affinity) {
	parts := sqliteType.FindStringSubmatch(strings.ToUpper(strings.Join(strings.Fields(declared), " ")))
	name := parts[1]
	size, _ := strconv.Atoi(parts[2])  // zero if there is none
	scale, _ := strconv.Atoi(parts[3]) // likewise
	has := func(words ...string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return strings.Contains(name, word) })
	}
	switch known := sqliteNames[name]; {
	case has("INT"):
		return Plain(Int8), NumericAffinity
	case name == sqliteJSON:
		return Plain(JSON), TextAffinity
	case has("CHAR") && size > 0:
		return Sized(Varchar, size), TextAffinity
	case has("CHAR", "CLOB", "TEXT"):
		return Plain(Text), TextAffinity
	case has("BLOB"):
		return Plain(Bytea), NoAffinity
	case name == "", name == "ANY" && strict:
		return Plain(Any), NoAffinity
	case has("REAL", "FLOA", "DOUB"):
		return Plain(Float8), RealAffinity
	case known == Numeric && size > 0 && size <= maxExponent && scale <= size:
		return Decimal(size, scale), NumericAffinity
	case known != "":
		return Plain(known), NumericAffinity
	}
	return Plain(Any), NumericAffinity
}

// ToSQLite returns the type to declare for another engine's column.
func ToSQLite(c change.Column) string {
	switch FamilyOf(c) {
	case Anything:
		return ""
	case Texts:
		if n, sized := Size(c); sized {
			return fmt.Sprintf("VARCHAR(%d)", n)
		}
	case Bools:
		return "BOOLEAN"
	case Integers:
		return "INTEGER"
	case Decimals:
		if precision, scale, ok := Digits(c); ok && scale >= 0 && scale <= precision {
			return fmt.Sprintf("NUMERIC(%d,%d)", precision, scale)
		}
		return "NUMERIC"
	case Floats:
		return "REAL"
	case Dates, Times, Timestamps, UUIDs:
		return strings.ToUpper(c.Type)
	case Blobs:
		return "BLOB"
	case Documents:
		return sqliteJSON
	}
	return "TEXT"
}
