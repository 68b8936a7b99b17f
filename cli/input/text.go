// Package input reads what people write: files as their editors save them, and the terminal.
package input

import (
	"io"
	"os"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Text reads UTF-8, or what a byte order mark announces.
func Text(r io.Reader) (string, error) {
	data, err := io.ReadAll(transform.NewReader(r, unicode.BOMOverride(transform.Nop)))
	return string(data), err
}

// File is Text for the file at path.
func File(path string) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer func() { _ = file.Close() }()
	return Text(file)
}
