package cascade

import (
	"crypto/sha256"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/replicator/change"
)

// rows is the access to a copy's table in the file. That has the columns id, which tells its rows
// apart unless they are twins, data, and for each link the values by which a parent finds them.
type rows struct {
	insert, remove, replace, removeAt *sql.Stmt
	key                               []int
	links                             []linked
}

type linked struct {
	find    *sql.Stmt
	columns []int
	// folds has nil for a column that compares exactly.
	folds []Fold
}

func failed(err error) error {
	return catalog.Errorf(catalog.CodeFatal, "use the data folder's copy of the tables that cascades reach: %v", err)
}

func (c *Copy) table() string { return fmt.Sprint("t", c.Number) }

func (c *Copy) columns() []string {
	names := []string{"id", "data"}
	for i := range c.Links {
		names = append(names, fmt.Sprint("l", i))
	}
	return names
}

// places finds columns in a shape. It has -1 for one that is absent.
func places(shape *change.Shape, names []string) (at []int) {
	for _, name := range names {
		at = append(at, slices.IndexFunc(shape.Columns, func(c change.Column) bool { return strings.EqualFold(c.Name, name) }))
	}
	return at
}

func (s *Shadow) fill(c *Copy, scan func(yield func(change.Row) error) error) error {
	if len(c.Links) == 0 {
		return nil
	}
	err := s.exec(fmt.Sprintf("CREATE TABLE %s (n INTEGER PRIMARY KEY, %s)", c.table(), strings.Join(c.columns(), ", ")))
	for _, column := range slices.Delete(c.columns(), 1, 2) {
		if err == nil {
			err = s.exec(fmt.Sprintf("CREATE INDEX %[1]s_%[2]s ON %[1]s (%[2]s)", c.table(), column))
		}
	}
	if err == nil {
		err = s.prepare(c)
	}
	if err != nil {
		return err
	}
	return scan(c.add)
}

func (s *Shadow) prepare(c *Copy) (err error) {
	if c.rows != nil {
		return nil
	}
	statement := func(format string, args ...any) *sql.Stmt {
		prepared, failure := s.file.Prepare(strings.ReplaceAll(fmt.Sprintf(format, args...), "$t", c.table()))
		if failure != nil {
			err = failed(failure)
		}
		return prepared
	}
	columns, marks := strings.Join(c.columns(), ", "), "?"+strings.Repeat(", ?", len(c.Links)+1)
	r := &rows{
		insert: statement("INSERT INTO $t (%s) VALUES (%s)", columns, marks), replace: statement("UPDATE $t SET (%s) = (%s) WHERE n = ?", columns, marks),
		remove: statement("DELETE FROM $t WHERE n = (SELECT n FROM $t WHERE id = ? LIMIT 1)"), removeAt: statement("DELETE FROM $t WHERE n = ?"),
		key: places(c.Shape, c.Key),
	}
	for i, link := range c.Links {
		l := linked{statement("SELECT n, data FROM $t WHERE l%d = ? AND n > ? ORDER BY n LIMIT 1", i), places(c.Shape, link.Columns), make([]Fold, len(link.Columns))}
		for j, collation := range link.Collations {
			if collation != "" && err == nil {
				l.folds[j], err = s.folds(collation)
			}
		}
		r.links = append(r.links, l)
	}
	if err == nil {
		c.rows = r
	}
	return err
}

func (r *rows) close() {
	if r == nil {
		return
	}
	statements := []*sql.Stmt{r.insert, r.remove, r.replace, r.removeAt}
	for _, l := range r.links {
		statements = append(statements, l.find)
	}
	for _, statement := range statements {
		_ = statement.Close() // it holds no result
	}
}

func (r *rows) id(row change.Row) (id []byte) {
	if len(r.key) == 0 {
		sum := sha256.Sum256(row)
		return sum[:]
	}
	for _, at := range r.key {
		id = append(id, row.Field(at)...)
	}
	return id
}

// value spells some columns of a row as the link compares them. It is nil if one is NULL.
func (l linked) value(row change.Row, columns []int) []byte {
	var value change.Row
	for i, at := range columns {
		switch text := row.Field(at).Value(); {
		case text == nil:
			return nil
		case l.folds[i] != nil:
			value = value.Append(l.folds[i](nil, text))
		default:
			value = value.Append(text)
		}
	}
	return value
}

func (r *rows) values(row change.Row) []any {
	values := []any{r.id(row), []byte(row)}
	for _, l := range r.links {
		values = append(values, l.value(row, l.columns))
	}
	return values
}

func run(statement *sql.Stmt, args ...any) error {
	if _, err := statement.Exec(args...); err != nil {
		return failed(err)
	}
	return nil
}

func (r *rows) add(row change.Row) error { return run(r.insert, r.values(row)...) }

// next finds the first row with a value whose number is above some. It returns nil if there is none.
func (l linked) next(value []byte, above int64) (number int64, row change.Row, err error) {
	if err = l.find.QueryRow(value, above).Scan(&number, (*[]byte)(&row)); err != nil && !errors.Is(err, sql.ErrNoRows) {
		return 0, nil, failed(err)
	}
	return number, row, nil
}
