package typemap

import (
	"testing"

	"cdr.example/cdr/replicator/change"
)

func TestKeysStayApartAndComeBack(t *testing.T) {
	anything, text := Plain(Any), Plain(Text)
	for _, c := range []struct {
		from, to change.Column
		// Only passes becomes want. The others would too, if they were no keys.
		passes, want string
		others       []string
	}{
		{anything, text, stray(Integer, "2"), "2", []string{stray(String, "2"), stray(Blob, "2"), stray(Real, "2")}},
		{anything, text, stray(String, "02"), "02", []string{stray(Blob, "02")}},
		{anything, Plain(Int4), stray(Integer, "2"), "2", []string{stray(String, "2")}},
		{anything, anything, stray(String, "2"), stray(String, "2"), nil},
		{text, text, "a", "a", []string{stray(Blob, "a")}},
		{Plain(Bytea), Plain(Bytea), `\x61`, `\x61`, []string{stray(String, "a")}},
		{text, Plain(Timestamp), "2027-01-02 10:00:00", "2027-01-02 10:00:00", []string{"2027-01-02T10:00Z"}},
	} {
		if got, back := converted(t, c.from, c.passes, c.to, true), converted(t, c.to, c.want, c.from, true); got != c.want || back != c.passes {
			t.Errorf("%q becomes %q, and %q comes back as %q", c.passes, got, c.want, back)
		}
		for _, other := range c.others {
			if key, plain := converted(t, c.from, other, c.to, true), converted(t, c.from, other, c.to, false); key != unfit || plain != c.want {
				t.Errorf("%q becomes %q in a key, and %q elsewhere", other, key, plain)
			}
		}
	}
}
