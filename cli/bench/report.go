package bench

import (
	"fmt"
	"io"
	"runtime"
	"slices"

	"github.com/olekukonko/tablewriter"
	"github.com/olekukonko/tablewriter/renderer"
	"github.com/olekukonko/tablewriter/tw"
)

// report is the benchmark's result, and the conditions that it holds under.
type report struct {
	settings
	postgres, mariaDB string
	figures           []figure
	// compared is set once a measure has proved its copies equal.
	compared bool
}

// print writes a Markdown table, which reads well in a terminal and in a page.
func (r *report) print(w io.Writer) error {
	if len(r.figures) == 0 {
		return nil
	}
	fmt.Fprintf(w, "\n%s\n\n", r.conditions())
	table := tablewriter.NewTable(w,
		tablewriter.WithRenderer(renderer.NewMarkdown()),
		tablewriter.WithHeaderAutoFormat(tw.Off),
		tablewriter.WithHeaderAlignment(tw.AlignLeft),
		tablewriter.WithRowAlignment(tw.AlignLeft))
	table.Header("Measure", "cdr", "Compared with", "Ratio", "Goal", "Met", "Peak MB, source / target")
	for _, f := range r.figures {
		if err := table.Append(f.cells()); err != nil {
			return fmt.Errorf("print report: %w", err)
		}
	}
	if err := table.Render(); err != nil {
		return fmt.Errorf("print report: %w", err)
	}
	if fmt.Fprintln(w); r.compared {
		fmt.Fprintln(w, "After each load, every target's tables were compared with the source's and found equal.")
	}
	for _, note := range r.notes() {
		fmt.Fprintln(w, note)
	}
	if r.scale != 1 {
		fmt.Fprintln(w, "The goals are meant for scale 1.")
	}
	return nil
}

func (r *report) notes() (notes []string) {
	for _, f := range r.figures {
		if f.note != "" && !slices.Contains(notes, f.note) {
			notes = append(notes, f.note)
		}
	}
	return notes
}

func (r *report) conditions() string {
	text := fmt.Sprintf("%d cores (%s/%s), scale %g", runtime.NumCPU(), runtime.GOOS, runtime.GOARCH, r.scale)
	if r.mariaDB != "" {
		text = "MariaDB " + r.mariaDB + ", " + text
	}
	if r.postgres != "" {
		text = "PostgreSQL " + r.postgres + ", fsync on, " + text
	}
	if r.runs > 1 {
		text += fmt.Sprintf(", median of %d runs", r.runs)
	}
	if r.unixSocket {
		text += ", cdr on Unix sockets"
	}
	for _, flag := range r.serveFlags {
		text += ", " + flag
	}
	return text
}

func (f figure) cells() []string {
	var reference, ratio, memory string
	if f.values[referenceSide] != 0 {
		reference, ratio = f.reference+": "+f.unit.format(f.values[referenceSide]), fmt.Sprintf("%.2fx", f.ratio())
	}
	if len(f.memory) == 2 {
		memory = fmt.Sprintf("%d / %d", f.memory[0]/megabyte, f.memory[1]/megabyte)
	}
	aim, met := f.verdict()
	return []string{f.name, f.unit.format(f.values[cdrSide]), reference, ratio, aim, met, memory}
}
