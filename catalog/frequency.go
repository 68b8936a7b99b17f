package catalog

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"time"
)

// Period is the kind of a Frequency, lettered as in syscdrrepl.
type Period string

// The periods.
const (
	Immediate Period = ""
	Interval  Period = "I"
	Daily     Period = "T"
	Weekly    Period = "W"
	Monthly   Period = "M"
)

// LastDay is the Day of a month's last.
const LastDay = -1

// Frequency says when a replicate's changes are sent. The zero value is at once.
type Frequency struct {
	Period Period        `json:",omitempty"`
	Every  time.Duration `json:",omitempty"`
	// Day is a weekday, from 0 for Sunday, or a day of the month.
	Day    int `json:",omitempty"`
	Hour   int `json:",omitempty"`
	Minute int `json:",omitempty"`
	// Zone names the time zone.
	Zone string `json:",omitempty"`
}

// Timed reports whether it names a time of day.
func (f Frequency) Timed() bool { return f.Period != Immediate && f.Period != Interval }

// The bounds of an interval.
const (
	minEvery = time.Second
	maxEvery = 32767 * time.Hour
)

var (
	everyPattern = regexp.MustCompile(`^(?:(\d{1,6}):([0-5]?\d)|(\d{1,7}))$`)
	atPattern    = regexp.MustCompile(`^(?:(\w+)\.)?([01]?\d|2[0-3]):([0-5]?\d)(?:\s+([\w+\-/]+))?$`)
)

// digits reads what a pattern has matched as a number, or nothing as zero.
func digits(text string) int {
	n, _ := strconv.Atoi(text)
	return n
}

// ParseEvery reads minutes, hours:minutes, or a duration such as 10s.
func ParseEvery(text string) (Frequency, error) {
	text = strings.TrimSpace(text)
	every, _ := time.ParseDuration(strings.ToLower(text)) // zero is refused below
	if m := everyPattern.FindStringSubmatch(text); m != nil {
		every = time.Duration(60*digits(m[1])+digits(m[2])+digits(m[3])) * time.Minute
	}
	if every < minEvery || every > maxEvery {
		return Frequency{}, Errorf(CodeFrequency, "bad interval %.40q: write minutes ('60'), hours and minutes ('5:45') or a duration ('10s'), from a second to %.0f hours", text, maxEvery.Hours())
	}
	return Frequency{Period: Interval, Every: every}, nil
}

// ParseAt reads [day.]hour:minute, which the name of a time zone may follow.
func ParseAt(text string) (Frequency, error) {
	m := atPattern.FindStringSubmatch(strings.TrimSpace(text))
	if m == nil {
		return Frequency{}, badTime(text)
	}
	f := Frequency{Hour: digits(m[2]), Minute: digits(m[3]), Zone: m[4]}
	if f.Period, f.Day = parseDay(m[1]); f.Period == Immediate {
		return Frequency{}, badTime(text)
	}
	if _, err := time.LoadLocation(f.Zone); err != nil {
		return Frequency{}, Errorf(CodeBadTime, "unknown time zone %.60q: write one such as Europe/Rome, or none for this server's", f.Zone)
	}
	return f, nil
}

func badTime(text string) error {
	return Errorf(CodeBadTime, "bad time %.60q: write '4:40' for daily, 'Sunday.18:40' for weekly, '1.3:00' for monthly, or 'L.17:00' for a month's last day", text)
}

func parseDay(text string) (Period, int) {
	for day := time.Sunday; day <= time.Saturday; day++ {
		if strings.EqualFold(text, day.String()) || strings.EqualFold(text, day.String()[:3]) {
			return Weekly, int(day)
		}
	}
	switch day := digits(text); {
	case text == "":
		return Daily, 0
	case strings.EqualFold(text, "L"):
		return Monthly, LastDay
	case day >= 1 && day <= 31:
		return Monthly, day
	}
	return Immediate, 0
}

// String spells the frequency as an option.
func (f Frequency) String() string {
	day := ""
	switch {
	case f.Period == Immediate:
		return "IMMEDIATE"
	case f.Period == Interval && f.Every%time.Minute != 0:
		return fmt.Sprintf("EVERY '%v'", f.Every)
	case f.Period == Interval:
		return fmt.Sprintf("EVERY '%d:%02d'", f.Every/time.Hour, f.Every%time.Hour/time.Minute)
	case f.Period == Weekly:
		day = time.Weekday(f.Day).String() + "."
	case f.Day == LastDay:
		day = "L."
	case f.Period == Monthly:
		day = strconv.Itoa(f.Day) + "."
	}
	return fmt.Sprintf("AT '%s'", strings.TrimSpace(fmt.Sprintf("%s%d:%02d %s", day, f.Hour, f.Minute, f.Zone)))
}

// Next returns the first time to send after a moment. Intervals are counted from since.
func (f Frequency) Next(since, after time.Time) time.Time {
	switch f.Period {
	case Immediate:
		return after
	case Interval:
		return since.Add(max(after.Sub(since), 0).Truncate(f.Every) + f.Every)
	}
	zone, err := time.LoadLocation(f.Zone)
	if err != nil {
		zone = time.UTC // only a zone newer than this release's list, on a machine that lacks it too
	}
	year, month, day := after.In(zone).Date()
	for ; ; day++ {
		reading := time.Date(year, month, day, f.Hour, f.Minute, 0, 0, time.UTC)
		if at := firstReading(reading, zone); f.fallsOn(reading) && at.After(after) {
			return at
		}
	}
}

// fallsOn takes a day that a month lacks for its last.
func (f Frequency) fallsOn(date time.Time) bool {
	switch last := date.AddDate(0, 0, 1).Day() == 1; f.Period {
	case Weekly:
		return int(date.Weekday()) == f.Day
	case Monthly:
		return date.Day() == f.Day || last && (f.Day == LastDay || f.Day > date.Day())
	}
	return true
}

// firstReading returns the first moment at which a zone's clocks show a reading, which
// is given as if in UTC, or jump past it. So a time that is repeated counts once.
func firstReading(reading time.Time, zone *time.Location) time.Time {
	for at := reading.Add(-24 * time.Hour).In(zone); ; {
		_, offset := at.Zone()
		_, end := at.ZoneBounds()
		if shown := reading.Add(-time.Duration(offset) * time.Second); shown.Before(at) {
			return at
		} else if end.IsZero() || shown.Before(end) {
			return shown
		}
		at = end
	}
}
