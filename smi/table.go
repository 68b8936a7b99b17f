package smi

import (
	"strings"

	"github.com/dolthub/go-mysql-server/sql"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/replicator/status"
)

// Database is the name of the database that holds the tables.
const Database = "sysmaster"

// View is the domain as one reader may see it.
type View struct {
	status.Domain
	// RowData reveals the columns that may quote replicated rows.
	RowData bool
}

func (v View) server(id catalog.ID) catalog.Server { return v.Catalog.Server(id) }

// Table is one sysmaster table.
type Table struct {
	Name    string
	Comment string
	Schema  sql.Schema
	// Needs names the large parts of the reports that the view must hold.
	Needs status.Detail
	Rows  func(View) []sql.Row
}

// Tables lists the tables by name.
func Tables() []Table { return tables }

var tables = []Table{
	spoolTable().needing(status.WithJournal), errorTable().needing(status.WithJournal), groupTable(), groupPartTable(), jobTable(), lagTable(),
	participantTable(), queueTable(), replicateTable(), conflictTable().needing(status.WithConflicts), serverTable(), transactionTable(),
}

// Find looks a table up by its name, in any letter case.
func Find(name string) (Table, bool) {
	for _, t := range tables {
		if strings.EqualFold(t.Name, name) {
			return t, true
		}
	}
	return Table{}, false
}

func (t Table) needing(detail status.Detail) Table {
	t.Needs = detail
	return t
}

// newTable makes a table with a row for each item.
func newTable[T any](name, comment string, items func(View) []T, columns ...column[T]) Table {
	t := Table{Name: name, Comment: comment}
	for _, c := range columns {
		c.Source, c.DatabaseSource = name, Database
		t.Schema = append(t.Schema, &c.Column)
	}
	t.Rows = func(v View) (rows []sql.Row) {
		for _, item := range items(v) {
			row := make(sql.Row, len(columns))
			for i, c := range columns {
				row[i] = c.value(v, item)
			}
			rows = append(rows, row)
		}
		return rows
	}
	return t
}
