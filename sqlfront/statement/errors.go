package statement

import (
	"strings"
	"time"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/replicator/control"
)

const pruneUsage = " ERRORS {ALL | server:number | BEFORE 'time' [AFTER 'time']} [REVIEWED]"

func reviewErrors(p *parser) Statement {
	var c control.ReviewErrors
	p.expect("ERRORS")
	for more := p.more(); more; more = p.accept(",") {
		c.Only = append(c.Only, p.errorRef())
	}
	return Do{c}
}

func pruneErrors(p *parser) Statement {
	p.expect("ERRORS")
	c := control.PruneErrors{Reviewed: !p.seesErrorRef() && p.once("REVIEWED")}
	switch {
	case p.seesErrorRef():
		c.Only = []control.ErrorRef{p.errorRef()}
	case p.sees("BEFORE"), p.sees("AFTER"):
		p.period(&c)
	case !p.accept("ALL"):
		p.fail("ALL, server:number or BEFORE")
	}
	c.Reviewed = p.once("REVIEWED") || c.Reviewed
	return Do{c}
}

func (p *parser) seesErrorRef() bool {
	ahead := p.cursor
	name := ahead.advance()
	return (name.kind == tokenWord || name.kind == tokenName) && ahead.sees(":")
}

func (p *parser) errorRef() control.ErrorRef {
	if !p.seesErrorRef() {
		p.fail("server:number")
	}
	server := p.advance().value
	p.advance()
	return control.ErrorRef{Server: server, Seq: number(p, "an errorseqnum from syscdrerror", positive)}
}

func (p *parser) period(c *control.PruneErrors) {
	for more := true; more; {
		switch {
		case p.once("BEFORE"):
			c.Before = parsed(p, "a time", parseTime)
		case p.once("AFTER"):
			c.After = parsed(p, "a time", parseTime)
		default:
			more = false
		}
	}
	switch {
	case c.Before.IsZero():
		p.stop(catalog.Errorf(catalog.CodeNoPruneTime, "AFTER needs an upper time: add BEFORE 'time'"))
	case c.After.After(c.Before):
		p.stop(catalog.Errorf(catalog.CodeBadTime, "the time after AFTER is later than the one after BEFORE, so nothing lies between them: swap them"))
	}
}

// parseTime also takes the fractions of a second that sysmaster prints.
func parseTime(text string) (time.Time, error) {
	for _, layout := range []string{time.DateTime, "2006-01-02 15:04", time.DateOnly} {
		if t, err := time.Parse(layout, strings.Join(strings.Fields(text), " ")); err == nil && !t.IsZero() {
			return t, nil
		}
	}
	return time.Time{}, catalog.Errorf(catalog.CodeBadTime, "%.40q is not a time: write 'YYYY-MM-DD', 'YYYY-MM-DD HH:MM' or 'YYYY-MM-DD HH:MM:SS', in UTC", text)
}

// plain is the rule of a statement that has only its head.
func plain(command control.Command) func(*parser) Statement {
	return func(*parser) Statement { return Do{command} }
}
