package cli

import (
	"database/sql"
	"encoding/json"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/olekukonko/tablewriter"
	"github.com/olekukonko/tablewriter/tw"
)

// resultSet is a statement's result. One without columns is a plain OK.
type resultSet struct {
	columns []resultColumn
	rows    [][]sql.NullString
}

type resultColumn struct {
	name    string
	numeric bool
}

var numericTypes = []string{"TINYINT", "SMALLINT", "MEDIUMINT", "INT", "BIGINT", "DECIMAL", "FLOAT", "DOUBLE"}

func countResult(name string, count int64) resultSet {
	return resultSet{[]resultColumn{{name, true}}, [][]sql.NullString{{{String: strconv.FormatInt(count, 10), Valid: true}}}}
}

func readResult(rows *sql.Rows) (result resultSet, err error) {
	columns, err := rows.ColumnTypes()
	if err != nil {
		return result, err
	}
	for _, c := range columns {
		numeric := slices.Contains(numericTypes, strings.TrimPrefix(c.DatabaseTypeName(), "UNSIGNED "))
		result.columns = append(result.columns, resultColumn{c.Name(), numeric})
	}
	for rows.Next() {
		row, cells := make([]sql.NullString, len(columns)), make([]any, len(columns))
		for i := range row {
			cells[i] = &row[i]
		}
		if err := rows.Scan(cells...); err != nil {
			return result, err
		}
		result.rows = append(result.rows, row)
	}
	return result, rows.Err()
}

func printTable(w io.Writer, result resultSet) error {
	if len(result.columns) == 0 {
		_, err := fmt.Fprintln(w, "OK")
		return err
	}
	var names []string
	var alignment tw.Alignment
	for _, c := range result.columns {
		names, alignment = append(names, c.name), append(alignment, c.alignment())
	}
	table := tablewriter.NewTable(w, tablewriter.WithSymbols(tw.NewSymbols(tw.StyleASCII)), tablewriter.WithAlignment(alignment),
		tablewriter.WithHeaderAutoFormat(tw.Off), tablewriter.WithTrimSpace(tw.Off),
		tablewriter.WithHeaderAutoWrap(tw.WrapNone), tablewriter.WithRowAutoWrap(tw.WrapNone))
	table.Header(names)
	for _, row := range result.rows {
		if err := table.Append(tableCells(row)); err != nil {
			return fmt.Errorf("print table: %w", err)
		}
	}
	return table.Render()
}

func (c resultColumn) alignment() tw.Align {
	if c.numeric {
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
func printJSON(w io.Writer, result resultSet) error {
	if len(result.columns) == 0 {
		return nil
	}
	objects := make([]string, len(result.rows))
	for i, row := range result.rows {
		members := make([]string, len(row))
		for j, c := range result.columns {
			members[j] = jsonString(c.name) + ":" + c.jsonValue(row[j])
		}
		objects[i] = "{" + strings.Join(members, ",") + "}"
	}
	_, err := fmt.Fprintf(w, "[%s]\n", strings.Join(objects, ","))
	return err
}

func (c resultColumn) jsonValue(value sql.NullString) string {
	switch {
	case !value.Valid:
		return "null"
	case c.numeric && json.Valid([]byte(value.String)):
		return value.String
	}
	return jsonString(value.String)
}

func jsonString(text string) string {
	encoded, _ := json.Marshal(text) // a string always encodes
	return string(encoded)
}
