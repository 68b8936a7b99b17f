package translate

import (
	"log/slog"
	"maps"
	"math/rand/v2"
	"testing"

	"cdr.example/cdr/queue"
	"cdr.example/cdr/replicator/conflict"
	"cdr.example/cdr/replicator/store"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// The model is the device's table: the real id of the row under each local one.
func TestEveryRowKeepsItsOwnIDs(t *testing.T) {
	log := slog.New(slog.DiscardHandler)
	q, err := queue.Open(t.TempDir(), queue.Options{Log: log})
	must(t, err)
	defer q.Close()
	s, err := store.Open(q, "van", log)
	must(t, err)
	translator, random := New(Config{Store: s}), rand.New(rand.NewPCG(3, 4))
	table, names, next := map[int64]int64{}, map[int64]int64{}, int64(1000)
	write := func(l *ledger, local int64) {
		if _, exists := table[local]; exists {
			l.deleted(0, local, conflict.Version{Time: 1})
			delete(table, local)
			return
		}
		l.inserted(0, local)
		next++
		table[local], names[l.binding(0, local).Serial] = next, next
	}
	for step := range 1000 {
		id, before, named := random.Int64N(20)-3, maps.Clone(table), maps.Clone(names)
		void := random.IntN(10) == 0
		must(t, translator.withLedger(t.Context(), func(l *ledger) error {
			switch l.open = void; {
			case void:
				write(l, id)
				write(l, id)
			case random.IntN(2) == 0:
				write(l, id)
			default:
				for serial, real := range names {
					l.settle(0, serial, real)
				}
				if clear(names); random.IntN(2) == 0 {
					id = next - random.Int64N(10)
				}
				local := l.admit(0, id)
				if held, exists := table[local]; exists && held != id {
					t.Fatalf("step %d: row %d would overwrite row %d, under %d", step, id, held, local)
				}
				table[local] = id
			}
			return nil
		}))
		if void {
			table, names = before, named
			must(t, translator.Rewind(t.Context()))
		}
		must(t, translator.withLedger(t.Context(), func(l *ledger) error {
			for local, real := range table {
				b := l.binding(0, local)
				if found, ok := l.find(0, real); b.Serial != 0 && names[b.Serial] != real || b.Serial == 0 && (b.Real != real || found != local || !ok) {
					t.Fatalf("step %d: row %d under %d has %+v, and is found under %d", step, real, local, b, found)
				}
			}
			return nil
		}))
	}
}
