package typemap

import (
	"fmt"

	"cdr.example/cdr/replicator/change"
)

// MySQLType is a type of MySQL or MariaDB, under its name in information_schema.
type MySQLType struct {
	Name string
	// Size is the first number in its parentheses, and Scale the second. They are zero if absent.
	Size, Scale int
	Unsigned    bool
}

// mysqlTypes holds those whose numbers make no difference.
var mysqlTypes = map[string]string{
	"mediumint": Int4, "year": Int2, "float": Float4, "double": Float8, "date": Date, "uuid": UUID, "json": JSON,
	"tinytext": Text, "text": Text, "mediumtext": Text, "longtext": Text, "enum": Text, "set": Text, "inet4": Text, "inet6": Text,
	"binary": Bytea, "varbinary": Bytea, "tinyblob": Bytea, "blob": Bytea, "mediumblob": Bytea, "longblob": Bytea, "vector": Bytea, "geometry": Bytea,
}

// FromMySQL returns the narrowest type that holds all the values of one of MySQL's.
func FromMySQL(t MySQLType) (_ change.Column, known bool) {
	integers := [...]change.Column{Plain(Int2), Plain(Int4), Plain(Int8), Decimal(20, 0)}
	wider := 0
	if t.Unsigned || t.Name == "bit" && t.Size == 64 {
		wider = 1
	}
	switch {
	case (t.Name == "tinyint" || t.Name == "bit") && t.Size == 1:
		return Plain(Bool), true
	case t.Name == "tinyint":
		return Plain(Int2), true
	case t.Name == "smallint":
		return integers[wider], true
	case t.Name == "int":
		return integers[1+wider], true
	case t.Name == "bigint", t.Name == "bit":
		return integers[2+wider], true
	case t.Name == "decimal":
		return Decimal(t.Size, t.Scale), true
	}
	if name, sized := map[string]string{"char": Char, "varchar": Varchar, "time": Time, "datetime": Timestamp, "timestamp": Timestamptz}[t.Name]; sized {
		return Sized(name, t.Size), true
	}
	name, known := mysqlTypes[t.Name]
	return Plain(name), known
}

// MySQL's limits. An index takes 3,072 bytes, which is one text of mysqlVarchar characters or three of mysqlIndexed.
const (
	mysqlVarchar   = 768
	mysqlIndexed   = 255
	mysqlPrecision = 65
	mysqlScale     = 30
)

// ToMySQL returns the type that CREATE TABLES declares for a column, without the character set that it needs if it is text.
func ToMySQL(c change.Column, indexed bool) (declared string, text bool) {
	size, sized := Size(c)
	if !sized && FamilyOf(c) != Texts {
		size = fullPrecision
	}
	switch family := FamilyOf(c); {
	case family == Decimals:
		return mysqlDecimal(c), false
	case family == Timestamps:
		// TIMESTAMP ends in 2038.
		return fmt.Sprintf("datetime(%d)", size), false
	case family == Times:
		return fmt.Sprintf("time(%d)", size), false
	case family == UUIDs:
		return "char(36)", true
	case family == Blobs && indexed:
		return fmt.Sprintf("varbinary(%d)", mysqlIndexed), false
	case sized && c.Type == Char && size <= mysqlIndexed:
		return fmt.Sprintf("char(%d)", size), true
	case sized && size <= mysqlVarchar:
		return fmt.Sprintf("varchar(%d)", size), true
	}
	plain := map[string]string{Bool: "tinyint(1)", Int2: "smallint", Int4: "int", Int8: "bigint", Float4: "float", Float8: "double", Date: "date", Bytea: "longblob"}
	if declared, ok := plain[c.Type]; ok && c.Modifier != change.Enum {
		return declared, false
	}
	if indexed {
		return fmt.Sprintf("varchar(%d)", mysqlIndexed), true
	}
	return "longtext", true
}

func mysqlDecimal(c change.Column) string {
	precision, scale, ok := Digits(c)
	if !ok {
		precision, scale = mysqlPrecision, mysqlScale
	}
	whole, scale := max(precision-scale, 0), min(max(scale, 0), mysqlScale)
	return fmt.Sprintf("decimal(%d,%d)", min(whole+scale, mysqlPrecision), scale)
}
