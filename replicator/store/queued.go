package store

import (
	"iter"
	"slices"
	"strconv"
	"strings"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/queue"
	"cdr.example/cdr/replicator/change"
	"cdr.example/cdr/replicator/status"
)

// listBytes is how much of a stream a listing reads at a time.
const listBytes = 256 << 10

// Describe returns the state of the stream of an origin, and of its readers.
func (s Stream) Describe(origin catalog.Site) status.Log {
	added := s.Added()
	log := status.Log{Origin: origin, Last: s.Last(), Bytes: s.Bytes(), Frames: added.Entries, Txns: added.Amounts[txnsKey], Written: added.Bytes}
	for _, r := range s.Readers() {
		name, lane, _ := strings.Cut(r.Name, queue.Fork("", ""))
		server, database, _ := strings.Cut(name, "/")
		log.Readers = append(log.Readers, status.LogReader{
			Site: catalog.Site{Server: parseID(server), Database: database}, Lane: parseID(lane), Frame: r.Cursor, Txns: r.Amounts[txnsKey], Bytes: r.Bytes,
		})
	}
	return log
}

// parseID returns zero for what is no id.
func parseID(text string) catalog.ID {
	id, _ := strconv.ParseUint(text, 16, 64)
	return catalog.ID(id)
}

// Queued yields the application's transactions that end in the frames in (after, through],
// with the pieces of them that lie there. It holds one frame at a time.
func (s Stream) Queued(after, through uint64) iter.Seq2[status.Queued, error] {
	return func(yield func(status.Queued, error) bool) {
		var open []status.Piece
		for frame, err := range s.frames(after, through) {
			var ended []status.Queued
			if err == nil {
				ended, open, err = queuedIn(frame, open)
			}
			if err != nil {
				yield(status.Queued{}, err)
				return
			}
			for _, q := range ended {
				if !yield(q, nil) {
					return
				}
			}
		}
	}
}

func (s Stream) frames(after, through uint64) iter.Seq2[*change.Frame, error] {
	return func(yield func(*change.Frame, error) bool) {
		var decoder change.Decoder
		for at := after; at < through; {
			entries, err := s.Read(at, listBytes)
			if err != nil {
				yield(nil, err)
			}
			if err != nil || len(entries) == 0 {
				return
			}
			for _, entry := range entries {
				if at = entry.Seq; at > through || !yield(decoder.Decode(entry.Data)) {
					return
				}
			}
		}
	}
}

// queuedIn splits a frame, given the pieces of the transaction that the one before left open.
func queuedIn(frame *change.Frame, before []status.Piece) (ended []status.Queued, open []status.Piece, err error) {
	if frame.Copy != nil || frame.Txns == 0 && !frame.Open {
		return nil, nil, nil
	}
	txns, err := frame.Transactions()
	if !frame.Continues {
		before = nil // it is void
	}
	for i, txn := range txns {
		pieces := append(before, piecesOf(frame, txn.Changes)...)
		if before = nil; frame.Open && i == len(txns)-1 {
			return ended, pieces, nil
		}
		ended = append(ended, status.Queued{Position: txn.Commit.Position, Time: txn.Commit.When(), Frame: frame.Number, Index: i + 1, Pieces: pieces})
	}
	return ended, nil, err
}

// piecesOf sums changes by replicate.
func piecesOf(frame *change.Frame, changes change.Changes) (pieces []status.Piece) {
	for at := 0; len(changes) > 0; {
		table, _, rest := changes.Next()
		replicate := frame.Tables[table].Replicate
		if len(pieces) == 0 || pieces[at].Subject != replicate {
			if at = slices.IndexFunc(pieces, func(p status.Piece) bool { return p.Subject == replicate }); at < 0 {
				at, pieces = len(pieces), append(pieces, status.Piece{Subject: replicate})
			}
		}
		pieces[at].Size += int64(len(changes) - len(rest))
		changes = rest
	}
	return pieces
}
