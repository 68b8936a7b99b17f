package admin

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"strings"
	"text/tabwriter"
	"unicode"
	"unicode/utf8"

	"github.com/urfave/cli/v2"

	"cdr.example/cdr/sqlfront/client"
)

// listing prints rows as ER does, in columns under a ruled heading, or as JSON.
type listing[T any] struct {
	heading []string
	cells   func(T) []string
	// remarks, if set, gives the lines that go below a row.
	remarks func(T) []string
}

// of is the work of fetching rows and printing them.
func (l listing[T]) of(c *cli.Context, fetch func(context.Context, *client.Client) ([]T, error)) work {
	return func(ctx context.Context, server *client.Client) error {
		rows, err := fetch(ctx, server)
		if err != nil || server.Dry() {
			return err
		}
		return l.print(c, rows)
	}
}

func (l listing[T]) print(c *cli.Context, rows []T) error {
	if c.Bool("json") {
		encoder := json.NewEncoder(c.App.Writer)
		encoder.SetEscapeHTML(false)
		return encoder.Encode(append([]T{}, rows...))
	}
	_, err := io.WriteString(c.App.Writer, l.format(rows))
	return err
}

func (l listing[T]) format(rows []T) string {
	table := [][]string{l.heading}
	for _, row := range rows {
		table = append(table, l.cells(row))
	}
	lines, width := align(table)
	var text strings.Builder
	fmt.Fprintf(&text, "%s\n%s\n", lines[0], strings.Repeat("-", min(width, longestRule)))
	for i, row := range rows {
		fmt.Fprintln(&text, lines[i+1])
		if l.remarks != nil {
			for _, remark := range l.remarks(row) {
				fmt.Fprintln(&text, "   ", oneLine(remark))
			}
		}
	}
	return text.String()
}

const longestRule = 80

// align returns a line for each row, and the width of the longest.
func align(table [][]string) (lines []string, width int) {
	var text strings.Builder
	columns := tabwriter.NewWriter(&text, 0, 0, 2, ' ', 0)
	for _, cells := range table {
		for _, cell := range cells {
			fmt.Fprint(columns, oneLine(cell), "\t")
		}
		fmt.Fprintln(columns)
	}
	_ = columns.Flush() // a Builder takes everything
	for line := range strings.Lines(text.String()) {
		line = strings.TrimRight(line, " \n")
		lines, width = append(lines, line), max(width, utf8.RuneCountInString(line))
	}
	return lines, width
}

// oneLine keeps control characters, which a table's name may hold, off the terminal.
func oneLine(text string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsControl(r) {
			return ' '
		}
		return r
	}, text)
}

// those joins the words whose conditions hold.
func those(separator string, words ...conditional) string {
	var holding []string
	for _, w := range words {
		if w.holds {
			holding = append(holding, w.word)
		}
	}
	return strings.Join(holding, separator)
}

type conditional struct {
	holds bool
	word  string
}

func when(holds bool, word string) conditional { return conditional{holds, word} }

func yesNo(yes bool) string {
	if yes {
		return "Y"
	}
	return "N"
}
