package binlog

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"

	"cdr.example/cdr/replicator/typemap"
)

// Table is a table as the log describes it. While that stays the same, so does the pointer, mostly.
type Table struct {
	Database, Name string
	// Columns is empty if the log does not name them, or has a type that is unknown.
	Columns []Column
}

// Column is a column of a Table.
type Column struct {
	Name string
	// Type is what the log tells of the declared one. Every string is binary, varbinary or longblob
	// whatever its Collation, and its Size is in bytes.
	Type      typemap.MySQLType
	Collation uint16

	// logged holds the labels of an ENUM or SET in its character set, and names as Text gives them.
	logged, names []string
	// A value has width bytes, or else follows a length that has prefix bytes.
	width, prefix int
	text          func(c *Column, dst, value []byte) []byte
	// document reads MySQL's binary JSON.
	document *replication.RowsEvent
}

// maxTables bounds the descriptions that are remembered.
const maxTables = 4096

// tables spares decoding the description that comes before each statement's rows.
type tables struct {
	// described holds nil for a table that is not wanted.
	described map[string]*Table
	mapped    map[uint64]*Table
}

func tableID(body []byte) uint64 { return binary.LittleEndian.Uint64(body) & (1<<48 - 1) }

func (ts *tables) take(e event, parser *replication.BinlogParser, wants func(string) bool) {
	description := e.body()[8:]
	t, known := ts.described[string(description)]
	if !known {
		if ts.described == nil || len(ts.described) >= maxTables {
			ts.described = map[string]*Table{}
		}
		if database := description[1:][:description[0]]; wants(string(database)) {
			name := description[len(database)+2:]
			t = &Table{Database: string(database), Name: string(name[1:][:name[0]]), Columns: describe(e, parser)}
		}
		ts.described[string(description)] = t
	}
	if ts.mapped == nil {
		ts.mapped = map[uint64]*Table{}
	}
	ts.mapped[tableID(e.body())] = t
}

// release forgets the ids of tables, which hold only within a transaction, once there are many.
func (ts *tables) release() {
	if len(ts.mapped) > maxTables {
		clear(ts.mapped)
	}
}

func describe(e event, parser *replication.BinlogParser) []Column {
	parsed, err := parser.Parse(bytes.Clone(e))
	if err != nil {
		return nil
	}
	m, _ := parsed.Event.(*replication.TableMapEvent)
	unsigned, collations, labelCollations := m.UnsignedMap(), m.CollationMap(), m.EnumSetCollationMap()
	enums, sets := m.EnumStrValueMap(), m.SetStrValueMap()
	columns := make([]Column, len(m.ColumnName))
	for i, name := range m.ColumnNameString() {
		c := &columns[i]
		*c = Column{Name: name, Collation: uint16(collations[i] | labelCollations[i]), logged: append(enums[i], sets[i]...)}
		c.names = c.logged
		if c.Type.Unsigned = unsigned[i]; !c.setType(m.ColumnType[i], int(m.ColumnMeta[i])) {
			return nil
		}
		if c.Type.Name == "json" {
			c.document = documentReader(parser)
		}
	}
	return columns
}

var integerWidths = map[byte]int{mysql.MYSQL_TYPE_TINY: 1, mysql.MYSQL_TYPE_SHORT: 2, mysql.MYSQL_TYPE_INT24: 3, mysql.MYSQL_TYPE_LONG: 4, mysql.MYSQL_TYPE_LONGLONG: 8}

func (c *Column) setType(kind byte, meta int) (known bool) {
	fixed := func(name string, size, width int, text func(*Column, []byte, []byte) []byte) {
		c.Type.Name, c.Type.Size, c.width, c.text = name, size, width, text
	}
	high, low, fraction := meta>>8, meta&0xff, (meta+1)/2
	switch width := integerWidths[kind]; {
	case width > 0:
		fixed([...]string{1: "tinyint", "smallint", "mediumint", "int", 8: "bigint"}[width], 0, width, (*Column).integer)
	case kind == mysql.MYSQL_TYPE_NEWDECIMAL:
		fixed("decimal", high, decimalWidth(high-low)+decimalWidth(low), (*Column).decimal)
		c.Type.Scale = low
	case kind == mysql.MYSQL_TYPE_FLOAT:
		fixed("float", 0, 4, (*Column).float)
	case kind == mysql.MYSQL_TYPE_DOUBLE:
		fixed("double", 0, 8, (*Column).float)
	case kind == mysql.MYSQL_TYPE_BIT:
		fixed("bit", high*8+low, high+min(low, 1), (*Column).bits)
	case kind == mysql.MYSQL_TYPE_YEAR:
		fixed("year", 0, 1, (*Column).year)
	case kind == mysql.MYSQL_TYPE_DATE:
		fixed("date", 0, 3, (*Column).date)
	case kind == mysql.MYSQL_TYPE_TIME2:
		fixed("time", meta, 3+fraction, (*Column).time)
	case kind == mysql.MYSQL_TYPE_DATETIME2:
		fixed("datetime", meta, 5+fraction, (*Column).datetime)
	case kind == mysql.MYSQL_TYPE_TIMESTAMP2:
		fixed("timestamp", meta, 4+fraction, (*Column).timestamp)
	case kind == mysql.MYSQL_TYPE_STRING && high == int(mysql.MYSQL_TYPE_ENUM):
		fixed("enum", 0, low, (*Column).label)
	case kind == mysql.MYSQL_TYPE_STRING && high == int(mysql.MYSQL_TYPE_SET):
		fixed("set", 0, low, (*Column).labels)
	default:
		return c.setStringType(kind, meta)
	}
	return true
}

func (c *Column) setStringType(kind byte, meta int) (known bool) {
	switch kind {
	case mysql.MYSQL_TYPE_STRING:
		// Two bits of the length are kept, inverted, in the byte that names the type.
		c.Type.Name, c.Type.Size = "binary", meta&0xff|(^meta>>8&0x30)<<4
		c.prefix = 1 + min(c.Type.Size>>8, 1)
	case mysql.MYSQL_TYPE_VARCHAR, mysql.MYSQL_TYPE_VAR_STRING:
		c.Type.Name, c.Type.Size, c.prefix = "varbinary", meta, 1+min(meta>>8, 1)
	case mysql.MYSQL_TYPE_BLOB, mysql.MYSQL_TYPE_GEOMETRY, mysql.MYSQL_TYPE_VECTOR:
		c.Type.Name, c.prefix = "longblob", meta
	case mysql.MYSQL_TYPE_JSON:
		c.Type.Name, c.prefix, c.text = "json", meta, (*Column).json
	}
	return c.prefix > 0
}

// Recode has Text give the labels of an ENUM or SET through a function, unless that is nil.
func (c *Column) Recode(decode func(dst, text []byte) []byte) {
	c.names = slices.Clone(c.logged)
	for i := 0; i < len(c.names) && decode != nil; i++ {
		c.names[i] = string(decode(nil, []byte(c.logged[i])))
	}
}

// Cut reads one image of a row into values, which has a place for each column. They lie in data, and NULL is nil.
func (t *Table) Cut(values [][]byte, data []byte) (rest []byte) {
	nulls, data := data, data[(len(t.Columns)+7)/8:]
	for i := range t.Columns {
		if values[i] = nil; nulls[i>>3]>>(i&7)&1 != 0 {
			continue
		}
		c := &t.Columns[i]
		end := c.width + c.prefix + int(littleEndian(data[:c.prefix]))
		values[i], data = data[c.prefix:end], data[end:]
	}
	return data
}

// Text returns a value as SELECT would in UTC, but for three things: a string stays in its character set, lacks
// its padding if it is binary, and a float is spelled by typemap. The text lies in value or in scratch.
func (c *Column) Text(scratch *[]byte, value []byte) []byte {
	if c.text == nil {
		return value
	}
	*scratch = c.text(c, (*scratch)[:0], value)
	return *scratch
}
