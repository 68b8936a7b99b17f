package sandbox

import (
	"context"
	"errors"
	"fmt"
	"regexp"
	"strings"
)

// Domain is a set of servers that know each other, the founder first.
type Domain []*Server

// StartDomain starts a server for each configuration. The first founds a domain
// and admits the others. It returns when all are connected to each other.
func StartDomain(ctx context.Context, founder ServerConfig, others ...ServerConfig) (Domain, error) {
	first, err := StartServer(ctx, founder)
	if err != nil {
		return nil, err
	}
	domain := Domain{first}
	if err := domain.assemble(ctx, others); err != nil {
		return nil, errors.Join(fmt.Errorf("start domain: %w\n%s", err, domain.Log()), domain.Close())
	}
	return domain, nil
}

func (d *Domain) assemble(ctx context.Context, others []ServerConfig) error {
	founder := (*d)[0]
	if err := founder.Found(ctx); err != nil {
		return err
	}
	for _, config := range others {
		server, err := founder.Admit(ctx, config)
		if err != nil {
			return err
		}
		*d = append(*d, server)
	}
	return d.AwaitConnected(ctx)
}

// Found makes the server the first of a new domain.
func (s *Server) Found(ctx context.Context) error {
	_, err := s.createServer(ctx, s.Name, s.Clauses)
	return err
}

// Token defines another server in this one's domain, and returns its join token.
// The clauses follow the name in CREATE SERVER.
func (s *Server) Token(ctx context.Context, name string, clauses ...string) (string, error) {
	result, err := s.createServer(ctx, name, strings.Join(clauses, " "))
	if err != nil {
		return "", err
	}
	if len(result.Rows) != 1 {
		return "", fmt.Errorf("create server %s: got %d rows, want one with a token", name, len(result.Rows))
	}
	return result.Rows[0][0], nil
}

// Admit defines another server in this one's domain, and starts it with its token.
func (s *Server) Admit(ctx context.Context, config ServerConfig) (server *Server, err error) {
	if config.Join, err = s.Token(ctx, config.Name, config.Clauses); err != nil {
		return nil, err
	}
	return StartServer(ctx, config)
}

var plainName = regexp.MustCompile(`^[\pL_][\pL\pN_]*$`)

func (s *Server) createServer(ctx context.Context, name, clauses string) (Result, error) {
	if !plainName.MatchString(name) {
		return Result{}, fmt.Errorf("create server %q: use only letters, digits and underscores", name)
	}
	return s.Query(ctx, "CREATE SERVER "+name+" "+clauses)
}

// AwaitConnected waits until every server has a path to every other that it knows. Only a leaf may not know all.
func (d Domain) AwaitConnected(ctx context.Context) error {
	const count = `SELECT COUNT(IF(connstate IN ('C', 'T', 'L'), 1, NULL)), COUNT(*), COUNT(IF(connstate = 'L' AND isleaf = 'Y', 1, NULL)) > 0 FROM syscdrserver`
	return Until(ctx, startTimeout, func(ctx context.Context) error {
		for _, server := range d {
			var reached, known int
			var leaf bool
			if err := server.SQL.QueryRowContext(ctx, count).Scan(&reached, &known, &leaf); err != nil {
				return fmt.Errorf("count the links of server %s: %w", server.Name, err)
			}
			if !leaf {
				known = len(d)
			}
			if reached < known {
				return fmt.Errorf("server %s reaches %d of %d servers", server.Name, reached, known)
			}
		}
		return nil
	})
}

// Log returns the end of every server's output.
func (d Domain) Log() (log string) {
	for _, server := range d {
		log += fmt.Sprintf("--- log of server %s\n%s", server.Name, server.Log())
	}
	return log
}

// Close closes every server.
func (d Domain) Close() (err error) {
	for _, server := range d {
		err = errors.Join(err, server.Close())
	}
	return err
}
