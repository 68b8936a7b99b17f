package change

// Builder collects changes and commits into frames. The zero value is ready.
type Builder struct {
	// Extras go into the next frame.
	Extras
	// OpenStamp goes into every open frame until it is changed.
	OpenStamp int64

	frame Frame
	index map[Table]int
	// recent is the last table used, with its index: most changes repeat it.
	recent      Table
	recentIndex int
	// txnStart is where the current transaction begins in the body.
	txnStart int
	inTxn    bool
}

// Add appends a change to the current transaction, beginning one if need be.
func (b *Builder) Add(table Table, c Change) {
	if table != b.recent {
		i, ok := b.index[table]
		if !ok {
			if b.index == nil {
				b.index = map[Table]int{}
			}
			i = len(b.frame.Tables)
			b.index[table], b.frame.Tables = i, append(b.frame.Tables, table)
		}
		b.recent, b.recentIndex = table, i
	}
	before := len(b.frame.body)
	b.frame.body = appendChange(b.frame.body, b.recentIndex, c)
	b.frame.Tables[b.recentIndex].Bytes += int64(len(b.frame.body) - before)
	b.inTxn = true
}

// Commit ends the current transaction, if there is one, and moves Last on.
func (b *Builder) Commit(commit Commit) {
	b.frame.Last = commit
	if !b.inTxn {
		return
	}
	b.frame.body = appendCommit(b.frame.body, commit)
	b.txnStart, b.inTxn = len(b.frame.body), false
	if b.Copy == nil {
		b.frame.Txns++
	}
}

// Size returns the bytes in the frame so far.
func (b *Builder) Size() int { return len(b.frame.body) }

// TxnSize returns the bytes of the current transaction in the frame so far.
func (b *Builder) TxnSize() int { return len(b.frame.body) - b.txnStart }

// Continues reports whether the frame began inside a transaction. Such a frame
// must be sealed when that transaction ends.
func (b *Builder) Continues() bool { return b.frame.Continues }

// Seal returns the frame, which is valid until the next Add, and starts another.
func (b *Builder) Seal(number, prev uint64) *Frame {
	frame := b.frame
	frame.Number, frame.Prev, frame.Open, frame.Extras = number, prev, b.inTxn, b.Extras
	if frame.Open {
		frame.OpenStamp = b.OpenStamp
	}
	b.frame = Frame{Continues: b.inTxn, Last: frame.Last, body: reusable(frame.body)}
	b.Extras, b.recent, b.txnStart = Extras{}, Table{}, 0
	clear(b.index)
	return &frame
}

// reusable empties a buffer, unless an outsize row has blown it up.
func reusable(buffer []byte) []byte {
	if cap(buffer) > 16<<20 {
		return nil
	}
	return buffer[:0]
}
