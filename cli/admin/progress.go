package admin

import (
	"context"
	"fmt"
	"io"
	"time"

	"github.com/schollz/progressbar/v3"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/sqlfront/client"
)

const (
	progressPause = 200 * time.Millisecond
	// progressPatience is how long copies may stand still before they are left to themselves.
	progressPatience = 10 * time.Second
)

// watchCopies shows a bar until an object's copies end, stand still, or ctx ends.
// The start has succeeded in any case.
func watchCopies(ctx context.Context, server *client.Client, x catalog.Object, w io.Writer) error {
	var bar *progressbar.ProgressBar
	var last copies
	for moved := time.Now(); ; pause(ctx, progressPause) {
		jobs, err := server.Jobs(ctx, x)
		if err != nil {
			return leaveCopies(w, err.Error())
		}
		now := sumCopies(client.Latest(jobs))
		if bar == nil && now.finished == now.tables {
			return nil
		}
		if bar == nil {
			bar = newBar(w)
		}
		if now != last || now.current.State == client.JobIndexing {
			last, moved = now, time.Now()
		}
		if err := now.draw(bar); err != nil || now.finished == now.tables {
			fmt.Fprintln(w)
			return err
		}
		if time.Since(moved) > progressPatience {
			return leaveCopies(w, "no progress: "+now.current.Reason)
		}
	}
}

func leaveCopies(w io.Writer, why string) error {
	_, err := fmt.Fprintf(w, "\n%s\nThe copies go on, and cdr status shows them.\n", why)
	return err
}

func pause(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}

// copies sums up jobs.
type copies struct {
	tables, finished    int
	rowsDone, rowsTotal int64
	// current is an unfinished job, and one that is at work if there is any.
	current client.Job
}

func sumCopies(jobs []client.Job) (sum copies) {
	for _, j := range jobs {
		sum.tables, sum.rowsDone, sum.rowsTotal = sum.tables+1, sum.rowsDone+j.RowsDone, sum.rowsTotal+max(j.RowsTotal, j.RowsDone)
		switch {
		case j.Over():
			sum.finished++
		case sum.current.State == "" || sum.current.State == client.JobWaiting:
			sum.current = j
		}
	}
	return sum
}

func newBar(w io.Writer) *progressbar.ProgressBar {
	return progressbar.NewOptions64(1, progressbar.OptionSetWriter(w), progressbar.OptionSetWidth(24),
		progressbar.OptionSetTheme(progressbar.ThemeASCII), progressbar.OptionSetPredictTime(false), progressbar.OptionShowDescriptionAtLineEnd())
}

func (sum copies) draw(bar *progressbar.ProgressBar) error {
	text := fmt.Sprintf("%d rows, %d of %d tables", sum.rowsDone, sum.finished, sum.tables)
	// The bar takes no more once it is full, so its last step waits for the last job.
	done := sum.rowsTotal + 1
	if sum.finished < sum.tables {
		text, done = fmt.Sprintf("%s; %.20s", text, sum.current.Table.Name), sum.rowsDone
	}
	bar.ChangeMax64(sum.rowsTotal + 1)
	bar.Describe(text)
	return bar.Set64(done)
}
