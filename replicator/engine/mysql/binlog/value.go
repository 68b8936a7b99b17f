package binlog

import (
	"encoding/binary"
	"math"
	"strconv"
	"time"

	"github.com/go-mysql-org/go-mysql/mysql"
	"github.com/go-mysql-org/go-mysql/replication"

	"cdr.example/cdr/replicator/typemap"
)

func littleEndian(data []byte) (n uint64) {
	for i, b := range data {
		n |= uint64(b) << (8 * i)
	}
	return n
}

func bigEndian(data []byte) (n uint64) {
	for _, b := range data {
		n = n<<8 | uint64(b)
	}
	return n
}

// appendDigits spells n in exactly so many digits.
func appendDigits(dst []byte, n uint64, digits int) []byte {
	dst = append(dst, "000000000"[:digits]...)
	for i := len(dst) - 1; n > 0 && digits > 0; i, n, digits = i-1, n/10, digits-1 {
		dst[i] += byte(n % 10)
	}
	return dst
}

func (c *Column) integer(dst, value []byte) []byte {
	n, spare := littleEndian(value), 64-8*len(value)
	if c.Type.Unsigned {
		return strconv.AppendUint(dst, n, 10)
	}
	return strconv.AppendInt(dst, int64(n<<spare)>>spare, 10)
}

func (*Column) bits(dst, value []byte) []byte { return strconv.AppendUint(dst, bigEndian(value), 10) }

func (*Column) year(dst, value []byte) []byte {
	if value[0] == 0 {
		return append(dst, '0')
	}
	return strconv.AppendInt(dst, 1900+int64(value[0]), 10)
}

func (*Column) float(dst, value []byte) []byte {
	if len(value) == 4 {
		return typemap.AppendFloat(dst, float64(math.Float32frombits(binary.LittleEndian.Uint32(value))), 32)
	}
	return typemap.AppendFloat(dst, math.Float64frombits(binary.LittleEndian.Uint64(value)), 64)
}

// A decimal is stored in words of nine digits, outwards from the point. Its first bit is set
// if it is not negative, and otherwise all its bits are inverted.
const wordDigits = 9

func decimalWidth(digits int) int {
	return digits/wordDigits*4 + [wordDigits]int{0, 1, 1, 2, 2, 3, 3, 4, 4}[digits%wordDigits]
}

func (c *Column) decimal(dst, value []byte) []byte {
	var invert byte
	if value[0]&0x80 == 0 {
		invert, dst = 0xff, append(dst, '-')
	}
	sign := byte(0x80)
	word := func(digits int) {
		var n uint64
		for _, b := range value[:decimalWidth(digits)] {
			n, sign = n<<8|uint64(b^invert^sign), 0
		}
		dst, value = appendDigits(dst, n, digits), value[decimalWidth(digits):]
	}
	start, whole := len(dst), c.Type.Size-c.Type.Scale
	dst = append(dst, '0')
	for word(whole % wordDigits); whole >= wordDigits; whole -= wordDigits {
		word(wordDigits)
	}
	first := start
	for first < len(dst)-1 && dst[first] == '0' {
		first++
	}
	if dst = append(dst[:start], dst[first:]...); c.Type.Scale > 0 {
		dst = append(dst, '.')
	}
	for left := c.Type.Scale; left > 0; left -= wordDigits {
		word(min(left, wordDigits))
	}
	return dst
}

func appendDate(dst []byte, year, month, day uint64) []byte {
	dst = appendDigits(append(appendDigits(dst, year, 4), '-'), month, 2)
	return appendDigits(append(dst, '-'), day, 2)
}

// appendClock spells a time of day, or a longer one. The fraction has two digits for each of its bytes.
func appendClock(dst []byte, hour, minute, second, fraction uint64, fractionBytes int) []byte {
	dst = appendDigits(dst, hour, 2+int(min(hour/100, 1)))
	dst = appendDigits(append(appendDigits(append(dst, ':'), minute, 2), ':'), second, 2)
	if fractionBytes == 0 {
		return dst
	}
	return appendDigits(append(dst, '.'), fraction, 2*fractionBytes)
}

func (*Column) date(dst, value []byte) []byte {
	n := littleEndian(value)
	return appendDate(dst, n>>9, n>>5&15, n&31)
}

func (*Column) datetime(dst, value []byte) []byte {
	n := bigEndian(value[:5]) &^ (1 << 39)
	dst = append(appendDate(dst, n>>22/13, n>>22%13, n>>17&31), ' ')
	return appendClock(dst, n>>12&31, n>>6&63, n&63, bigEndian(value[5:]), len(value)-5)
}

func (*Column) timestamp(dst, value []byte) []byte {
	seconds, fraction := bigEndian(value[:4]), bigEndian(value[4:])
	if seconds|fraction == 0 {
		return append(dst, "0000-00-00 00:00:00"...)
	}
	year, month, day := time.Unix(int64(seconds), 0).UTC().Date()
	dst = append(appendDate(dst, uint64(year), uint64(month), uint64(day)), ' ')
	return appendClock(dst, seconds/3600%24, seconds/60%60, seconds%60, fraction, len(value)-4)
}

// time reads one number, fraction and all, which is stored with half its range added.
func (*Column) time(dst, value []byte) []byte {
	n, fractionBits := int64(bigEndian(value))-1<<(8*len(value)-1), 8*(len(value)-3)
	if n < 0 {
		n, dst = -n, append(dst, '-')
	}
	clock := uint64(n) >> fractionBits
	return appendClock(dst, clock>>12&1023, clock>>6&63, clock&63, uint64(n)&(1<<fractionBits-1), len(value)-3)
}

// label gives the empty text for the value that stands for a wrong one.
func (c *Column) label(dst, value []byte) []byte {
	if n := littleEndian(value); n > 0 && n <= uint64(len(c.names)) {
		return append(dst, c.names[n-1]...)
	}
	return dst
}

func (c *Column) labels(dst, value []byte) []byte {
	start, n := len(dst), littleEndian(value)
	for i, label := range c.names {
		if n>>i&1 == 0 {
			continue
		}
		if len(dst) > start {
			dst = append(dst, ',')
		}
		dst = append(dst, label...)
	}
	return dst
}

// documentReader returns an event for rows of one JSON value. Only a parser can make one that spells them as MySQL does.
func documentReader(parser *replication.BinlogParser) *replication.RowsEvent {
	header := make([]byte, headerSize)
	header[4], header[9] = byte(replication.WRITE_ROWS_EVENTv2), headerSize
	parsed, err := parser.Parse(header)
	if err != nil {
		panic(err)
	}
	rows, _ := parsed.Event.(*replication.RowsEvent)
	rows.ColumnCount, rows.ColumnBitmap1 = 1, []byte{1}
	rows.Table = &replication.TableMapEvent{ColumnCount: 1, ColumnType: []byte{mysql.MYSQL_TYPE_JSON}, ColumnMeta: []uint16{4}}
	return rows
}

// json gives the empty text, which no target takes as JSON, for a document that cannot be read.
func (c *Column) json(dst, value []byte) []byte {
	if len(value) == 0 {
		return append(dst, "null"...)
	}
	if c.document.DecodeData(0, append(binary.LittleEndian.AppendUint32([]byte{0}, uint32(len(value))), value...)) != nil {
		return dst
	}
	compact, _ := c.document.Rows[0][0].(string)
	for quoted, i := false, 0; i < len(compact); i++ {
		switch dst = append(dst, compact[i]); {
		case compact[i] == '\\':
			i++
			dst = append(dst, compact[i])
		case compact[i] == '"':
			quoted = !quoted
		case !quoted && (compact[i] == ',' || compact[i] == ':'):
			dst = append(dst, ' ')
		}
	}
	return dst
}
