package postgres

import (
	"encoding/binary"
	"slices"
	"testing"

	"cdr.example/cdr/replicator/change"
	"cdr.example/cdr/replicator/engine"
)

type commits struct {
	engine.Sink
	positions []change.Position
}

func (*commits) Begin(engine.TxnID, int64) {}

func (c *commits) Commit(commit change.Commit) error {
	c.positions = append(c.positions, commit.Position)
	return nil
}

// A stream sends again what a sprint has read, if none of that called for a frame.
func TestTransactionsThatComeAgainAreReadOnce(t *testing.T) {
	sink := new(commits)
	d := newDecoder(t.Context(), &source{database: new(database)}, sink)
	for _, at := range []uint64{100, 200, 100, 200, 300} {
		begin := append(binary.BigEndian.AppendUint64([]byte{'B'}, at), make([]byte, 12)...)
		commit := append(binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64([]byte{'C', 0}, at), at+100), make([]byte, 8)...)
		for _, message := range [][]byte{begin, commit} {
			if err := d.decode(message); err != nil {
				t.Fatal(err)
			}
		}
	}
	if want := []change.Position{200, 300, 400}; !slices.Equal(sink.positions, want) {
		t.Errorf("got %v, want %v", sink.positions, want)
	}
}
