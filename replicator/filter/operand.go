package filter

import (
	"cdr.example/cdr/replicator/change"
)

// examples shows how to write the literals that have other forms in PostgreSQL.
var examples = map[kind]string{
	kindDate:        ": write it as '2030-12-31'",
	kindTimestamp:   ": write it as '2030-12-31 23:59:59'",
	kindTimestamptz: ": write it as '2030-12-31 23:59:59+00'",
}

// as converts an expression to a type that commonType or operandType chose for it.
func (b *binder) as(t dataType, e expr) expr {
	// What was refused has no type, like a literal, but may read columns.
	if b.err != nil {
		return constant(t, nil)
	}
	if e.kind == kindUnknown {
		return b.literal(t, e.eval())
	}
	if convert := conversion(e.kind, t.kind); convert != nil {
		return b.folded(b.unary(t.kind, e, convert))
	}
	e.dataType = t
	return e
}

// literal reads a string, or NULL, as a value of a type.
func (b *binder) literal(t dataType, text *value) expr {
	if text == nil {
		return constant(t, nil)
	}
	v := new(value)
	if !t.decoder(change.Text)(v, text.s) {
		return b.refuse("'%.60s' is not a valid %s%s", text.s, t.name, examples[t.kind])
	}
	return constant(t, v)
}

// condition checks that the operand of a keyword is true, false or NULL.
func (b *binder) condition(keyword string, e expr) expr {
	if e.kind != kindBool && e.kind != kindUnknown {
		return b.refuse("%s needs a condition, not %s: compare it with something", keyword, e)
	}
	return b.as(kindBool.dataType(), e)
}

// unify converts alternatives to their common type, and returns it.
func (b *binder) unify(what string, alternatives []expr) dataType {
	var t dataType
	for _, e := range alternatives {
		var ok bool
		if t, ok = commonType(t, e.dataType); !ok {
			return b.refuse("%s cannot choose between %s and %s", what, alternatives[0], e).dataType
		}
	}
	if t.kind == kindUnknown {
		t = kindText.dataType()
	}
	for i, e := range alternatives {
		alternatives[i] = b.as(t, e)
	}
	return t
}

// unary applies a function that gives NULL for NULL.
func (b *binder) unary(k kind, x expr, apply func(out, in *value) error) expr {
	out, eval := new(value), x.eval
	return derived(k.dataType(), func() *value {
		if v := eval(); v != nil {
			return b.check(out, apply(out, v))
		}
		return nil
	}, x)
}

// binary applies a function that gives NULL if either argument is NULL.
func (b *binder) binary(k kind, x, y expr, apply func(out, x, y *value) error) expr {
	out, left, right := new(value), x.eval, y.eval
	return derived(k.dataType(), func() *value {
		if v, w := left(), right(); v != nil && w != nil {
			return b.check(out, apply(out, v, w))
		}
		return nil
	}, x, y)
}

// sharing builds an expression that uses its subject many times, but evaluates it once.
func sharing(subject expr, build func(subject expr) expr) expr {
	if !subject.variable {
		return build(subject)
	}
	var current *value
	first := subject.eval
	subject.eval = func() *value { return current }
	e := build(subject)
	then := e.eval
	e.eval = func() *value {
		current = first()
		return then()
	}
	return e
}
