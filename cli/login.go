package cli

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"net"
	"os"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"
	"github.com/urfave/cli/v2"
	"golang.org/x/term"
)

const (
	passwordVariable = "CDR_PASSWORD"
	connectWait      = 10 * time.Second
)

func clientConfig(c *cli.Context) (*mysql.Config, error) {
	address, err := parseAddress(cmp.Or(c.String("connect"), defaultSQLAddress))
	if err != nil {
		return nil, badValue("--connect or $CDR_SERVER", err)
	}
	config := mysql.NewConfig()
	config.Net, config.Addr, config.User, config.Logger = "tcp", address, c.String("user"), &mysql.NopLogger{}
	if config.TLS, err = clientTLS(address, c.String("tls-ca")); err != nil {
		return nil, badValue("--tls-ca", err)
	}
	config.Passwd, err = password(c)
	return config, err
}

// clientTLS returns nil for plain loopback. Without trusted certificates it
// encrypts but cannot verify, because servers sign their own by default.
func clientTLS(address, trustedPath string) (*tls.Config, error) {
	host, _, _ := net.SplitHostPort(address)
	if trustedPath == "" {
		if host == "" || strings.EqualFold(host, "localhost") || net.ParseIP(host).IsLoopback() {
			return nil, nil
		}
		return &tls.Config{InsecureSkipVerify: true}, nil
	}
	trusted, err := os.ReadFile(trustedPath)
	if err != nil {
		return nil, err
	}
	config := &tls.Config{ServerName: host, RootCAs: x509.NewCertPool()}
	if !config.RootCAs.AppendCertsFromPEM(trusted) {
		return nil, fmt.Errorf("%s holds no PEM certificate", trustedPath)
	}
	return config, nil
}

func password(c *cli.Context) (string, error) {
	if path := c.String("password-file"); path != "" {
		text, err := readFile(path)
		if err != nil {
			return "", badValue("--password-file", err)
		}
		return strings.TrimRight(text, "\r\n"), nil
	}
	if password, set := os.LookupEnv(passwordVariable); set {
		return password, nil
	}
	return askPassword(c.Context, c.String("user"))
}

// askPassword asks on the terminal, which need not be standard input. With no
// terminal there is no password.
func askPassword(ctx context.Context, user string) (string, error) {
	tty, err := os.OpenFile("/dev/tty", os.O_RDWR, 0)
	if err != nil {
		return "", nil
	}
	defer func() { _ = tty.Close() }()
	password, err := readRaw(ctx, tty, func() (string, error) {
		return term.NewTerminal(tty, "").ReadPassword("Password for " + user + ": ")
	})
	if err != nil {
		return "", fmt.Errorf("read password: %w", err)
	}
	return password, nil
}
