package argv

import (
	"slices"
	"strings"
	"testing"

	"github.com/urfave/cli/v2"
	"pgregory.net/rapid"
)

func commands() []*cli.Command {
	act := func(*cli.Context) error { return nil }
	text := func(name, short string) cli.Flag { return &cli.StringFlag{Name: name, Aliases: []string{short}} }
	toggle := func(name, short string) cli.Flag { return &cli.BoolFlag{Name: name, Aliases: []string{short}} }
	connect := text("connect", "c")
	return []*cli.Command{
		{Name: "define", Subcommands: []*cli.Command{
			{Name: "server", Action: act, Flags: []cli.Flag{connect, text("ats", "A"), toggle("init", "I"), toggle("leaf", "L")}},
			{Name: "replicate", Action: act, Flags: []cli.Flag{connect, toggle("ats", "A"), text("at", "a"), text("conflict", "C")}},
		}},
		{Name: "start", Action: act, Flags: []cli.Flag{connect}, Subcommands: []*cli.Command{{Name: "replicate", Action: act, Flags: []cli.Flag{connect}}}},
		{Name: "status", Action: act},
		{Name: "stat", Action: act},
		{Name: "sql", Action: act, Flags: []cli.Flag{&cli.StringSliceFlag{Name: "execute", Aliases: []string{"e"}}}},
	}
}

func TestNormalize(t *testing.T) {
	for line, want := range map[string]string{
		"def ser s -I":                  "define server --init -- s",
		"DEFINE Server S":               "define server -- S",
		"-A rep def ser s":              "define server --ats=rep -- s",
		"def -A rep s":                  "define replicate --ats -- s",
		"def ser -ILcohio s":            "define server --init --leaf --connect=ohio -- s",
		"def ser -c=a=b -leaf s":        "define server --connect=a=b --leaf -- s",
		"def rep --at 4:40 --conf -x r": "define replicate --at=4:40 --conflict=-x -- r",
		"def rep -- -A":                 "define replicate -- -A",
		"sta":                           "start --",
		"sta -c rep":                    "start --connect=rep --",
		"sta rep rep":                   "start replicate -- rep",
		"stat rep":                      "stat -- rep",
		"statu":                         "status --",
		"sql -e a - -e b":               "sql --execute=a --execute=b -- -",
		"def rep r --nope -h":           "define replicate --help",
		"help def":                      "define --help",
		"--version":                     "--version",
		"de ser":                        "de ser",

		"def se":                "say what to define",
		"start stock":           "say what to start",
		"def rep --con x":       "option --con could be --connect or --conflict",
		"def rep --key=secret":  "unknown option --key:",
		"def ser -Ipsecret":     "unknown option -p:",
		"def rep -c a --conn b": "option --connect is given twice",
		"def rep r -C":          "option --conflict needs a value",
	} {
		got, err := Normalize(commands(), strings.Fields(line))
		if err == nil && strings.Join(got, " ") != want || err != nil && !strings.HasPrefix(err.Error(), want) {
			t.Errorf("%s: got %q, %v; want %s", line, got, err, want)
		}
	}
}

func TestOptionsMayStandAnywhere(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		word := rapid.SampledFrom([]string{"x", "rep", "server", "start", "a b", "=", "é"})
		server, rule, first, second := word.Draw(t, "server"), word.Draw(t, "rule"), word.Draw(t, "first"), word.Draw(t, "second")
		cut := func(whole string, least int) string { return whole[:rapid.IntRange(least, len(whole)).Draw(t, whole)] }
		parts := [][]string{{cut("define", 3)}, {cut("replicate", 3)}, {first}, {second}}
		for _, spellings := range [][][]string{
			{{"-c", server}, {"-c=" + server}, {cut("--connect", 6), server}},
			{{"-C", rule}, {cut("--conflict", 6) + "=" + rule}},
		} {
			parts = slices.Insert(parts, rapid.IntRange(0, len(parts)).Draw(t, "place"), rapid.SampledFrom(spellings).Draw(t, "spelling"))
		}
		got, err := Normalize(commands(), slices.Concat(parts...))
		if err != nil {
			t.Fatal(err)
		}
		slices.Sort(got[2:4])
		if want := []string{"define", "replicate", "--conflict=" + rule, "--connect=" + server, "--", first, second}; !slices.Equal(got, want) {
			t.Fatalf("%q: got %q", parts, got)
		}
	})
}
