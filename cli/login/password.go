package login

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/urfave/cli/v2"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/cli/input"
	"cdr.example/cdr/sqlfront/client"
)

// PasswordVariable holds the password of a client, and a new server's first one.
const PasswordVariable = "CDR_PASSWORD"

// folderVariable names the folder of the per-server password files.
const folderVariable = "CDR_PASSWORD_DIR"

// password has words for its origin, since a refusal may be due to the wrong one.
type password struct{ text, origin string }

// findPassword looks for a password file under each of a server's names in turn.
func findPassword(c *cli.Context, names ...string) (password, error) {
	if path := c.String("password-file"); path != "" {
		p, err := readPassword(path)
		return p, badFile("--password-file", err)
	}
	if text, set := os.LookupEnv(PasswordVariable); set {
		return password{text, "the password in $" + PasswordVariable}, nil
	}
	user := c.String("user")
	for _, name := range names {
		if p, err := readPassword(passwordPath(user, name)); !errors.Is(err, fs.ErrNotExist) {
			return p, badFile("password file", err)
		}
	}
	text, err := input.Password(c.Context, "Password for "+user+" at "+names[0]+": ")
	if text == "" {
		return password{"", "no password"}, err
	}
	return password{text, "the password typed"}, err
}

// readPassword takes the first line that is not blank. It keeps its spaces, which
// a password may hold.
func readPassword(path string) (password, error) {
	text, err := input.File(path)
	for _, line := range strings.FieldsFunc(text, func(r rune) bool { return r == '\r' || r == '\n' }) {
		switch strings.TrimSpace(line) {
		case "":
		case line:
			return password{line, "the password in " + path}, err
		default:
			return password{line, "the password in " + path + ", which starts or ends with a space"}, err
		}
	}
	return password{"", "no password, since " + path + " is empty"}, err
}

func badFile(what string, err error) error {
	if err == nil {
		return nil
	}
	return catalog.Errorf(catalog.CodeSyntax, "bad %s: %v", what, err)
}

// passwordPath names the file for an account at a server. No name leads out of the folder.
func passwordPath(user, server string) string {
	folder := os.Getenv(folderVariable)
	if folder == "" {
		config, _ := os.UserConfigDir()
		folder = filepath.Join("/", config, "cdr")
	}
	if user != client.Admin {
		server = user + "@" + server
	}
	return filepath.Join(folder, strings.ReplaceAll(server, "/", "_")+".password")
}
