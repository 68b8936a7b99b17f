package catalog

import (
	"testing"
	"time"
	_ "time/tzdata"

	"pgregory.net/rapid"
)

// nextByTheMinute watches a clock, and fires when it first shows, or has passed, the time on a day that counts.
func nextByTheMinute(f Frequency, after time.Time, zone *time.Location) time.Time {
	fired := map[string]bool{}
	for at := after.Add(-48 * time.Hour).Truncate(time.Minute); ; at = at.Add(time.Minute) {
		clock := at.In(zone)
		days := time.Date(clock.Year(), clock.Month()+1, 0, 0, 0, 0, 0, time.UTC).Day()
		counts := f.Period == Daily || f.Period == Weekly && int(clock.Weekday()) == f.Day ||
			f.Period == Monthly && (clock.Day() == min(f.Day, days) || f.Day == LastDay && clock.Day() == days)
		if !counts || 60*clock.Hour()+clock.Minute() < 60*f.Hour+f.Minute || fired[clock.Format(time.DateOnly)] {
			continue
		}
		if fired[clock.Format(time.DateOnly)] = true; at.After(after) {
			return at
		}
	}
}

func TestSchedulesFollowTheWallClock(t *testing.T) {
	// Each is shortly before a change of clocks somewhere, or the end of a February.
	moments := []string{"2027-03-13", "2027-11-06", "2027-03-27", "2027-10-30", "2027-04-02", "2027-10-01", "2027-02-27", "2028-02-27"}
	rapid.Check(t, func(t *rapid.T) {
		f, err := ParseAt(rapid.SampledFrom([]string{"", "", "Sun.", "saturday.", "1.", "14.", "29.", "31.", "L."}).Draw(t, "day") +
			rapid.StringMatching(`[0-3]:[0-5][05]|17:00`).Draw(t, "time") + " " +
			rapid.SampledFrom([]string{"UTC", "America/New_York", "Europe/Rome", "Australia/Lord_Howe", "America/Havana"}).Draw(t, "zone"))
		if err != nil {
			t.Fatal(err)
		}
		zone, _ := time.LoadLocation(f.Zone)
		day, _ := time.Parse(time.DateOnly, rapid.SampledFrom(moments).Draw(t, "moment"))
		after := day.Add(time.Duration(rapid.IntRange(0, 48*60).Draw(t, "minutes")) * time.Minute)
		for range 3 {
			got, want := f.Next(time.Time{}, after), nextByTheMinute(f, after, zone)
			if !got.Equal(want) {
				t.Fatalf("%s after %v: got %v, want %v", f, after.In(zone), got.In(zone), want.In(zone))
			}
			after = got
		}
	})
}

func TestIntervalsDoNotDrift(t *testing.T) {
	since := time.Unix(1e9, 7)
	for text, want := range map[string]time.Duration{"60": 3 * time.Hour, "0:45": 135 * time.Minute, " 10S ": 2*time.Hour + 10*time.Second, "5:45": 345 * time.Minute} {
		f, err := ParseEvery(text)
		if err != nil {
			t.Fatal(err)
		}
		if got := f.Next(since, since.Add(2*time.Hour)).Sub(since); got != want {
			t.Errorf("%s: got %v, want %v", text, got, want)
		}
	}
}
