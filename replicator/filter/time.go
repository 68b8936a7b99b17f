package filter

import (
	"math"
	"time"

	"cdr.example/cdr/replicator/typemap"
)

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
		case v == nil || typemap.Endless(v.i) && name != "year":
			return nil
		case typemap.Endless(v.i):
			setSpecial(&out.d, math.Inf(int(v.i>>32)))
		case from.kind == kindDate:
			out.d.SetInt64(int64(field(time.Unix((v.i+typemap.EpochDay)*typemap.SecondsPerDay, 0).UTC())))
		default:
			out.d.SetInt64(int64(field(time.Unix(v.i/1e6+typemap.EpochDay*typemap.SecondsPerDay, v.i%1e6*1e3).UTC())))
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
			return overflowIf(typemap.Endless(x.i) || typemap.Endless(y.i))
		})
	case (operator == "+" || operator == "-") && (y.kind == kindInt2 || y.kind == kindInt4):
		sign := map[string]int64{"+": 1, "-": -1}[operator]
		return b.binary(kindDate, x, y, func(out, x, y *value) error {
			if out.i = x.i; typemap.Endless(x.i) {
				return nil
			}
			out.i += sign * y.i
			return overflowIf(out.i < typemap.FirstDay || out.i >= typemap.EndDay)
		})
	}
	return b.refuse("%s cannot be applied to %s and %s", operator, x, y)
}
