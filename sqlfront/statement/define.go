package statement

import (
	"cdr.example/cdr/catalog"
	"cdr.example/cdr/replicator/control"
)

func createReplicate(p *parser) Statement {
	c := control.CreateReplicate{IfNotExists: p.accept("IF NOT EXISTS")}
	if ahead := p.cursor; ahead.accept("PRIMARY") && ahead.next.kind == tokenString {
		p.fail("the name of a replicate")
	}
	c.Name = p.name("replicate")
	for p.more() {
		switch {
		case p.option(&c.Options):
		case c.Participants == nil:
			c.Participants = p.participants(catalog.ParseParticipant)
		default:
			p.fail("a comma or an option")
		}
	}
	return Do{c}
}

func createGroup(p *parser) Statement {
	c := control.CreateGroup{IfNotExists: p.accept("IF NOT EXISTS")}
	c.Name = p.name("group")
	pattern := func() string { return p.quoted("a table pattern") }
	for p.more() || c.Tables == nil && p.err == nil {
		switch {
		case p.option(&c.Options):
		case p.once("FOR TABLES", c.Tables != nil):
			c.Tables = list(p, pattern)
		case p.once("EXCEPT", c.Except != nil):
			c.Except = list(p, pattern)
		case !p.sees("ON EVENT") && p.once("ON", c.Members != nil):
			c.Members = p.participants(catalog.ParseGroupMember)
		case c.Tables == nil:
			p.fail("FOR TABLES")
		default:
			p.fail("a comma, EXCEPT, ON or an option")
		}
	}
	return Do{c}
}

func (p *parser) participants(parse func(catalog.Mode, string) (catalog.ParticipantSpec, error)) []catalog.ParticipantSpec {
	return list(p, func() catalog.ParticipantSpec {
		mode := catalog.Primary
		if !p.accept("PRIMARY") && p.accept("TARGET") {
			mode = catalog.Target
		}
		spec, err := parse(mode, p.quoted("a participant"))
		if err != nil {
			p.stop(err)
		}
		return spec
	})
}

// impliedOptions state what is true of every replicate.
var impliedOptions = []string{"CONFLICT ALWAYS", "SCOPE ROW", "IMMEDIATE", "SEQUENTIAL", "NO FIRE TRIGGERS", "NO ATS", "NO RIS"}

// option reads an option, if one comes next.
func (p *parser) option(options *catalog.Options) bool {
	if phrase, ok := p.seesAny(impliedOptions); ok {
		return p.accept(phrase)
	}
	switch {
	case p.accept("CREATE TABLES"):
		options.CreateTables = true
	case p.once("ON ERROR", options.OnError != catalog.OnErrorUnstated):
		options.OnError = p.errorRule()
	default:
		return false
	}
	return true
}

func (p *parser) errorRule() catalog.ErrorRule {
	if p.accept("SPOOL") {
		return catalog.OnErrorSpool
	}
	if !p.accept("HALT") {
		p.fail("SPOOL or HALT")
	}
	return catalog.OnErrorHalt
}
