package catalog

import (
	"hash/fnv"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"
)

// Setting is one option of one server. Each is a record of its own, whose id follows
// from the two, so that concurrent changes to different ones all hold.
type Setting struct {
	Meta
	Server ID
	Option ServerOption
	Value  string `json:",omitempty"`
}

// ServerOption names a Setting. Those below are spelled as in statements.
type ServerOption string

// The server options.
const (
	OptionIdleTimeout      ServerOption = "IDLE TIMEOUT"
	OptionATSDirectory     ServerOption = "ATS DIRECTORY"
	OptionRISDirectory     ServerOption = "RIS DIRECTORY"
	OptionSendDirectory    ServerOption = "SEND DIRECTORY"
	OptionReceiveDirectory ServerOption = "RECEIVE DIRECTORY"
	OptionWhenFull         ServerOption = "WHEN FULL"
)

// DirectoryOptions lists the options whose value is a directory.
var DirectoryOptions = []ServerOption{OptionATSDirectory, OptionRISDirectory, OptionSendDirectory, OptionReceiveDirectory}

// ServerOptions holds the options that a statement states. An empty value restores the default.
type ServerOptions map[ServerOption]string

func settingID(server ID, option ServerOption) ID {
	hash := fnv.New64a()
	hash.Write([]byte(option))
	return server ^ ID(hash.Sum64())
}

// Option returns a server's option, or "" if it has the default.
func (c *Catalog) Option(server ID, option ServerOption) string {
	return c.settings[settingID(server, option)].Value
}

// IdleTimeout returns how long a server's links stay open unused; zero means for ever.
func (c *Catalog) IdleTimeout(server ID) time.Duration {
	timeout, _ := time.ParseDuration(c.Option(server, OptionIdleTimeout)) // ParseIdleTimeout wrote it
	return timeout
}

// The range of an idle time-out that is not zero.
const (
	minIdleTimeout = time.Second
	maxIdleMinutes = 32767
)

// ParseIdleTimeout reads a number of minutes or a duration, and returns the value of OptionIdleTimeout.
func ParseIdleTimeout(text string) (string, error) {
	spelled := strings.ToLower(strings.TrimSpace(text))
	if _, err := strconv.Atoi(spelled); err == nil {
		spelled += "m"
	}
	switch timeout, err := time.ParseDuration(spelled); {
	case err == nil && timeout == 0:
		return "", nil
	case err == nil && timeout >= minIdleTimeout && timeout <= maxIdleMinutes*time.Minute:
		return timeout.String(), nil
	}
	return "", Errorf(CodeBadIdleTime, "%.40q is not an idle time-out: give whole minutes up to %d, a duration of a second or more such as '90s', or 0 for never",
		text, maxIdleMinutes)
}

// AlterServer sets options of a server.
func (e Editor) AlterServer(name string, options ServerOptions) (Records, error) {
	s, err := e.FindServer(name)
	if err == nil {
		err = e.checkRemovals(s, options)
	}
	if err != nil {
		return Records{}, err
	}
	return Records{Settings: e.newSettings(s.ID, options)}, nil
}

func (e Editor) newSettings(server ID, options ServerOptions) (settings []Setting) {
	for _, option := range slices.Sorted(maps.Keys(options)) {
		settings = append(settings, Setting{Meta{ID: settingID(server, option), Version: e.version()}, server, option, options[option]})
	}
	return settings
}
