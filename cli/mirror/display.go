package mirror

import (
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"
	"time"

	"cdr.example/cdr/sqlfront/client"
)

// statusPause is how often figures are repeated where they cannot be rewritten.
const statusPause = 10 * time.Second

// display writes lines that stay, and below them a status that a terminal rewrites.
type display struct {
	out      io.Writer
	terminal bool
	// open is set while the cursor is on a status line.
	open    bool
	last    status
	printed time.Time
}

// status is the state of all lanes. Only its figures change from moment to moment.
type status struct{ states, figures, troubles string }

const eraseLine = "\r\x1b[K"

func (d *display) say(format string, args ...any) {
	if d.open {
		fmt.Fprint(d.out, eraseLine)
	}
	d.open = false
	fmt.Fprintln(d.out, reworded.Replace(fmt.Sprintf(format, args...)))
}

// ofTheCopy matches the notes on copies and comparisons, which the mirror reports in its own way.
var ofTheCopy = regexp.MustCompile(`syscdrjob|GROUP ` + Name)

// notes says what was altered in the databases, and what is waited for.
func (d *display) notes(outcomes []client.Outcome) {
	said := map[string]bool{"": true}
	for _, o := range outcomes {
		for note := range strings.SplitSeq(o.Note, "; ") {
			if !said[note] && !ofTheCopy.MatchString(note) {
				said[note] = true
				d.say("%s: %s", strings.Replace(o.Participant, "@"+Name+":", " ", 1), note)
			}
		}
	}
}

func (d *display) status(now status) {
	switch {
	case d.terminal:
		// It is cut to the narrowest usual terminal, because a line that wraps cannot be erased.
		fmt.Fprintf(d.out, "%s%.79s", eraseLine, now.figures)
		d.open = true
	case now.states != d.last.states || time.Since(d.printed) >= statusPause:
		d.printed = time.Now()
		d.say("%s %s", d.printed.Format(time.TimeOnly), now.figures)
	}
	if now.troubles != "" && now.troubles != d.last.troubles {
		d.say("%s", strings.TrimSpace(now.troubles))
	}
	d.last = now
}

// describe sums up lanes, and the copies and comparisons that are under way.
func describe(lanes []client.Lane, jobs []client.Job) (s status) {
	var parts []string
	for _, l := range lanes {
		part := "to " + l.TargetDatabase + ": " + l.State
		switch {
		case l.State == "COPYING":
			part += ", " + progress(client.Latest(jobs))
		case l.LagMilliseconds != nil:
			part += fmt.Sprintf(", lag %v, %d queued", time.Duration(*l.LagMilliseconds)*time.Millisecond, l.QueuedTransactions)
		}
		switch l.State {
		case "BEHIND":
			part += ": " + l.Reason
		case "NEEDS SYNC":
			l.Fix = overwriteHint
		}
		if l.Fix != "" || impasses[l.State].code != 0 {
			s.troubles += trouble(l) + "\n"
		}
		s.states, parts = s.states+l.State+" ", append(parts, part)
	}
	if slices.ContainsFunc(jobs, checking) {
		checks := slices.DeleteFunc(slices.Clone(jobs), func(j client.Job) bool { return j.Kind != kindCheck })
		s.states, parts = s.states+kindCheck, append([]string{"comparing " + progress(checks)}, parts...)
	}
	s.figures = strings.Join(parts, "; ")
	return s
}

func progress(jobs []client.Job) string {
	var finished int
	var done, total int64
	for _, j := range jobs {
		if done, total = done+j.RowsDone, total+max(j.RowsDone, j.RowsTotal); j.State == client.JobDone {
			finished++
		}
	}
	return fmt.Sprintf("%d of %s, %s (%d%%)", finished, count(int64(len(jobs)), "table"), count(done, "row"), 100*done/max(total, 1))
}

func trouble(l client.Lane) string { return strings.TrimSuffix(l.Reason+": "+l.Fix, ": ") }

func count(n int64, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
