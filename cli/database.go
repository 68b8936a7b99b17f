package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/cli/input"
)

// database is a value of --db. No error quotes its location, which may hold a password.
type database struct {
	name string
	// location is a connection string, or @ and the path of a file that holds one.
	location string
}

func (s *settings) addDatabase(text string) error {
	name, location, _ := strings.Cut(text, "=")
	d := database{catalog.Fold(strings.TrimSpace(name)), strings.TrimSpace(location)}
	switch {
	case d.location == "" || strings.Contains(name, ":"):
		return errors.New("write NAME=URL or NAME=@FILE, such as shop=postgres://user@host/shop")
	case catalog.CheckName(catalog.CodeBadName, d.name) != nil:
		return catalog.Errorf(catalog.CodeBadName, "in NAME=URL, the name is %s", nameRule)
	case slices.ContainsFunc(s.databases, func(other database) bool { return other.name == d.name }):
		return catalog.Errorf(catalog.CodeDuplicate, "two databases are named %s: rename one", d.name)
	}
	s.databases = append(s.databases, d)
	_, err := d.address()
	return err
}

// address returns the connection string as it is now, so that a password in a
// file can change while the server runs.
func (d database) address() (string, error) {
	address := d.location
	if path, inFile := strings.CutPrefix(address, "@"); inFile {
		text, err := input.File(path)
		if failure, ok := errors.AsType[*fs.PathError](err); ok {
			err = failure.Err
		}
		if err != nil {
			return "", fmt.Errorf("read the @FILE of database %s: %w", d.name, err)
		}
		if address = strings.TrimSpace(text); address == "" {
			return "", fmt.Errorf("the @FILE of database %s is empty: put its URL there", d.name)
		}
	}
	return address, nil
}
