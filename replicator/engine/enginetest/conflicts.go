package enginetest

import (
	"fmt"
	"slices"
	"time"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/replicator/change"
	"cdr.example/cdr/replicator/engine"
	"cdr.example/cdr/replicator/typemap"
)

func conflictsAreServed(l *lane) {
	l.create("item", "name varchar(40) UNIQUE, id integer PRIMARY KEY", items)
	l.write(l.step(change.StepInsert, "1=a 2=b 3=NULL 10=j"))
	l.want("a lock", l.write(l.step(change.StepLock, "1 4 3 5")), "1 3")
	l.wantShown("1=x 4=NULL", false, `0 [name id] ["x" 1] ["a" 1] 1 [name id] [null 4] `)
	l.wantShown("1=a 4=b 5=NULL", true, `1 [name id] ["b" 4] ["b" 2`)
	l.keysAreRead()
	l.busyRowsAreTold()

	l.must(l.Advance(l.Context(), engine.Progress{Count: l.count + 1}))
	waiting, err := l.Exclude(l.Context(), []catalog.Table{l.destination.Table})
	l.must(err)
	l.want("whom an exclusion waits for", waiting, "")
	l.must(l.Rollback(l.Context()))
	l.exec(l.to, "DELETE FROM item") // it would wait if the exclusion had outlasted its transaction
}

func (l *lane) wantShown(rows string, clashing bool, want string) {
	l.Helper()
	pairs, err := l.Show(l.Context(), l.destination.Table, l.shape, parse(rows), clashing)
	l.must(err)
	slices.SortFunc(pairs, func(a, b engine.Pair) int { return a.Index - b.Index })
	var got []string
	for _, pair := range pairs {
		got = append(got, fmt.Sprintf("%d %s %s %s", pair.Index, pair.Columns, pair.Incoming, pair.Local))
	}
	l.want("shown", got, want)
}

// keysAreRead also checks that a key has one canonical spelling, whichever types it comes in.
func (l *lane) keysAreRead() {
	var keys []change.Row
	var shape *change.Shape
	for part, more := (engine.Part{MaxRows: 3, MaxBytes: 1 << 20, Format: l.to.Engine.Abilities().Keys}), true; more; {
		chunk, err := l.Keys(l.Context(), l.destination.Table, []string{"id"}, part)
		l.must(err)
		if keys, shape, more = append(keys, chunk.Rows...), chunk.Shape, chunk.More; more {
			part.After = keys[len(keys)-1]
		}
	}
	l.want("keys", l.spell(shape, keys...), "1 2 3 10")
	spellings := func(shape *change.Shape, keys []change.Row) (all []string) {
		canonical, err := l.to.Engine.Canonical(l.Context(), engine.Subject{Table: l.destination.Table}, shape)
		l.must(err)
		for _, key := range keys {
			all = append(all, string(canonical(nil, key)))
		}
		return all
	}
	own := spellings(shape, keys)
	foreign := spellings(&change.Shape{Columns: []change.Column{named("id", typemap.Decimal(30, 1))}, KeyLen: 1, Format: change.Portable}, parse("1.0 2.0 3.0 10.0 1.5 2.5"))
	if !slices.Equal(own, foreign[:4]) || len(slices.Compact(slices.Sorted(slices.Values(foreign)))) != 6 {
		l.Errorf("canonical keys are %q here, and %q from elsewhere", own, foreign)
	}
}

// busyRowsAreTold allows for a database whose one lock is on all rows.
func (l *lane) busyRowsAreTold() {
	tx := l.begin(l.to, "UPDATE item SET name = 'busy' WHERE id = 2")
	defer tx.Rollback()
	l.destination.Patience = 10 * time.Millisecond
	if _, err := l.try(l.step(change.StepLock, "1 2")); err == nil || !engine.FailureOf(err).Locked {
		l.Errorf("locking a busy row gives %v", err)
	}
	_, free := l.try(l.step(change.StepLock, "1"))
	busy, err := l.Write(l.Context(), l.destination, l.step(change.StepProbe, "1 4 2"))
	l.must(err)
	l.must(l.Rollback(l.Context()))
	if free == nil {
		l.want("busy rows", busy, "2")
	}
}
