package filter

import (
	"slices"
	"strings"
)

// verdicts says whether a comparison holds when its left side is less, equal and greater.
var verdicts = map[string][3]*value{
	"=": {no, yes, no}, "<>": {yes, no, yes},
	"<": {yes, no, no}, "<=": {yes, yes, no},
	">": {no, no, yes}, ">=": {no, yes, yes},
	"IS NOT DISTINCT FROM": {no, yes, no}, "IS DISTINCT FROM": {yes, no, yes},
}

// comparedAs returns the type in which two expressions are compared.
func (b *binder) comparedAs(x, y expr) dataType {
	t, ok := operandType(x.dataType, y.dataType)
	switch {
	case x.kind == kindOther || y.kind == kindOther:
		return b.refuse("%s cannot be compared with %s: such a type is supported only in IS NULL", x, y).dataType
	case !ok:
		return b.refuse("%s cannot be compared with %s", x, y).dataType
	}
	return t
}

// checkOrder refuses the orders that depend on more than the row: that of an enum's
// labels, and that of text to which no column brings the collation "C".
func (b *binder) checkOrder(what string, args ...expr) {
	switch {
	case args[0].kind == kindEnum:
		b.refuse("%s is not supported on the enum %s: use = or IN", what, args[0].name)
	case args[0].isText() && !slices.ContainsFunc(args, func(e expr) bool { return e.collated }):
		b.refuse("%s on text needs a text column among its operands", what)
	}
}

func (b *binder) compare(operator string, x, y expr) expr {
	t := b.comparedAs(x, y)
	if b.err != nil {
		return x
	}
	x, y = b.as(t, x), b.as(t, y)
	verdict, order, left, right := verdicts[operator], t.order(), x.eval, y.eval
	if verdict[0] != verdict[2] {
		b.checkOrder(operator, x, y)
	}
	var oneNull, bothNull *value
	if strings.HasPrefix(operator, "IS") {
		oneNull, bothNull = verdict[0], verdict[1]
	}
	return derived(kindBool.dataType(), func() *value {
		switch v, w := left(), right(); {
		case v != nil && w != nil:
			return verdict[1+order(v, w)]
		case v == nil && w == nil:
			return bothNull
		}
		return oneNull
	}, x, y)
}

func (b *binder) between(subject, low, high expr) expr {
	return sharing(subject, func(subject expr) expr {
		return b.junction("AND", b.compare(">=", subject, low), b.compare("<=", subject, high))
	})
}

// in follows PostgreSQL, where several constants first take a type in common with
// the subject, and everything else is compared one by one.
func (b *binder) in(subject expr, list []expr) expr {
	var constants, others []expr
	t, alike := subject.dataType, true
	for _, item := range list {
		if item.variable {
			others = append(others, item)
		} else if constants = append(constants, item); alike {
			t, alike = commonType(t, item.dataType)
		}
	}
	return sharing(subject, func(subject expr) expr {
		var tests []expr
		if len(constants) > 1 && alike && t.kind != kindUnknown {
			tests = append(tests, b.among(subject, t, constants))
		} else {
			others = list
		}
		for _, item := range others {
			tests = append(tests, b.compare("=", subject, item))
		}
		return b.junction("OR", tests...)
	})
}

// among searches constants, which are first converted to a type.
func (b *binder) among(subject expr, common dataType, constants []expr) expr {
	t, _ := operandType(subject.dataType, common)
	var sorted []*value
	absent := no
	for _, item := range constants {
		if v := b.as(t, b.as(common, item)).eval(); v != nil {
			sorted = append(sorted, v)
		} else {
			absent = nil
		}
	}
	order, eval := t.order(), b.as(t, subject).eval
	slices.SortFunc(sorted, order)
	return derived(kindBool.dataType(), func() *value {
		v := eval()
		if v == nil {
			return nil
		}
		if _, found := slices.BinarySearchFunc(sorted, v, order); found {
			return yes
		}
		return absent
	}, subject)
}

func (b *binder) nullif(args []expr) expr {
	x, y := args[0], args[1]
	// The result has the type in which the operator takes its left side, and
	// integers, floats and times have operators for mixed types.
	t := b.comparedAs(x, y)
	if b.err != nil {
		return x
	}
	if mixed := x.isInt() && t.isInt() || x.isFloat() || x.isTime(); !mixed {
		x = b.as(t, x)
	}
	return sharing(x, func(x expr) expr {
		equal := b.compare("=", x, y).eval
		return derived(x.dataType, func() *value {
			if equal() == yes {
				return nil
			}
			return x.eval()
		}, x, y)
	})
}

// extreme returns the greatest argument if the direction is 1, and the least if it is -1. It ignores NULLs.
func (b *binder) extreme(name string, direction int, args []expr) expr {
	t := b.unify(name, args)
	b.checkOrder(name, args...)
	order := t.order()
	return derived(t, func() (best *value) {
		for i := range args {
			if v := args[i].eval(); v != nil && (best == nil || order(v, best) == direction) {
				best = v
			}
		}
		return best
	}, args...)
}
