package version_test

import (
	"testing"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/replicator/version"
)

const origin catalog.ID = 2

// commitUnwritten commits a lane's batch that passes no barrier, and so does not raise the clock.
func commitUnwritten(t *testing.T, s *version.Store, count int64, table catalog.ID, stamp int64) {
	t.Helper()
	b := s.NewBatch("lane", count, origin)
	defer b.Close()
	b.Touch(table, stamp)
	if err := b.Prepare(t.Context(), stamp); err != nil {
		t.Fatal(err)
	}
	if err := b.Committed(); err != nil {
		t.Fatal(err)
	}
}

func openStore(t *testing.T) *version.Store {
	t.Helper()
	s, err := version.Open(newDisk(), "v/", 1)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

// A chunk that enters the stream between the two commits holds the first one's differences.
func TestACommitIsLoggedThoughItsLaneHasGoneOn(t *testing.T) {
	const other = replicate + 1
	s := openStore(t)
	commitUnwritten(t, s, 1, replicate, 100)
	commitUnwritten(t, s, 2, other, 200)
	for count, want := range [][2]int64{{0, 0}, {100, 0}, {100, 200}} {
		if err := s.Read("lane", int64(count)); err != nil {
			t.Fatal(err)
		}
		_, first := s.Seen(replicate)
		_, second := s.Seen(other)
		if got := [2]int64{first.Of(origin), second.Of(origin)}; got != want {
			t.Errorf("at count %d the log holds the tables up to %v, want %v", count, got, want)
		}
	}
}

// A difference above the cutoff that was applied before it would never be noted.
func TestTheCutoffIsAboveAllThatATableHolds(t *testing.T) {
	s := openStore(t)
	commitUnwritten(t, s, 1, replicate, 100)
	if cutoff, err := s.Cut(t.Context(), replicate, 0, true); err != nil || cutoff < 100 {
		t.Errorf("got cutoff %d and error %v, want one from 100 on", cutoff, err)
	}
}
