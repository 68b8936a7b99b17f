package statement

import (
	"strconv"
	"time"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/replicator/control"
)

const (
	serverOptionsUsage = "[IDLE TIMEOUT minutes] [{ATS | RIS | SEND | RECEIVE} DIRECTORY 'dir'] [WHEN FULL {RESYNC | PAUSE}] [[SEND | RECEIVE] DATES 'mask'] " + labelsUsage
	createServerUsage  = " [IF NOT EXISTS] name [ID number] [{NONROOT | LEAF} PARENT server] " + serverOptionsUsage
	alterServerUsage   = " name {" + serverOptionsUsage + " [DROP TAG tag, ...] [UNSET name, ...] | MODE {PRIMARY | READONLY} | CONNECT | DISCONNECT | CONFIG key = {value | DEFAULT} | NEW TOKEN}"
)

func createServer(p *parser) Statement {
	c := control.CreateServer{IfNotExists: p.accept("IF NOT EXISTS"), Name: p.serverName()}
	for p.more() {
		switch {
		case p.once("ID"):
			c.Number = int(number(p, "an id from 1 to "+strconv.Itoa(catalog.MaxServerNumber), positive))
		case c.Placement.Parent == "" && (p.sees("NONROOT") || p.sees("LEAF")):
			c.Placement = p.placement()
		case !p.serverOption(&c.Options):
			p.fail("ID, one of NONROOT and LEAF, or an option")
		}
	}
	return Do{c}
}

func (p *parser) placement() catalog.Placement {
	kind := p.either("NONROOT", "LEAF")
	if !p.accept("PARENT") || !p.more() {
		p.stop(catalog.Errorf(catalog.CodeNeedsParent, "a server that is not a root needs a parent: write %s PARENT and the name of a root or nonroot", kind))
	}
	return catalog.Placement{Parent: p.serverName(), Leaf: kind == "LEAF"}
}

// serverOption reads an option of a server, if one comes next.
func (p *parser) serverOption(options *catalog.ServerOptions) bool {
	set := func(option catalog.ServerOption, value string) bool {
		if *options == nil {
			*options = catalog.ServerOptions{}
		}
		(*options)[option] = value
		return true
	}
	if p.once(string(catalog.OptionIdleTimeout)) {
		return set(catalog.OptionIdleTimeout, p.idleTimeout())
	}
	if p.once(string(catalog.OptionWhenFull)) {
		return set(catalog.OptionWhenFull, p.either(string(catalog.Resync), string(catalog.Pause)))
	}
	for _, option := range catalog.DirectoryOptions {
		if p.once(string(option)) {
			return set(option, p.quoted("a directory"))
		}
	}
	return p.dates(set) || p.labels(set)
}

func (p *parser) idleTimeout() string {
	if p.next.kind == tokenString {
		return parsed(p, "a duration", catalog.ParseIdleTimeout)
	}
	value, err := catalog.ParseIdleTimeout(p.run())
	if err != nil {
		p.stop(err)
	}
	return value
}

func alterServer(p *parser) Statement {
	name := p.serverName()
	switch {
	case p.accept("MODE"):
		return Do{control.SetModes{Server: name, Mode: map[string]catalog.Mode{"PRIMARY": catalog.Primary, "READONLY": catalog.Target}[p.either("PRIMARY", "READONLY")]}}
	case p.accept("CONFIG"):
		return p.configure(name)
	case p.accept("NEW"):
		p.expect("TOKEN")
		return Do{control.RenewServer{Name: name}}
	case p.accept("CONNECT"):
		return Do{control.ConnectServer{Name: name}}
	case p.accept("DISCONNECT"):
		return Do{control.ConnectServer{Name: name, Disconnect: true}}
	}
	c := control.AlterServer{Name: name}
	for p.more() || c.Options == nil && p.err == nil {
		if !p.serverOption(&c.Options) {
			p.fail("an option")
		}
	}
	return Do{c}
}

func suspend(resume bool) func(*parser) Statement {
	return func(p *parser) Statement {
		if !p.accept("SERVER") {
			return Do{control.Suspend{Object: p.object(), Resume: resume}}
		}
		c := control.SuspendServer{Name: p.serverName(), Resume: resume}
		if p.accept("FROM") {
			c.From = list(p, p.serverName)
		}
		return Do{c}
	}
}

// ServerDefinition returns a statement that would define a server again, with its options.
func ServerDefinition(c *catalog.Catalog, s catalog.Server) string {
	text := "CREATE SERVER " + s.Name + " ID " + strconv.Itoa(s.Number)
	if parent := c.Parent(s.ID); parent != 0 {
		text += clause(s.Leaf, "LEAF") + clause(!s.Leaf, "NONROOT") + " PARENT " + c.Server(parent).Name
	}
	if idle := c.IdleTimeout(s.ID); idle%time.Minute != 0 {
		text += " IDLE TIMEOUT " + quote(idle.String())
	} else if idle != 0 {
		text += " IDLE TIMEOUT " + strconv.Itoa(int(idle.Minutes()))
	}
	for _, option := range catalog.DirectoryOptions {
		dir := c.Option(s.ID, option)
		text += clause(dir != "", string(option)+" "+quote(dir))
	}
	return text + clause(c.WhenFull(s.ID) == catalog.Pause, "WHEN FULL PAUSE") + formatDates(c, s.ID) + formatLabels(c, s.ID)
}
