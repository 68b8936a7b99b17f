package compare

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"cdr.example/cdr/replicator/change"
)

// table is a naive model: how often each row occurs.
type table map[string]int

func (t table) section() *Section {
	s := new(Section)
	for row, copies := range t {
		for range copies {
			s.add(new(Side).Hash(change.Row(row)), change.Row(row))
		}
	}
	return s
}

func TestNarrowingFindsExactlyTheRowsThatDiffer(t *testing.T) {
	for seed := range uint64(60) {
		random, source := rand.New(rand.NewPCG(seed, 0)), table{}
		for range random.IntN(2000) {
			source[fmt.Sprint(random.IntN(3000))]++
		}
		target := maps.Clone(source)
		for range random.IntN(1 << random.IntN(11)) {
			target[fmt.Sprint(random.IntN(3000))] = random.IntN(3)
		}
		var want, got []string
		for n := range 3000 {
			if row := fmt.Sprint(n); source[row] != target[row] {
				want = append(want, row)
			}
		}
		ours, theirs := source.section(), target.section()
		sample, rows := ours.Sample(theirs.Sums(ours.Buckets()))
		unmatched := theirs.Match(sample)
		for _, i := range unmatched.Lacks {
			got = append(got, string(ours.Key(rows[i])))
		}
		for _, key := range unmatched.Keys {
			got = append(got, string(key))
		}
		slices.Sort(want)
		if slices.Sort(got); !slices.Equal(got, want) || (ours.Sum() == theirs.Sum()) != (len(want) == 0) {
			t.Fatalf("seed %d: got %v, want %v", seed, got, want)
		}
	}
}

func TestPileGivesEachRowBackOnce(t *testing.T) {
	p, want, got := &Pile{dir: t.TempDir(), parts: make([]part, 7)}, table{}, table{}
	defer p.Close()
	for n := range 40_000 {
		row := fmt.Sprint(n%30_000, strings.Repeat("x", n%600))
		want[row]++
		p.add(new(Side).Hash(change.Row(row)), change.Row(row))
	}
	if p.err != nil || p.size < 2*pileBytes || p.buffered > pileBytes {
		t.Fatalf("the pile has written %d bytes and holds %d: %v", p.size, p.buffered, p.err)
	}
	for i := range p.parts {
		section, err := p.Section(i)
		if err != nil || section.Len() > 7000 {
			t.Fatalf("part %d: %d rows, %v", i, section.Len(), err)
		}
		for row := range section.Len() {
			got[string(section.Key(row))]++
		}
	}
	if !maps.Equal(got, want) {
		t.Errorf("got %d distinct rows back, want %d, each as often", len(got), len(want))
	}
}
