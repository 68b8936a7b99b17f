package statement

import (
	"strconv"
	"time"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/replicator/control"
	"cdr.example/cdr/replicator/status"
)

func joinDomain(p *parser) Statement {
	p.expect("DOMAIN")
	return Do{control.JoinDomain{Token: p.quoted("the token")}}
}

func dropServer(p *parser) Statement {
	return Do{control.DropServer{IfExists: p.accept("IF EXISTS"), Name: p.serverName(), Force: p.accept("FORCE")}}
}

func start(p *parser) Statement {
	c := control.Start{Object: p.object(), Servers: p.servers()}
	switch {
	case p.accept("WITHOUT"):
		p.expect("SYNC")
		c.Sync = catalog.SyncNone
	case p.accept("WITH"):
		p.expect("SYNC")
		p.expect("FROM")
		c.Sync, c.From = catalog.SyncReplace, p.serverName()
	}
	if c.Servers == nil {
		c.Servers = p.servers()
	}
	return Do{c}
}

func stop(p *parser) Statement { return Do{control.Stop{Object: p.object(), Servers: p.servers()}} }

// servers reads an ON clause, if one comes next.
func (p *parser) servers() []string {
	if !p.once("ON") {
		return nil
	}
	return list(p, p.serverName)
}

func drop(kind catalog.Kind) func(*parser) Statement {
	return func(p *parser) Statement {
		return Do{control.Drop{IfExists: p.accept("IF EXISTS"), Object: p.named(kind), Force: p.accept("FORCE")}}
	}
}

func wait(p *parser) Statement {
	p.expect("FOR")
	p.expect("REPLICATION")
	c := control.Wait{Timeout: control.DefaultWait}
	for p.more() {
		switch {
		case p.once("OF"):
			c.Object = p.object()
		case p.sees("ON"):
			c.Servers = p.servers()
		case p.once("TIMEOUT"):
			c.Timeout = number(p, "a number of seconds", seconds)
		default:
			p.fail("OF, ON or TIMEOUT")
		}
	}
	return Do{c}
}

func seconds(text string) (time.Duration, bool) {
	_, notNumber := strconv.ParseFloat(text, 64)
	d, err := time.ParseDuration(text + "s")
	return d, notNumber == nil && err == nil && d >= 0
}

func resolve(to status.SpoolState) func(*parser) Statement {
	return func(p *parser) Statement {
		p.expect("TRANSACTION")
		c := control.Resolve{To: to, All: p.accept("ALL")}
		if !c.All {
			c.ID = number(p, "ALL or an id from syscdrats", positive)
		}
		return Do{c}
	}
}

func show(table string) func(*parser) Statement {
	return func(*parser) Statement { return Show{table} }
}

func showCreate(kind catalog.Kind) func(*parser) Statement {
	return func(p *parser) Statement { return ShowCreate{p.named(kind)} }
}
