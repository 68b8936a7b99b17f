package statement

import (
	"fmt"
	"slices"

	"cdr.example/cdr/catalog"
)

const (
	conflictUsage = "CONFLICT {ALWAYS | IGNORE | DELETEWINS | TIMESTAMP | [TIMESTAMP] PROCEDURE 'function' [OPTIMIZE]}"
	optionsUsage  = " [CONFLICT rule] [SCOPE {ROW | TRANSACTION}] [DELTA (column, ...)] [SEQUENCE STEP n]" +
		" [[NO] ATS] [[NO] RIS] [[NO] FIRE TRIGGERS] [CREATE TABLES] [ON ERROR {SPOOL | HALT}]"

	minSequenceStep, maxSequenceStep = 2, 1_000_000
)

// option reads an option, if one comes next.
func (p *parser) option(o *catalog.Options) bool {
	switch {
	case p.accept("IMMEDIATE"), p.accept("SEQUENTIAL"): // true of every replicate
	case p.once("CREATE TABLES"):
		o.CreateTables = true
	case p.once("ON ERROR"):
		o.OnError = catalog.ErrorRule(p.either(string(catalog.OnErrorSpool), string(catalog.OnErrorHalt)))
	case p.once("CONFLICT"):
		p.conflict(o)
	case p.sees("OPTIMIZE"):
		p.badRule("OPTIMIZE must directly follow PROCEDURE and its function")
	case p.once("SCOPE"):
		o.WholeTransactions = p.either("ROW", "TRANSACTION") == "TRANSACTION"
	case p.once("DELTA"):
		o.Delta = p.deltaColumns()
	case p.once("SEQUENCE STEP"):
		o.SequenceStep = number(p, fmt.Sprintf("a step from %d to %d", minSequenceStep, maxSequenceStep), sequenceStep)
	default:
		return p.toggle("ATS", &o.ATS) || p.toggle("RIS", &o.RIS) || p.toggle("FIRE TRIGGERS", &o.FireTriggers)
	}
	return true
}

// toggle reads an option that NO may precede, if it comes next.
func (p *parser) toggle(phrase string, on *bool) bool {
	if !p.sees(phrase) && !p.sees("NO "+phrase) {
		return false
	}
	*on = !p.accept("NO")
	p.once(phrase)
	return true
}

var rules = []string{
	string(catalog.RuleAlways), string(catalog.RuleIgnore), string(catalog.RuleDeleteWins),
	string(catalog.RuleTimestamp), string(catalog.RuleProcedure),
}

func (p *parser) conflict(o *catalog.Options) {
	rule, known := p.seesAny(rules)
	if !known {
		p.badRule("expected a rule but found " + p.found())
	}
	if o.Conflict = catalog.Rule(rule); known && o.Conflict != catalog.RuleProcedure {
		p.advance()
	}
	if p.sees("PROCEDURE") && o.Conflict != catalog.RuleProcedure && o.Conflict != catalog.RuleTimestamp {
		p.badRule("PROCEDURE cannot follow " + rule)
	}
	if p.accept("PROCEDURE") {
		o.Procedure, o.Optimize = parsed(p, "the name of a function", catalog.ParseFunction), p.accept("OPTIMIZE")
	}
}

func (p *parser) badRule(why string) {
	p.stop(catalog.Errorf(catalog.CodeConflictRule, "bad conflict rule at %s: %s; write %s", p.place(), why, conflictUsage))
}

func (p *parser) deltaColumns() []string {
	p.expect("(")
	columns := list(p, p.column)
	p.expect(")")
	for i, column := range columns {
		if slices.Contains(columns[:i], column) {
			p.stop(catalog.Errorf(catalog.CodeDuplicate, "DELTA names column %.128q twice: name it once", column))
			break
		}
	}
	return columns
}

// column reads the name of a column, whose letter case counts even without quotes.
func (p *parser) column() string {
	if kind := p.next.kind; p.next.value == "" || kind != tokenWord && kind != tokenName && kind != tokenString {
		p.fail("the name of a column")
	}
	return p.advance().value
}

func sequenceStep(text string) (int, bool) {
	n, ok := positive(text)
	return int(n), ok && n >= minSequenceStep && n <= maxSequenceStep
}
