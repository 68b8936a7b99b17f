package layout

import (
	"go/parser"
	"go/token"
	"io/fs"
	"os"
	"path"
	"slices"
	"strings"
	"testing"
)

var tree = os.DirFS("../..")

func TestTopLevel(t *testing.T) {
	required := slices.Concat(slices.Concat(layers...),
		[]string{"docs", "README.md", "CHANGELOG.md", "Makefile", "go.mod", "go.sum"})
	for _, name := range required {
		if _, err := fs.Stat(tree, name); err != nil {
			t.Errorf("the top level lacks %s", name)
		}
	}
	entries, err := fs.ReadDir(tree, ".")
	if err != nil {
		t.Fatal(err)
	}
	for _, entry := range entries {
		name := entry.Name()
		built := name == "bin"
		if !slices.Contains(required, name) && !strings.HasPrefix(name, ".") && !built {
			t.Errorf("%s does not belong at the top level", name)
		}
	}
}

// TestImports reads the files of every platform and build tag, but no tests:
// those may use any layer.
func TestImports(t *testing.T) {
	for _, folder := range slices.Concat(layers...) {
		err := fs.WalkDir(tree, folder, func(name string, entry fs.DirEntry, err error) error {
			switch {
			case err != nil:
				return err
			case entry.Name() == "testdata":
				return fs.SkipDir
			case strings.HasSuffix(name, ".go") && !strings.HasSuffix(name, "_test.go"):
				return checkImports(t, name)
			}
			return nil
		})
		if err != nil {
			t.Error(err)
		}
	}
}

func checkImports(t *testing.T, name string) error {
	source, err := fs.ReadFile(tree, name)
	if err != nil {
		return err
	}
	file, err := parser.ParseFile(token.NewFileSet(), name, source, parser.ImportsOnly)
	if err != nil {
		return err
	}
	for _, spec := range file.Imports {
		imported := strings.Trim(spec.Path.Value, `"`)
		if why := objection(path.Dir(name), imported); why != "" {
			t.Errorf("%s imports %s: %s", name, imported, why)
		}
	}
	return nil
}
