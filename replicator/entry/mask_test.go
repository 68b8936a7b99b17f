package entry

import (
	"math/rand/v2"
	"testing"
	"time"

	"cdr.example/cdr/catalog"
)

func TestMasksAgreeWithLayouts(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for text, layout := range map[string]string{
		"ymd": time.DateTime, "MDY": "01/02/2006 15:04:05", "dmy": "02/01/2006 15:04:05", "yyyymmdd": "20060102 15:04:05",
		"DD-MON-YYYY": "02-Jan-2006 15:04:05", "HH24:MI:SS DD.MM.YYYY": "15:04:05 02.01.2006", "yyyy-MM-ddTHH:mm:ss": "2006-01-02T15:04:05",
	} {
		mask, err := ParseMask(text)
		if err != nil {
			t.Fatal(err)
		}
		for range 1000 {
			when := time.Date(1+random.IntN(9998), 1, 1, 0, 0, random.IntN(366*86400), 0, time.UTC)
			printed := when.Format(time.DateTime)
			written, _ := mask.Write(printed)
			if read, ok := mask.Read(written); written != when.Format(layout) || read != printed || !ok {
				t.Fatalf("%s writes %s as %q, and reads that as %q", text, printed, written, read)
			}
		}
	}
}

func TestMasksNeverGuess(t *testing.T) {
	for _, c := range []struct{ mask, text, want string }{
		{"dmy", "1.2.2024", "2024-02-01"},
		{"dmy", "01/02/2024 10:00:00.5+02", "2024-02-01 10:00:00.5+02"},
		{"dmy", "2024-02-01", ""},
		{"dmy", "01/02/24", ""},
		{"dmy", "30/02/2024", ""},
		{"dmy", "01/02/2024 BC", ""},
		{"dmy", "", ""},
		{"mdy", "13/01/2024", ""},
		{"DD.MM.YYYY", "01/02/2024", ""},
		{"DD MON YYYY", "01 Foo 2024", ""},
		{"DD.MM.YYYY HH:MI", "01.02.2024 10:30.5", ""},
	} {
		mask, _ := ParseMask(c.mask)
		if got, ok := mask.Read(c.text); ok != (c.want != "") || ok && got != c.want {
			t.Errorf("%s reads %q as %q, %v", c.mask, c.text, got, ok)
		}
	}
	mask, _ := ParseMask("DD.MM.YYYY HH:MI")
	for _, printed := range []string{"2024-02-01 10:30:01", "2024-02-01 10:30:00.5", "infinity", "0044-03-15 BC", "10000-01-01"} {
		if got, ok := mask.Write(printed); ok {
			t.Errorf("%s is written as %q", printed, got)
		}
	}
	for _, text := range []string{"dm", "DD/MM/YY", "YYYY-MM", "YYYY-MM-DD-DD", "YYYY-MM-DD HH", "YYYY-MM-DD MI:SS", "YYYY-MM-DD x", "YYYY-MM-DD\xff"} {
		if _, err := ParseMask(text); catalog.CodeOf(err) != catalog.CodeBadTime {
			t.Errorf("mask %q: %v", text, err)
		}
	}
}
