package conflict

import (
	"testing"

	"pgregory.net/rapid"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/replicator/change"
)

func write(origin catalog.ID) *rapid.Generator[Write] {
	return rapid.Custom(func(t *rapid.T) Write {
		v := Version{Generation: rapid.Uint64Range(0, 2).Draw(t, "generation"), Time: rapid.Int64Range(1, 3).Draw(t, "time"), Origin: origin}
		return Write{Version: v, Op: change.Op(rapid.IntRange(1, 3).Draw(t, "op")), Reset: rapid.Bool().Draw(t, "reset")}
	})
}

// With three times to draw from, a third of the pairs have equal ones.
func TestTwoSitesPickTheSameWinner(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		p := Policy{Rule: rapid.SampledFrom([]catalog.Rule{catalog.RuleTimestamp, catalog.RuleDeleteWins}).Draw(t, "rule")}
		a, b := write(1).Draw(t, "a"), write(2).Draw(t, "b")
		atA, atB := p.Decide(b, a, true), p.Decide(a, b, true)
		if atA.Action == atB.Action || atA.Conflict != atB.Conflict || atA.Conflict == (a.Op == change.Delete && b.Op == change.Delete) {
			t.Fatalf("one site decides %+v, the other %+v", atA, atB)
		}
	})
}

func TestAFunctionAfterTimestampSettlesOnlyEqualTimes(t *testing.T) {
	p := Policy{Rule: catalog.RuleTimestamp, Function: true}
	local := Write{Version: Version{Time: 5, Origin: 1}, Op: change.Update}
	for incoming, want := range map[Version]Action{
		{Time: 4, Origin: 2}: Discard, {Time: 5, Origin: 2}: Ask, {Time: 6, Origin: 2}: Apply, {Time: 5, Origin: 1}: Apply,
	} {
		if got := p.Decide(Write{Version: incoming, Op: change.Update}, local, true).Action; got != want {
			t.Errorf("%+v: got action %d, want %d", incoming, got, want)
		}
	}
}

func TestAnOverwriteIsNoConflictInEitherOrderOfArrival(t *testing.T) {
	p := Policy{Rule: catalog.RuleTimestamp}
	first := Write{Version: Version{Time: 5, Origin: 1}, Op: change.Update}
	second := Write{Version: Version{Time: 9, Origin: 2}, Op: change.Update, Seen: change.Seen("").With(3, 8).With(1, 5)}
	if inOrder, overtaken := p.Decide(second, first, true), p.Decide(first, second, true); inOrder != (Verdict{Apply, false}) || overtaken != (Verdict{Discard, false}) {
		t.Errorf("got %+v and %+v", inOrder, overtaken)
	}
}

func TestWritesAndTagsReadBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := write(Copied).Draw(t, "write")
		w.Seen = w.Seen.With(4, rapid.Int64Range(0, 9).Draw(t, "seen"))
		if got := ParseWrite(w.Append(nil)); got != w {
			t.Fatalf("got %+v, want %+v", got, w)
		}
		for _, tag := range []Tag{{}, {Version: w.Version}, {Version: Version{Generation: w.Generation}, Moved: !w.Reset, Reset: w.Reset}} {
			if got := ParseTag(tag.Append(nil)); got != tag {
				t.Fatalf("got %+v, want %+v", got, tag)
			}
		}
	})
}
