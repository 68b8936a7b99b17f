package store

import (
	"cmp"
	"fmt"
	"slices"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/queue"
	"cdr.example/cdr/replicator/status"
)

// entry is an element of a ledger.
type entry[T any] interface {
	comparable
	Head() status.Entry
	As(status.Entry) T
	Join(T) T
}

// ledger is a log that every server writes its own part of, and holds all parts of.
// Ledgers that have merged the same entries are equal, in whatever order they came.
// It does no I/O: each change returns the writes that store it.
type ledger[T entry[T]] struct {
	prefix string
	// keep is how many numbers of each server it holds. The newest always stays, so none is used twice.
	keep int64
	// parts holds each server's entries, by rising number.
	parts map[catalog.ID][]revised[T]
	// revision counts the changes since this process started.
	revision int64
}

// revised is an entry, with the ledger's revision when it last changed.
type revised[T any] struct {
	entry    T
	revision int64
}

func (l *ledger[T]) key(e T) string {
	return fmt.Sprintf("%s%s/%019d", l.prefix, e.Head().Server, e.Head().Seq)
}

func (l *ledger[T]) last(server catalog.ID) int64 {
	if part := l.parts[server]; len(part) > 0 {
		return part[len(part)-1].entry.Head().Seq
	}
	return 0
}

// add gives an entry the server's next number.
func (l *ledger[T]) add(self catalog.ID, e T) []queue.Put {
	return l.merge(self, e.As(status.Entry{Server: self, Seq: l.last(self) + 1, First: e.Head().First}))
}

// merge folds entries in. A server that has lost its data folder may give a number out again
// before it hears of its past: the older entry then keeps it, and the newer is numbered anew.
func (l *ledger[T]) merge(self catalog.ID, entries ...T) (puts []queue.Put) {
	var displaced []T
	for _, e := range entries {
		head := e.Head()
		part := l.parts[head.Server]
		at, found := slices.BinarySearchFunc(part, head.Seq, func(r revised[T], seq int64) int { return cmp.Compare(r.entry.Head().Seq, seq) })
		if !found {
			if head.Seq > l.last(head.Server)-l.keep {
				l.parts[head.Server] = slices.Insert(part, at, l.revise(e, &puts))
				l.trim(head.Server, &puts)
			}
			continue
		}
		switch old := part[at].entry; {
		case head.First.Equal(old.Head().First) && old.Join(e) != old:
			part[at] = l.revise(old.Join(e), &puts)
		case head.First.Before(old.Head().First):
			if part[at] = l.revise(e, &puts); head.Server == self {
				displaced = append(displaced, old)
			}
		}
	}
	for _, e := range displaced {
		puts = append(puts, l.add(self, e)...)
	}
	return puts
}

func (l *ledger[T]) revise(e T, puts *[]queue.Put) revised[T] {
	l.revision++
	*puts = append(*puts, queue.JSON(l.key(e), e))
	return revised[T]{e, l.revision}
}

func (l *ledger[T]) trim(server catalog.ID, puts *[]queue.Put) {
	for part := l.parts[server]; part[0].entry.Head().Seq <= l.last(server)-l.keep; part = l.parts[server] {
		*puts, l.parts[server] = append(*puts, queue.Put{Key: l.key(part[0].entry)}), part[1:]
	}
}

// since lists the entries of the wanted servers that have changed after a revision.
func (l *ledger[T]) since(revision int64, wanted func(catalog.ID) bool) (entries []T) {
	if revision >= l.revision {
		return nil
	}
	for server, part := range l.parts {
		if !wanted(server) {
			continue
		}
		for _, r := range part {
			if r.revision > revision {
				entries = append(entries, r.entry)
			}
		}
	}
	return entries
}

// enter forgets any earlier domain, and makes what was written outside one the server's own.
func (l *ledger[T]) enter(self catalog.ID) (puts []queue.Put) {
	outside := l.parts[0]
	for _, e := range l.since(0, Everyone) {
		puts = append(puts, queue.Put{Key: l.key(e)})
	}
	clear(l.parts)
	for _, r := range outside {
		puts = append(puts, l.add(self, r.entry)...)
	}
	return puts
}

func (l *ledger[T]) load(s *Store, prefix string, keep int64) error {
	*l = ledger[T]{prefix: prefix, keep: keep, parts: map[catalog.ID][]revised[T]{}}
	entries, err := LoadAll[T](s, prefix)
	l.merge(0, entries...)
	return err
}
