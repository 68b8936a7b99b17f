package link

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"encoding/hex"
	"encoding/json"
	"errors"
	"strings"
	"time"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/replicator/store"
)

const (
	// tokenPrefix holds the version of the token format.
	tokenPrefix = "cdr1_"
	tokenLife   = 24 * time.Hour
)

// token lets one server join. Only the hash of its secret is kept.
type token struct {
	// Address and Key are the issuer's.
	Address string
	Key     string
	Server  catalog.ID
	Name    string
	Secret  string
}

const join Method[application, catalog.Records] = "join"

type application struct {
	Server  catalog.ID
	Secret  string
	Address string
}

func hashSecret(secret string) string {
	sum := sha256.Sum256([]byte(secret))
	return hex.EncodeToString(sum[:])
}

// Invite makes the invitation of a new server, and the function that gives its
// token once the server has a record.
func (m *Mesh) Invite() (catalog.Invite, func(catalog.Server) string) {
	secret := rand.Text()
	invite := catalog.Invite{Issuer: m.Store.Self(), SecretHash: hashSecret(secret), Expires: time.Now().UTC().Add(tokenLife).Truncate(time.Second)}
	return invite, func(s catalog.Server) string {
		return tokenPrefix + base64.RawURLEncoding.EncodeToString(store.JSON(token{m.Advertise, m.Fingerprint(), s.ID, s.Name, secret}))
	}
}

func parseToken(text string) (t token, err error) {
	encoded, ok := strings.CutPrefix(strings.TrimSpace(text), tokenPrefix)
	data, err := base64.RawURLEncoding.DecodeString(encoded)
	if !ok || err != nil || json.Unmarshal(data, &t) != nil || t.Secret == "" {
		return t, catalog.Errorf(catalog.CodeBadToken, "that is not a whole join token: copy the first column that CREATE SERVER returned, from %s to its end", tokenPrefix)
	}
	return t, nil
}

// Join redeems a token at its issuer, and enters the domain.
func (m *Mesh) Join(ctx context.Context, text string) error {
	t, err := parseToken(text)
	if err != nil {
		return err
	}
	if catalog.Fold(t.Name) != catalog.Fold(m.Store.Name()) {
		return catalog.Errorf(catalog.CodeBadToken, "the token is for server %.128q, and this is %s: start with that --name, or get a token with CREATE SERVER %[2]s", t.Name, m.Store.Name())
	}
	conn, err := m.dial(t.Address, t.Key)
	var records catalog.Records
	if err == nil {
		defer func() { _ = conn.Close() }() // fails only if already closed
		ctx, cancel := context.WithTimeout(ctx, exchangeTimeout)
		defer cancel()
		records, err = join.call(ctx, conn, application{t.Server, t.Secret, m.Advertise})
	}
	if _, answered := errors.AsType[*catalog.Error](err); answered {
		return err
	}
	if err != nil {
		return catalog.Errorf(catalog.CodeCannotConnect, "the server that issued the token is unreachable at %.300s (%s): check that it runs, and its --advertise", t.Address, describe(err))
	}
	return m.Store.Enter(t.Server, records)
}

func (m *Mesh) admit(_ context.Context, from caller, a application) (catalog.Records, error) {
	_, err := m.Store.Edit(func(e catalog.Editor) (catalog.Records, error) {
		return e.Admit(a.Server, hashSecret(a.Secret), from.key, a.Address)
	})
	if err != nil {
		return catalog.Records{}, err
	}
	return m.Store.Catalog().Records(), nil
}
