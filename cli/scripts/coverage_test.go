package scripts

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/urfave/cli/v2"

	"cdr.example/cdr/cli/admin"
	"cdr.example/cdr/cli/argv"
	"cdr.example/cdr/cli/sandbox/sandboxtest"
)

func read(t *testing.T, pattern string) (text string) {
	paths, err := filepath.Glob(pattern)
	if len(paths) == 0 {
		t.Fatalf("no file matches %s: %v", pattern, err)
	}
	for _, path := range paths {
		content, err := os.ReadFile(path)
		sandboxtest.Must(t, err)
		text += string(content)
	}
	return text
}

func TestEveryCodeHasAScriptAndIsDocumented(t *testing.T) {
	scripts, manual := read(t, "testdata/*.txtar"), read(t, "../../docs/codes.md")
	codes := regexp.MustCompile(`(Code\w+) +Code = (\d+)`).FindAllStringSubmatch(read(t, "../../catalog/code.go"), -1)
	if len(codes) == 0 {
		t.Fatal("found no return codes")
	}
	for _, code := range codes {
		name, number := code[1], code[2]
		if !strings.Contains(scripts, "\nfails "+number+" ") {
			t.Errorf("no script has a line \"fails %s\" for %s", number, name)
		}
		if !strings.Contains(manual, "\n| "+number+" |") {
			t.Errorf("docs/codes.md lacks code %s", number)
		}
	}
}

func TestEveryCommandSucceedsAgainstAServer(t *testing.T) {
	commands, ran := admin.Commands(), map[*cli.Command]bool{}
	for line := range strings.Lines(read(t, "testdata/*.txtar")) {
		if args, runs := strings.CutPrefix(line, "cdr "); runs && !regexp.MustCompile(`--dry|-h\b`).MatchString(args) {
			ran[argv.Locate(commands, strings.Fields(args)).Command] = true
		}
	}
	for _, verb := range commands {
		for _, command := range append(verb.Subcommands, verb) {
			if command.Action != nil && !ran[command] {
				t.Errorf("no script runs %s", command.UsageText)
			}
		}
	}
}
