package client

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"time"

	"cdr.example/cdr/catalog"
)

// Role is a server's place in the tree.
type Role string

// The roles.
const (
	Root    Role = ""
	Nonroot Role = "NONROOT"
	Leaf    Role = "LEAF"
)

// Server defines a server.
type Server struct {
	Name string
	// ID is chosen by the domain if it is 0.
	ID   int
	Role Role
	// Parent is needed by all but a root.
	Parent string
	ServerOptions
}

// ServerOptions leaves alone what is empty.
type ServerOptions struct {
	// IdleMinutes closes a link that has been idle so long. At 0 links stay open.
	IdleMinutes                         *int
	ATSDir, RISDir, SendDir, ReceiveDir string
	// WhenFull says whether a full queue sheds the destination that is furthest behind.
	WhenFull catalog.WhenFull
	// SendDates and ReceiveDates are its masks.
	SendDates, ReceiveDates string
	// Tags and Values are given to it, and DropTags and Unset name those that it is to lose.
	Tags, DropTags, Unset []string
	Values                []catalog.Value
}

// Empty reports whether it states nothing.
func (o ServerOptions) Empty() bool { return o.spell() == "" }

func (o ServerOptions) spell() string {
	idle := ""
	if o.IdleMinutes != nil {
		idle = "IDLE TIMEOUT " + strconv.Itoa(*o.IdleMinutes)
	}
	return words(idle, textClause("ATS DIRECTORY", o.ATSDir), textClause("RIS DIRECTORY", o.RISDir),
		textClause("SEND DIRECTORY", o.SendDir), textClause("RECEIVE DIRECTORY", o.ReceiveDir), when(o.WhenFull != "", "WHEN FULL", string(o.WhenFull)),
		textClause("SEND DATES", o.SendDates), textClause("RECEIVE DATES", o.ReceiveDates), o.spellLabels())
}

// dryToken stands for the token in a dry run.
const dryToken = "TOKEN"

// DefineServer founds a domain if s is the connected server. Otherwise it invites
// s, and returns the token with which s joins.
func (c *Client) DefineServer(ctx context.Context, s Server) (token string, err error) {
	statement := words("CREATE SERVER", QuoteName(s.Name), when(s.ID != 0, "ID", strconv.Itoa(s.ID)),
		string(s.Role), when(s.Parent != "", "PARENT", QuoteName(s.Parent)), s.spell())
	return c.token(ctx, statement)
}

// NewToken revokes a server's key, and returns the token with which it comes back under its id.
func (c *Client) NewToken(ctx context.Context, name string) (token string, err error) {
	return c.token(ctx, words("ALTER SERVER", QuoteName(name), "NEW TOKEN"))
}

func (c *Client) token(ctx context.Context, statement string) (string, error) {
	tokens, err := list(ctx, c, statement, func(r record) string { return r.text("token") })
	if len(tokens) == 0 {
		return "", err
	}
	return tokens[0], err
}

// JoinDomain redeems a token at the connected server.
func (c *Client) JoinDomain(ctx context.Context, token string) error {
	return c.do(ctx, "JOIN DOMAIN", Quote(token))
}

// Admit defines s in the connected server's domain, and joins it to that through
// newcomer, a connection to s. If it does not join, it is deleted again.
func (c *Client) Admit(ctx context.Context, newcomer *Client, s Server) error {
	token, err := c.DefineServer(ctx, s)
	switch {
	case err != nil:
		return err
	case c.Dry():
		token = dryToken
	case token == "":
		return catalog.Errorf(catalog.CodeNotActive, "server %s has founded a domain, since it was asked to admit itself: ask a member of the domain to be joined", s.Name)
	}
	if err := newcomer.JoinDomain(ctx, token); err != nil {
		return errors.Join(err, c.withdraw(ctx, s.Name))
	}
	return nil
}

const withdrawWait = 30 * time.Second

// withdraw deletes an invitation, even if ctx has ended.
func (c *Client) withdraw(ctx context.Context, name string) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), withdrawWait)
	defer cancel()
	if _, err := c.DeleteServer(ctx, name, false); err != nil {
		return fmt.Errorf("server %s stays invited, until it is deleted: %w", name, err)
	}
	return nil
}

// Found makes the connected server, which s must name, the first of a domain.
func (c *Client) Found(ctx context.Context, s Server) error {
	token, err := c.DefineServer(ctx, s)
	if err != nil || token == "" {
		return err
	}
	return errors.Join(catalog.Errorf(catalog.CodeAlreadyConnected,
		"the connected server is in a domain already, and is not %s: connect to %[1]s itself", s.Name), c.withdraw(ctx, s.Name))
}

// ModifyServer changes the options that o states.
func (c *Client) ModifyServer(ctx context.Context, name string, o ServerOptions) error {
	return c.do(ctx, "ALTER SERVER", QuoteName(name), o.spell())
}

// SetServerMode makes all of a server's participants primaries, or read-only.
func (c *Client) SetServerMode(ctx context.Context, name string, mode catalog.Mode) error {
	return c.do(ctx, "ALTER SERVER", QuoteName(name), "MODE", when(mode == catalog.Primary, "PRIMARY"), when(mode == catalog.Target, "READONLY"))
}

// DeleteServer removes a server. With force it also leaves its replicates.
func (c *Client) DeleteServer(ctx context.Context, name string, force bool) ([]Outcome, error) {
	return c.change(ctx, "DROP SERVER", QuoteName(name), when(force, "FORCE"))
}

// ConnectServer reopens the link between the connected server and another.
func (c *Client) ConnectServer(ctx context.Context, name string) error {
	return c.do(ctx, "ALTER SERVER", QuoteName(name), "CONNECT")
}

// DisconnectServer closes the link between the connected server and another.
func (c *Client) DisconnectServer(ctx context.Context, name string) error {
	return c.do(ctx, "ALTER SERVER", QuoteName(name), "DISCONNECT")
}

// SuspendServer holds back delivery to a server, from those named or from all.
func (c *Client) SuspendServer(ctx context.Context, name string, from ...string) error {
	return c.do(ctx, "SUSPEND SERVER", QuoteName(name), nameClause("FROM", from))
}

// ResumeServer undoes SuspendServer.
func (c *Client) ResumeServer(ctx context.Context, name string, from ...string) error {
	return c.do(ctx, "RESUME SERVER", QuoteName(name), nameClause("FROM", from))
}

// StopReplication stops all replication at the connected server, and loses nothing.
func (c *Client) StopReplication(ctx context.Context) error { return c.do(ctx, "STOP REPLICATION") }

// StartReplication undoes StopReplication.
func (c *Client) StartReplication(ctx context.Context) error { return c.do(ctx, "START REPLICATION") }

// Local describes the connected server. It fails if that is in no domain.
func (c *Client) Local(ctx context.Context) (ServerInfo, error) {
	servers, err := c.Servers(ctx)
	if err != nil || c.Dry() {
		return ServerInfo{}, err
	}
	i := slices.IndexFunc(servers, func(s ServerInfo) bool { return s.Status == StatusLocal })
	if i < 0 {
		return ServerInfo{}, errNoDomain
	}
	return servers[i], nil
}
