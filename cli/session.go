package cli

import (
	"context"
	"io"
	"strings"

	"cdr.example/cdr/replicator/control"
	"cdr.example/cdr/sqlfront/client"
	"cdr.example/cdr/sqlfront/statement"
)

// session runs the statements of cdr sql, and prints their results.
type session struct {
	client *client.Client
	out    io.Writer
	print  func(io.Writer, client.Result) error
}

// runScript runs statements in turn, up to the first that fails.
func (s *session) runScript(ctx context.Context, text string) error {
	for text != "" {
		var first string
		if first, text, _ = statement.Cut(text); statement.Blank(first) {
			continue
		}
		if err := s.run(ctx, strings.TrimSpace(first)); err != nil {
			return err
		}
	}
	return nil
}

func (s *session) run(ctx context.Context, text string) error {
	result, err := s.ask(ctx, text)
	if err != nil {
		return err
	}
	return s.print(s.out, result)
}

func (s *session) ask(ctx context.Context, text string) (client.Result, error) {
	// The driver gives rows or a count, never both.
	if parsed, _ := statement.Parse(text); resolves(parsed) {
		count, err := s.client.Exec(ctx, text)
		return countResult("transactions", count), err
	}
	return s.client.Query(ctx, text)
}

func resolves(parsed statement.Statement) bool {
	do, _ := parsed.(statement.Do)
	_, ok := do.Command.(control.Resolve)
	return ok
}
