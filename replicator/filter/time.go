package filter

import (
	"bytes"
	"math"
	"time"
)

const (
	// past and future are the infinite dates and timestamps.
	past   = math.MinInt64
	future = math.MaxInt64

	secondsPerDay = 24 * 60 * 60
	microsPerDay  = secondsPerDay * 1_000_000
	// epochDay is 2000-01-01, in days since 1970.
	epochDay = 10957

	// PostgreSQL's dates lie in [firstDay, endDay), and its timestamps end at endTimestampDay.
	firstDay        = -2451545
	endDay          = 2145031949
	endTimestampDay = 106751983
)

func endless(i int64) bool { return i == past || i == future }

// midnight returns the timestamp of a date. A date beyond all timestamps still precedes infinity.
func midnight(day int64) int64 {
	switch {
	case endless(day):
		return day
	case day >= endTimestampDay:
		return future - 1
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
	return date.Unix()/secondsPerDay - epochDay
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
	fraction := t.number(1, 6, 1e6)
	return micros + fraction*int64(math.Pow10(6-before+len(t.rest)))
}

// offset reads nothing, Z, or ±HH[:MM], as microseconds.
func (t *timeText) offset() int64 {
	sign := int64(1)
	if t.skip("-") {
		sign = -1
	} else if t.skip("Z") || !t.skip("+") {
		return 0
	}
	minutes := t.number(2, 2, 15) * 60
	if len(t.rest) > 0 {
		minutes += t.part(":", 59)
	}
	return sign * minutes * 60e6
}

// parseTime reads a date or timestamp in ISO 8601. It refuses the parts that the kind would ignore.
func parseTime(text []byte, k kind) (_ int64, ok bool) {
	switch {
	case bytes.EqualFold(text, []byte("infinity")):
		return future, true
	case bytes.EqualFold(text, []byte("-infinity")):
		return past, true
	}
	text, beforeChrist := bytes.CutSuffix(text, []byte(" BC"))
	t := timeText{rest: text}
	day := t.date(beforeChrist)
	if k == kindDate {
		return day, !t.bad && len(t.rest) == 0 && day >= firstDay && day < endDay
	}
	micros := midnight(day)
	if t.skip(" ") || t.skip("T") {
		if micros += t.clock(); k == kindTimestamptz {
			micros -= t.offset()
		}
	}
	return micros, !t.bad && len(t.rest) == 0 && day >= firstDay && day < endTimestampDay
}

// fields holds what extract can take from a date.
var fields = map[string]func(time.Time) int{
	"year": func(t time.Time) int {
		if t.Year() <= 0 {
			return t.Year() - 1 // there is no year 0
		}
		return t.Year()
	},
	"quarter": func(t time.Time) int { return (int(t.Month()) + 2) / 3 },
	"month":   func(t time.Time) int { return int(t.Month()) },
	"day":     time.Time.Day,
	"dow":     func(t time.Time) int { return int(t.Weekday()) },
}

func (b *binder) extract(name string, from expr) expr {
	if !from.isTime() {
		return b.refuse("extract needs a date or a timestamp, not %s", from)
	}
	field, out := fields[name], new(value)
	return derived(kindNumeric.dataType(), func() *value {
		v := from.eval()
		switch {
		case v == nil || endless(v.i) && name != "year":
			return nil
		case endless(v.i):
			setSpecial(&out.d, math.Inf(int(v.i>>32)))
		case from.kind == kindDate:
			out.d.SetInt64(int64(field(time.Unix((v.i+epochDay)*secondsPerDay, 0).UTC())))
		default:
			out.d.SetInt64(int64(field(time.Unix(v.i/1e6+epochDay*secondsPerDay, v.i%1e6*1e3).UTC())))
		}
		return out
	}, from)
}

// dateArithmetic adds days to a date or takes them from it, or counts the days between two.
func (b *binder) dateArithmetic(operator string, x, y expr) expr {
	if operator == "+" && y.kind == kindDate {
		x, y = y, x
	}
	switch {
	case x.kind != kindDate:
	case operator == "-" && y.kind == kindDate:
		return b.binary(kindInt4, x, y, func(out, x, y *value) error {
			out.i = x.i - y.i
			return overflowIf(endless(x.i) || endless(y.i))
		})
	case (operator == "+" || operator == "-") && (y.kind == kindInt2 || y.kind == kindInt4):
		sign := map[string]int64{"+": 1, "-": -1}[operator]
		return b.binary(kindDate, x, y, func(out, x, y *value) error {
			if out.i = x.i; endless(x.i) {
				return nil
			}
			out.i += sign * y.i
			return overflowIf(out.i < firstDay || out.i >= endDay)
		})
	}
	return b.refuse("%s cannot be applied to %s and %s", operator, x, y)
}
