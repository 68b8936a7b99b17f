// Package sqltext reads as much of MySQL's and MariaDB's SQL as the engine needs: the statements
// in the binary log, and what SHOW prints. It does no I/O.
//
// Its input is SQL that a server has accepted. A full parser would refuse what is new or particular
// to either server, so this one looks only for the words that matter, and takes the rest for the worst.
package sqltext

import (
	"slices"
	"strings"
)

// Kind is the kind of a Token.
type Kind uint8

// The kinds of token. Double quotes make a Name, since they can.
const (
	Symbol Kind = iota
	Word
	Name
	String
)

// Token is a word, a quoted thing without its quotes, or a symbol.
type Token struct {
	Kind Kind
	Text string
	// Start and End bound it in the statement.
	Start, End int
}

// Tokens is the unread part of a statement.
type Tokens []Token

// Scan drops comments, but not what is in those that the server runs.
func Scan(sql string) Tokens { return ScanIn(sql, false) }

// ScanIn is Scan for a session that may have NO_BACKSLASH_ESCAPES.
func ScanIn(sql string, verbatim bool) (tokens Tokens) {
	for at, running := 0, false; at < len(sql); {
		rest, token := sql[at:], Token{Start: at}
		size := 1
		switch c := rest[0]; {
		case c <= ' ':
			at++
			continue
		case strings.HasPrefix(rest, "/*!"), strings.HasPrefix(rest, "/*M!"):
			at, running = len(sql)-len(strings.TrimLeft(rest[strings.IndexByte(rest, '!')+1:], "0123456789")), true
			continue
		case running && strings.HasPrefix(rest, "*/"):
			at, running = at+2, false
			continue
		case strings.HasPrefix(rest, "/*"):
			at += 2 + past(rest[2:], "*/")
			continue
		case c == '#', len(rest) > 2 && rest[:2] == "--" && rest[2] <= ' ':
			at += past(rest, "\n")
			continue
		case c == '\'', c == '"', c == '`':
			if token.Kind = Name; c == '\'' {
				token.Kind = String
			}
			token.Text, size = unquote(rest, !verbatim && c != '`')
		case inWord(c):
			for size < len(rest) && inWord(rest[size]) {
				size++
			}
			token.Kind, token.Text = Word, rest[:size]
		default:
			token.Text = rest[:1]
		}
		at += size
		token.End = at
		tokens = append(tokens, token)
	}
	return tokens
}

func past(text, end string) int {
	if i := strings.Index(text, end); i >= 0 {
		return i + len(end)
	}
	return len(text)
}

func inWord(c byte) bool {
	return c == '_' || c == '$' || c >= 0x80 || c-'0' <= 9 || (c|0x20)-'a' < 26
}

func unquote(text string, escapes bool) (content string, size int) {
	var out []byte
	quote := text[0]
	for i := 1; i < len(text); i++ {
		c, more := text[i], i+1 < len(text)
		switch {
		case c == quote && (!more || text[i+1] != quote):
			return string(out), i + 1
		case c == quote:
			i++
		case c == '\\' && escapes && more:
			i++
			if c = text[i]; strings.IndexByte("0bnrtZ", c) >= 0 {
				c = "\x00\b\n\r\t\x1a"[strings.IndexByte("0bnrtZ", c)]
			}
		}
		out = append(out, c)
	}
	return string(out), len(text)
}

// Is reports whether the token is one of some keywords or symbols.
func (t Token) Is(words ...string) bool {
	return t.Kind <= Word && slices.ContainsFunc(words, func(word string) bool { return strings.EqualFold(word, t.Text) })
}

// Starts reports whether the tokens begin with one of some phrases, in which spaces part the words.
func (ts Tokens) Starts(phrases ...string) bool { return ts.Take(phrases...) }

// Take reads the first of some phrases that the tokens begin with.
func (ts *Tokens) Take(phrases ...string) bool {
	for _, phrase := range phrases {
		words := strings.Fields(phrase)
		if len(words) <= len(*ts) && slices.EqualFunc((*ts)[:len(words)], words, func(t Token, word string) bool { return t.Is(word) }) {
			*ts = (*ts)[len(words):]
			return true
		}
	}
	return false
}

// Seek reads up to and including a phrase. If there is none it reads nothing.
func (ts *Tokens) Seek(phrases ...string) bool {
	for i := range *ts {
		if rest := (*ts)[i:]; rest.Take(phrases...) {
			*ts = rest
			return true
		}
	}
	return false
}

// Has reports whether one of the phrases occurs.
func (ts Tokens) Has(phrases ...string) bool { return ts.Seek(phrases...) }

// Next reads one token, and returns its text.
func (ts *Tokens) Next() string {
	if len(*ts) == 0 {
		return ""
	}
	text := (*ts)[0].Text
	*ts = (*ts)[1:]
	return text
}

// Group reads a pair of parentheses, and returns what is between them.
func (ts *Tokens) Group() Tokens {
	if !ts.Starts("(") {
		return nil
	}
	all, depth := *ts, 0
	for i, t := range all {
		if depth += t.nesting(); depth == 0 {
			*ts = all[i+1:]
			return all[1:i]
		}
	}
	*ts = nil
	return all[1:]
}

func (t Token) nesting() int {
	switch {
	case t.Is("("):
		return 1
	case t.Is(")"):
		return -1
	}
	return 0
}

// Split cuts at the commas that are outside parentheses.
func (ts Tokens) Split() (parts []Tokens) {
	start, depth := 0, 0
	for i, t := range ts {
		if depth += t.nesting(); depth == 0 && t.Is(",") {
			parts, start = append(parts, ts[start:i]), i+1
		}
	}
	if start < len(ts) {
		parts = append(parts, ts[start:])
	}
	return parts
}

// List reads a list in parentheses, and returns the first token's text of each item.
func (ts *Tokens) List() (items []string) {
	for _, item := range ts.Group().Split() {
		items = append(items, item.Next())
	}
	return items
}

// Table is a table's name. Database is empty if the statement leaves it out.
type Table struct{ Database, Name string }

// Table reads one.
func (ts *Tokens) Table() Table {
	first := ts.Next()
	if ts.Take(".") {
		return Table{first, ts.Next()}
	}
	return Table{Name: first}
}
