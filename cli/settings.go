package cli

import (
	"errors"
	"log/slog"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/docker/go-units"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/cli/login"
)

// settings are those of cdr serve.
type settings struct {
	name, data                 string
	databases                  []database
	sql, peer, http, advertise string
	join                       string
	queueMem, queueMax         int64
	lockWait, retryMax         time.Duration
	compress                   int
	logLevel                   slog.Level
	logFile                    string
	tlsCert, tlsKey            string
}

// option is a flag, its environment variable and its key in the config file.
type option struct {
	name, usage, fallback string
	repeats               bool
	// set takes one value. Its error must not quote it, since it may be a secret.
	set func(string) error
}

func (o option) variable() string {
	return "CDR_" + strings.ToUpper(strings.ReplaceAll(o.name, "-", "_"))
}

func (s *settings) options() []option {
	return []option{
		{name: "name", usage: "this server's `NAME` (required)", set: into(&s.name, parseServerName)},
		{name: "data", usage: "`FOLDER` for the catalog, queues, keys and accounts (required)", set: into(&s.data, verbatim)},
		{name: "db", usage: "a local database, as `NAME=URL` or NAME=@FILE; repeat it for more", repeats: true, set: s.addDatabase},
		{name: "sql", usage: "`ADDRESS` for SQL clients", fallback: login.DefaultAddress, set: into(&s.sql, parseAddress)},
		{name: "peer", usage: "`ADDRESS` for other servers", fallback: ":7307", set: into(&s.peer, parseAddress)},
		{name: "http", usage: "`ADDRESS` for /healthz", fallback: "127.0.0.1:8307", set: into(&s.http, parseAddress)},
		{name: "advertise", usage: "the `ADDRESS` that other servers dial, if it is not that of --peer", set: into(&s.advertise, parseAddress)},
		{name: "join", usage: "join a domain with a `TOKEN` from CREATE SERVER; ignored once joined", set: into(&s.join, trimmed)},
		{name: "queue-mem", usage: "memory `SIZE` for changes on their way", fallback: "256MB", set: into(&s.queueMem, parseSize)},
		{name: "queue-max", usage: "disk `SIZE` at which a queue is full", fallback: "10GB", set: into(&s.queueMax, parseSize)},
		{name: "lock-wait", usage: "`TIME` to wait for a database lock before trying again", fallback: "5s", set: into(&s.lockWait, parseDuration)},
		{name: "retry-max", usage: "longest `TIME` between retries", fallback: "5s", set: into(&s.retryMax, parseDuration)},
		{name: "compress", usage: "link compression `LEVEL`: -1 never, else the higher of two servers' 0 to 9", fallback: "1", set: into(&s.compress, parseCompression)},
		{name: "log-level", usage: "`LEVEL`: debug, info, warn or error", fallback: "info", set: into(&s.logLevel, parseLogLevel)},
		{name: "log-file", usage: "append the log to `FILE` in place of standard error", set: into(&s.logFile, verbatim)},
		{name: "tls-cert", usage: "PEM certificate `FILE` for --sql and --http, in place of a self-signed one", set: into(&s.tlsCert, verbatim)},
		{name: "tls-key", usage: "PEM key `FILE` of --tls-cert", set: into(&s.tlsKey, verbatim)},
	}
}

// check judges the settings together.
func (s *settings) check() error {
	switch {
	case s.name == "":
		return badUsage("this server has no name: give it one with --name")
	case s.data == "":
		return badUsage("this server has no data folder: name one with --data")
	case (s.tlsCert == "") != (s.tlsKey == ""):
		return badUsage("--tls-cert and --tls-key go together: give both, or neither for a self-signed certificate")
	}
	return nil
}

func into[T any](field *T, parse func(string) (T, error)) func(string) error {
	return func(text string) (err error) {
		*field, err = parse(text)
		return err
	}
}

func verbatim(text string) (string, error) { return text, nil }

func trimmed(text string) (string, error) { return strings.TrimSpace(text), nil }

const nameRule = "a letter or underscore, then letters, digits and underscores, up to 128 bytes"

func parseServerName(text string) (string, error) {
	if catalog.CheckName(catalog.CodeBadServerName, text) != nil {
		return "", catalog.Errorf(catalog.CodeBadServerName, "a server's name is %s", nameRule)
	}
	return text, nil
}

func parseAddress(text string) (string, error) {
	_, port, _ := net.SplitHostPort(text)
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		return "", errors.New("write HOST:PORT, such as 127.0.0.1:3307 or [::1]:3307")
	}
	return text, nil
}

// minSize catches a forgotten unit.
const minSize = 64 * units.KiB

func parseSize(text string) (int64, error) {
	size, err := units.RAMInBytes(text)
	if err != nil || size < minSize || size > units.PiB {
		return 0, errors.New("write a size from 64KB to 1PB, such as 256MB or 10GB")
	}
	return size, nil
}

func parseDuration(text string) (time.Duration, error) {
	if _, err := strconv.ParseFloat(text, 64); err == nil {
		text += "s"
	}
	d, err := time.ParseDuration(text)
	if err != nil || d < time.Millisecond {
		return 0, errors.New("write a time of 1ms or more, such as 5 (seconds), 500ms or 2m")
	}
	return d, nil
}

func parseCompression(text string) (int, error) {
	level, err := strconv.Atoi(text)
	if err != nil || level < -1 || level > 9 {
		return 0, errors.New("write a whole number from -1 to 9")
	}
	return level, nil
}

func parseLogLevel(text string) (level slog.Level, err error) {
	if level.UnmarshalText([]byte(text)) != nil {
		return 0, errors.New("write debug, info, warn or error")
	}
	return level, nil
}
