package statement

import (
	"cdr.example/cdr/catalog"
	"cdr.example/cdr/replicator/control"
	"cdr.example/cdr/replicator/status"
)

const (
	checkUsage = " {REPLICATE | GROUP} name [FROM server] [REPAIR] [NOWAIT]"
	syncUsage  = " {REPLICATE | GROUP} name FROM server [TO server, ...] [EXTRA {DELETE | KEEP | MERGE}] [NOWAIT]"
)

func check(p *parser) Statement {
	c := control.Compare{Kind: status.JobCheck, Object: p.object()}
	for p.more() {
		switch {
		case p.once("FROM"):
			c.From = p.serverName()
		case p.once("REPAIR"):
			c.Kind, c.Extra = status.JobRepair, catalog.ExtraDelete
		case p.once("NOWAIT"):
			c.NoWait = true
		default:
			p.fail("FROM, REPAIR or NOWAIT")
		}
	}
	return Do{c}
}

func synchronise(p *parser) Statement {
	c := control.Compare{Kind: status.JobSync, Object: p.object(), Extra: catalog.ExtraDelete}
	for p.more() {
		switch {
		case p.once("FROM"):
			c.From = p.serverName()
		case p.once("TO"):
			c.To = list(p, p.serverName)
		case p.once("EXTRA"):
			c.Extra = p.extra()
		case p.once("NOWAIT"):
			c.NoWait = true
		default:
			p.fail("FROM, TO, EXTRA or NOWAIT")
		}
	}
	if c.From == "" {
		p.fail("FROM and the server that has the right rows")
	}
	return Do{c}
}

func (p *parser) extra() catalog.Extra {
	for _, extra := range []catalog.Extra{catalog.ExtraDelete, catalog.ExtraKeep, catalog.ExtraMerge} {
		if p.accept(string(extra)) {
			return extra
		}
	}
	p.fail("DELETE, KEEP or MERGE")
	return ""
}

func cancelJob(p *parser) Statement {
	p.expect("JOB")
	return Do{control.CancelJob{ID: number(p, "an id from syscdrjob", positive)}}
}
