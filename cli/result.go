package cli

import (
	"database/sql"
	"encoding/json"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/olekukonko/tablewriter"
	"github.com/olekukonko/tablewriter/tw"

	"cdr.example/cdr/sqlfront/client"
)

func countResult(name string, count int64) client.Result {
	return client.Result{Columns: []client.Column{{Name: name, Numeric: true}}, Rows: [][]sql.NullString{{{String: strconv.FormatInt(count, 10), Valid: true}}}}
}

func printTable(w io.Writer, result client.Result) error {
	if len(result.Columns) == 0 {
		_, err := fmt.Fprintln(w, "OK")
		return err
	}
	var names []string
	var alignment tw.Alignment
	for _, c := range result.Columns {
		names, alignment = append(names, c.Name), append(alignment, align(c))
	}
	table := tablewriter.NewTable(w, tablewriter.WithSymbols(tw.NewSymbols(tw.StyleASCII)), tablewriter.WithAlignment(alignment),
		tablewriter.WithHeaderAutoFormat(tw.Off), tablewriter.WithTrimSpace(tw.Off),
		tablewriter.WithHeaderAutoWrap(tw.WrapNone), tablewriter.WithRowAutoWrap(tw.WrapNone))
	table.Header(names)
	for _, row := range result.Rows {
		if err := table.Append(tableCells(row)); err != nil {
			return fmt.Errorf("print table: %w", err)
		}
	}
	return table.Render()
}

func align(c client.Column) tw.Align {
	if c.Numeric {
		return tw.AlignRight
	}
	return tw.AlignLeft
}

func tableCells(row []sql.NullString) []string {
	cells := make([]string, len(row))
	for i, value := range row {
		if cells[i] = value.String; !value.Valid {
			cells[i] = "NULL"
		}
	}
	return cells
}

// printJSON prints an array with an object for each row, its keys in the order
// of the columns. A plain OK prints nothing.
func printJSON(w io.Writer, result client.Result) error {
	if len(result.Columns) == 0 {
		return nil
	}
	objects := make([]string, len(result.Rows))
	for i, row := range result.Rows {
		members := make([]string, len(row))
		for j, c := range result.Columns {
			members[j] = jsonString(c.Name) + ":" + jsonValue(c, row[j])
		}
		objects[i] = "{" + strings.Join(members, ",") + "}"
	}
	_, err := fmt.Fprintf(w, "[%s]\n", strings.Join(objects, ","))
	return err
}

func jsonValue(c client.Column, value sql.NullString) string {
	switch {
	case !value.Valid:
		return "null"
	case c.Numeric && json.Valid([]byte(value.String)):
		return value.String
	}
	return jsonString(value.String)
}

func jsonString(text string) string {
	encoded, _ := json.Marshal(text) // a string always encodes
	return string(encoded)
}
