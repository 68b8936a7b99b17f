package change

// Edit yields the changes that are to take the place of a transaction's, or a piece's.
type Edit func(frame *Frame, txn Txn, yield func(Table, Change)) error

// Rewriter makes the frame in which another's transactions are edited.
type Rewriter struct {
	// Frame is like the other, but for its Tables, and has no body.
	Frame *Frame
	from  *Frame
	index map[Table]int
}

// NewRewriter begins to rewrite a frame.
func NewRewriter(from *Frame) *Rewriter {
	frame := *from
	frame.Tables, frame.codec, frame.body = nil, Plain, nil
	return &Rewriter{&frame, from, map[Table]int{}}
}

// Txn returns a transaction as edit leaves it.
func (r *Rewriter) Txn(txn Txn, edit Edit) (Txn, error) {
	out := Txn{make(Changes, 0, len(txn.Changes)), txn.Commit}
	err := edit(r.from, txn, func(table Table, c Change) {
		table.Bytes = 0
		i, known := r.index[table]
		if !known {
			i = len(r.Frame.Tables)
			r.index[table], r.Frame.Tables = i, append(r.Frame.Tables, table)
		}
		before := len(out.Changes)
		out.Changes = appendChange(out.Changes, i, c)
		r.Frame.Tables[i].Bytes += int64(len(out.Changes) - before)
	})
	return out, err
}

// Rewrite returns the frame with all its transactions edited.
func (f *Frame) Rewrite(edit Edit) (*Frame, error) {
	txns, err := f.Transactions()
	r := NewRewriter(f)
	for i := 0; i < len(txns) && err == nil; i++ {
		var txn Txn
		txn, err = r.Txn(txns[i], edit)
		if r.Frame.body = append(r.Frame.body, txn.Changes...); !f.Open || i < len(txns)-1 {
			r.Frame.body = appendCommit(r.Frame.body, txn.Commit)
		}
	}
	return r.Frame, err
}
