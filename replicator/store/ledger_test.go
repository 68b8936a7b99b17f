package store

import (
	"fmt"
	"maps"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/replicator/status"
)

type errorLedger = ledger[status.Error]

func newLedger(keep int64) *errorLedger {
	return &errorLedger{keep: keep, parts: map[catalog.ID][]revised[status.Error]{}}
}

func contents(l *errorLedger) map[status.Entry]status.Error {
	all := map[status.Entry]status.Error{}
	for _, e := range l.since(0, Everyone) {
		all[e.Entry] = e
	}
	return all
}

// Servers log, repeat, mark and pass on errors at random. The model is one log that sees it all at once.
func TestLedgersConverge(t *testing.T) {
	const servers, keep = 4, 5
	for seed := range uint64(300) {
		r := rand.New(rand.NewPCG(seed, 0))
		model, last := map[status.Entry]status.Error{}, map[catalog.ID]int64{}
		var ledgers [servers + 1]*errorLedger
		var told [servers + 1][servers + 1]int64
		for i := range ledgers {
			ledgers[i] = newLedger(keep)
		}
		tell := func(from, to int) {
			ledgers[to].merge(catalog.ID(to), ledgers[from].since(told[from][to], Everyone)...)
			told[from][to] = ledgers[from].revision
		}
		for step := range 200 {
			at := 1 + r.IntN(servers)
			self, l := catalog.ID(at), ledgers[at]
			held := slices.SortedFunc(maps.Values(contents(l)), func(a, b status.Error) int { return a.First.Compare(b.First) })
			if action := r.IntN(6); action == 0 || len(held) == 0 {
				last[self]++
				e := status.Error{Entry: status.Entry{Server: self, Seq: last[self], First: time.Unix(int64(step), 0)}, Message: fmt.Sprint(step), Count: 1}
				model[e.Entry] = e
				l.add(self, e.As(status.Entry{First: e.First}))
			} else if action < 3 {
				tell(at, 1+r.IntN(servers))
			} else {
				e := held[r.IntN(len(held))]
				m := model[e.Entry]
				switch {
				case action == 3 && e.Server == self && !e.Pruned():
					e.Count, m.Count = e.Count+1, m.Count+1
				case action == 4:
					e.ReviewedAt, m.ReviewedAt = e.Count, max(m.ReviewedAt, e.Count)
				case action == 5:
					e.PrunedAt, m.PrunedAt = e.Count, max(m.PrunedAt, e.Count)
				}
				model[e.Entry] = m
				l.merge(self, e)
			}
		}
		// News travels along a chain, up and then down.
		for i := 1; i < servers; i++ {
			tell(i, i+1)
		}
		for i := servers; i > 1; i-- {
			tell(i, i-1)
		}
		for entry, e := range model {
			if e.Pruned() {
				e.Message = ""
			}
			if model[entry] = e; entry.Seq <= last[entry.Server]-keep {
				delete(model, entry)
			}
		}
		for _, l := range ledgers[1:] {
			if got := contents(l); !maps.Equal(got, model) {
				t.Fatalf("seed %d:\ngot  %v\nwant %v", seed, got, model)
			}
		}
	}
}

func TestNumberGivenOutAgainIsReplaced(t *testing.T) {
	past := status.Error{Entry: status.Entry{Server: 1, Seq: 1, First: time.Unix(1, 0)}, Message: "past", Count: 1}
	l := newLedger(10)
	l.add(1, status.Error{Entry: status.Entry{First: time.Unix(2, 0)}, Message: "present", Count: 1})
	l.merge(1, past)
	if got := l.since(0, Everyone); len(got) != 2 || got[0] != past || got[1].Seq != 2 || got[1].Message != "present" {
		t.Errorf("got %+v", got)
	}
}

func TestAuditIsBoundedAndDurable(t *testing.T) {
	open := newStore(t)
	s := open()
	for range maxStatements + 10 {
		must(t, s.Audit(status.Statement{Text: "STOP GROUP g"}))
	}
	if got, _ := open().History(Revision{}, Everyone); len(got.Audit) != maxStatements || got.Audit[0].Seq != 11 {
		t.Errorf("%d statements are kept", len(got.Audit))
	}
	if stored, err := s.Deletions("audit/"); len(stored) != maxStatements || err != nil {
		t.Errorf("%d statements are stored (%v)", len(stored), err)
	}
}

func TestOnlyPagesThatDifferAreSent(t *testing.T) {
	openOurs, theirs := newStore(t), newStore(t)()
	ours := openOurs()
	for range 3 * pageEntries {
		must(t, ours.Audit(status.Statement{Entry: status.Entry{First: time.Now().UTC()}, Text: "STOP GROUP g"}))
	}
	ours.Raise("link", 0, catalog.Errorf(catalog.CodeCannotConnect, "down"))
	send := func(errors, statements int) {
		t.Helper()
		all, _ := ours.History(Revision{}, Everyone)
		news := OnPages(all, theirs.Differing(Pages(all)))
		if len(news.Errors) != errors || len(news.Audit) != statements {
			t.Fatalf("%d errors and %d statements are sent, want %d and %d", len(news.Errors), len(news.Audit), errors, statements)
		}
		must(t, theirs.MergeHistory(news))
	}
	send(1, 3*pageEntries)
	ours = openOurs()
	send(0, 0)
	ours.Raise("link", 0, catalog.Errorf(catalog.CodeCannotConnect, "down"))
	send(1, pageEntries-1)
	send(0, 0)
}
