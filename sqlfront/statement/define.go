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
		case p.option(&c.Options.Options):
		case p.once("FOR TABLES"):
			c.Tables = list(p, pattern)
		case p.once("EXCEPT"):
			c.Except = list(p, pattern)
		case !p.sees("ON EVENT") && p.once("ON"):
			c.Members = p.participants(catalog.ParseGroupMember)
		case c.Tables == nil:
			p.fail("FOR TABLES")
		default:
			p.fail("a comma, EXCEPT, ON or an option")
		}
	}
	return Do{c}
}

// specParser is catalog.ParseParticipant or catalog.ParseGroupMember.
type specParser func(catalog.Mode, string) (catalog.ParticipantSpec, error)

func (p *parser) participants(parse specParser) []catalog.ParticipantSpec {
	return list(p, func() catalog.ParticipantSpec {
		mode := catalog.Primary
		if !p.accept("PRIMARY") && p.accept("TARGET") {
			mode = catalog.Target
		}
		spec := p.participant(parse, mode)
		spec.AsOwner = p.accept("AS OWNER")
		return spec
	})
}

func (p *parser) participant(parse specParser, mode catalog.Mode) catalog.ParticipantSpec {
	return parsed(p, "a participant", func(text string) (catalog.ParticipantSpec, error) { return parse(mode, text) })
}

func alter(kind catalog.Kind, parse specParser) func(*parser) Statement {
	return func(p *parser) Statement {
		c := control.Alter{Object: p.named(kind)}
		if ahead := *p; ahead.option(new(catalog.Options)) {
			p.unsupported("an option")
		}
		c.Drop = p.either("ADD", "DROP") == "DROP"
		if kind == catalog.KindGroup && p.seesReplicateName() {
			p.unsupported("a list of replicates or TABLES")
		}
		if c.Drop {
			c.Participants = list(p, func() catalog.ParticipantSpec { return p.participant(parse, "") })
		} else {
			c.Participants = p.participants(parse)
		}
		return Do{c}
	}
}

func (p *parser) seesReplicateName() bool {
	return p.next.kind == tokenName || p.next.kind == tokenWord && !p.sees("PRIMARY") && !p.sees("TARGET")
}
