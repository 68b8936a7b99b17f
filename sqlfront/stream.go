package sqlfront

import (
	"io"
	"iter"

	"github.com/dolthub/go-mysql-server/sql"

	"cdr.example/cdr/replicator/status"
	"cdr.example/cdr/smi"
)

// pulledRows hands the engine the rows of a table that is too large to hold. The
// engine opens some iterators that it neither reads nor closes, so it starts at the first row.
type pulledRows struct {
	rows iter.Seq2[sql.Row, error]
	next func() (sql.Row, error, bool)
	stop func()
}

func (p *pulledRows) Next(*sql.Context) (sql.Row, error) {
	if p.next == nil {
		p.next, p.stop = iter.Pull2(p.rows)
	}
	row, err, more := p.next()
	if !more {
		return nil, io.EOF
	}
	return row, err
}

func (p *pulledRows) Close(*sql.Context) error {
	if p.stop != nil {
		p.stop()
	}
	return nil
}

// countedTable answers COUNT(*) without reading its rows.
type countedTable struct{ *table }

var _ sql.StatisticsTable = countedTable{}

// RowCount is asked while the statement is planned, so it leaves the statement's snapshot alone.
func (t countedTable) RowCount(ctx *sql.Context) (count uint64, exact bool, err error) {
	view := smi.View{Domain: snapshotOf(ctx).backend.Observe(ctx, t.smi.Needs|status.Unrefreshed)}
	return uint64(t.smi.Count(view)), true, nil
}

func (countedTable) DataLength(*sql.Context) (uint64, error) { return 0, nil }
