package filter

import (
	"slices"
	"strings"
)

func (b *binder) not(x expr) expr {
	return b.unary(kindBool, b.condition("NOT", x), func(out, in *value) error { out.i = 1 - in.i; return nil })
}

// junction is AND or OR. It stops at the first operand that decides it.
func (b *binder) junction(operator string, args ...expr) expr {
	evals := make([]func() *value, len(args))
	for i, arg := range args {
		evals[i] = b.condition(operator, arg).eval
	}
	decisive, otherwise := truth(operator == "OR"), truth(operator != "OR")
	return derived(kindBool.dataType(), func() *value {
		result := otherwise
		for _, eval := range evals {
			if v := eval(); v == nil {
				result = nil
			} else if v.i == decisive.i {
				return decisive
			}
		}
		return result
	}, args...)
}

// is applies IS [NOT] NULL, TRUE or FALSE.
func (b *binder) is(operator string, x expr) expr {
	wanted, eval := !strings.Contains(operator, "NOT"), x.eval
	if strings.HasSuffix(operator, "NULL") {
		return derived(kindBool.dataType(), func() *value { return truth((eval() == nil) == wanted) }, x)
	}
	eval = b.condition(operator, x).eval
	sought := truth(strings.HasSuffix(operator, "TRUE"))
	return derived(kindBool.dataType(), func() *value {
		v := eval()
		return truth((v != nil && v.i == sought.i) == wanted)
	}, x)
}

// choice is CASE. Its arguments are pairs of condition and result, and then the ELSE.
func (b *binder) choice(args []expr) expr {
	// The ELSE comes first, because it has the first say in the type.
	var conditions []expr
	results := []expr{args[len(args)-1]}
	for pair := range slices.Chunk(args[:len(args)-1], 2) {
		conditions, results = append(conditions, b.condition("WHEN", pair[0])), append(results, pair[1])
	}
	t := b.unify("CASE", results)
	return derived(t, func() *value {
		for i := range conditions {
			if v := conditions[i].eval(); v != nil && v.i != 0 {
				return results[i+1].eval()
			}
		}
		return results[0].eval()
	}, slices.Concat(conditions, results)...)
}

// choiceOf is CASE with a subject, and values in place of conditions.
func (b *binder) choiceOf(subject expr, args []expr) expr {
	if subject.kind == kindUnknown {
		subject = b.as(kindText.dataType(), subject)
	}
	return sharing(subject, func(subject expr) expr {
		for i := 0; i+1 < len(args); i += 2 {
			args[i] = b.compare("=", subject, args[i])
		}
		return b.choice(args)
	})
}

func (b *binder) coalesce(args []expr) expr {
	t := b.unify("coalesce", args)
	return derived(t, func() *value {
		for i := range args {
			if v := args[i].eval(); v != nil {
				return v
			}
		}
		return nil
	}, args...)
}
