package typemap

import (
	"bytes"
	"math"
	"strconv"
	"time"
)

// A date is counted in days, and a timestamp in microseconds, since 2000.
const (
	// Past and Future are the infinite dates and timestamps.
	Past   = math.MinInt64
	Future = math.MaxInt64

	SecondsPerDay = 24 * 60 * 60
	microsPerDay  = SecondsPerDay * 1_000_000
	// EpochDay is 2000-01-01, in days since 1970.
	EpochDay = 10957

	// PostgreSQL's dates lie in [FirstDay, EndDay), and its timestamps end at endTimestampDay.
	FirstDay        = -2451545
	EndDay          = 2145031949
	endTimestampDay = 106751983

	// fullPrecision is the number of digits after the second in a type that states none.
	fullPrecision = 6
)

// Endless reports whether a date or timestamp is infinite.
func Endless(i int64) bool { return i == Past || i == Future }

// Midnight returns the timestamp of a date. A date beyond all timestamps still precedes infinity.
func Midnight(day int64) int64 {
	switch {
	case Endless(day):
		return day
	case day >= endTimestampDay:
		return Future - 1
	}
	return day * microsPerDay
}

// timeText is the unread part of a date or time.
type timeText struct {
	rest []byte
	bad  bool
}

func (t *timeText) skip(prefix string) (found bool) {
	t.rest, found = bytes.CutPrefix(t.rest, []byte(prefix))
	return found
}

// number reads a number of fewest to most digits, that is at most limit.
func (t *timeText) number(fewest, most int, limit int64) (n int64) {
	digits := 0
	for ; digits < min(most, len(t.rest)) && t.rest[digits]-'0' <= 9; digits++ {
		n = n*10 + int64(t.rest[digits]-'0')
	}
	t.rest, t.bad = t.rest[digits:], t.bad || digits < fewest || n > limit
	return n
}

// part reads a separator and two digits.
func (t *timeText) part(separator string, limit int64) int64 {
	t.bad = !t.skip(separator) || t.bad
	return t.number(2, 2, limit)
}

func (t *timeText) date(beforeChrist bool) int64 {
	year, month, day := t.number(4, 7, math.MaxInt32), t.part("-", 12), t.part("-", 31)
	t.bad = t.bad || year == 0 || month == 0
	if beforeChrist {
		year = 1 - year
	}
	date := time.Date(int(year), time.Month(month), int(day), 0, 0, 0, 0, time.UTC)
	t.bad = t.bad || date.Day() != int(day)
	return date.Unix()/SecondsPerDay - EpochDay
}

// clock reads HH:MM[:SS[.ffffff]], as microseconds.
func (t *timeText) clock() int64 {
	micros := (t.number(2, 2, 23)*60 + t.part(":", 59)) * 60e6
	if !t.skip(":") {
		return micros
	}
	if micros += t.number(2, 2, 59) * 1e6; !t.skip(".") {
		return micros
	}
	before := len(t.rest)
	fraction := t.number(1, fullPrecision, 1e6)
	micros += fraction * int64(math.Pow10(fullPrecision-before+len(t.rest)))
	t.rest = bytes.TrimLeft(t.rest, "0")
	return micros
}

// offset reads nothing, Z, or ±HH[[:]MM], as microseconds.
func (t *timeText) offset() int64 {
	sign := int64(1)
	if t.skip("-") {
		sign = -1
	} else if t.skip("Z") || !t.skip("+") {
		return 0
	}
	minutes := t.number(2, 2, 15) * 60
	if len(t.rest) > 0 {
		t.skip(":")
		minutes += t.number(2, 2, 59)
	}
	return sign * minutes * 60e6
}

// ParseTime reads a Date, Timestamp or Timestamptz in ISO 8601. It refuses the parts that the type would ignore.
func ParseTime(text []byte, name string) (_ int64, ok bool) {
	switch {
	case bytes.EqualFold(text, []byte("infinity")):
		return Future, true
	case bytes.EqualFold(text, []byte("-infinity")):
		return Past, true
	}
	text, beforeChrist := bytes.CutSuffix(text, []byte(" BC"))
	t := timeText{rest: text}
	day := t.date(beforeChrist)
	if name == Date {
		return day, !t.bad && len(t.rest) == 0 && day >= FirstDay && day < EndDay
	}
	micros := Midnight(day)
	if t.skip(" ") || t.skip("T") {
		if micros += t.clock(); name == Timestamptz {
			micros -= t.offset()
		}
	}
	return micros, !t.bad && len(t.rest) == 0 && day >= FirstDay && day < endTimestampDay
}

func toDay(dst, text []byte, to dataType) (_ []byte, ok bool) {
	if day, ok := ParseTime(text, Date); ok && to.family == Dates {
		return appendDate(dst, day), true
	}
	micros, ok := ParseTime(text, Timestamptz)
	if to.family == Dates {
		return appendDate(dst, micros/microsPerDay), ok && micros%microsPerDay == 0
	}
	return appendTimestamp(dst, micros, to.Type), ok && (Endless(micros) || precise(micros, to))
}

func toTime(dst, text []byte, to dataType) (_ []byte, ok bool) {
	if string(text) == "24:00:00" {
		return append(dst, text...), true
	}
	t := timeText{rest: text}
	micros := t.clock()
	return appendClock(dst, micros), !t.bad && len(t.rest) == 0 && precise(micros, to)
}

// precise reports whether a type keeps all the digits of a time.
func precise(micros int64, to dataType) bool {
	digits, limited := Size(to.Column)
	return !limited || digits >= fullPrecision || micros%int64(math.Pow10(fullPrecision-digits)) == 0
}

func appendDate(dst []byte, day int64) []byte {
	if Endless(day) {
		return appendEndless(dst, day)
	}
	dst, era := appendDay(dst, day)
	return append(dst, era...)
}

func appendTimestamp(dst []byte, micros int64, name string) []byte {
	if Endless(micros) {
		return appendEndless(dst, micros)
	}
	clock := (micros%microsPerDay + microsPerDay) % microsPerDay
	dst, era := appendDay(dst, (micros-clock)/microsPerDay)
	if dst = appendClock(append(dst, ' '), clock); name == Timestamptz {
		dst = append(dst, "+00"...)
	}
	return append(dst, era...)
}

func appendEndless(dst []byte, i int64) []byte {
	if i == Past {
		dst = append(dst, '-')
	}
	return append(dst, "infinity"...)
}

// appendDay also returns what must end the value.
func appendDay(dst []byte, day int64) (_ []byte, era string) {
	year, month, date := time.Unix((day+EpochDay)*SecondsPerDay, 0).UTC().Date()
	if year <= 0 {
		year, era = 1-year, " BC"
	}
	dst = append(appendPadded(dst, int64(year), 4), '-')
	return appendPadded(append(appendPadded(dst, int64(month), 2), '-'), int64(date), 2), era
}

func appendClock(dst []byte, micros int64) []byte {
	dst = append(appendPadded(dst, micros/3600e6, 2), ':')
	dst = appendPadded(append(appendPadded(dst, micros/60e6%60, 2), ':'), micros/1e6%60, 2)
	if micros%1e6 == 0 {
		return dst
	}
	return bytes.TrimRight(appendPadded(append(dst, '.'), micros%1e6, fullPrecision), "0")
}

func appendPadded(dst []byte, n int64, width int) []byte {
	var room [20]byte
	digits := strconv.AppendInt(room[:0], n, 10)
	return append(appendZeros(dst, width-len(digits)), digits...)
}
