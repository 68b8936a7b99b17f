package catalog

import "slices"

// A suspension is a Setting of the server that is not delivered to: one for all
// senders, and one for each that a FROM has named. The later statement prevails.
const suspendedFromAll ServerOption = "SUSPENDED"

// suspended is such a Setting's value until a RESUME.
const suspended = "yes"

func suspendedFrom(sender ID) ServerOption {
	return suspendedFromAll + " FROM " + ServerOption(sender.String())
}

// Suspended reports whether a server was last suspended, and not resumed, with no FROM.
func (c *Catalog) Suspended(server ID) bool { return c.Option(server, suspendedFromAll) == suspended }

// suspendedFrom reports whether a sender holds back what it has for a server, and
// whether that is because a FROM named it.
func (c *Catalog) suspendedFrom(server, sender ID) (held, named bool) {
	all, one := c.settings[settingID(server, suspendedFromAll)], c.settings[settingID(server, suspendedFrom(sender))]
	if one.Version.Compare(all.Version) > 0 {
		return one.Value == suspended, true
	}
	return all.Value == suspended, false
}

// SuspendedFrom lists the servers that hold back what they have for a server.
func (c *Catalog) SuspendedFrom(server ID) (senders []ID) {
	for _, s := range c.liveServers {
		if held, _ := c.suspendedFrom(server, s.ID); held {
			senders = append(senders, s.ID)
		}
	}
	return senders
}

// Withheld reports whether delivery from one server to another is suspended. A FROM
// counts if it names the source or a forwarder on the way; by is the one that it named.
func (c *Catalog) Withheld(source, target ID) (held bool, by ID) {
	held = c.Suspended(target)
	for sender := source; ; {
		if suspends, named := c.suspendedFrom(target, sender); named && suspends {
			return true, sender
		} else if named {
			held = false
		}
		if sender = c.NextHop(sender, target); sender == target {
			return held, 0
		}
	}
}

// SuspendServer suspends or resumes delivery to a server, from the named servers or from all.
func (e Editor) SuspendServer(name string, suspend bool, from ...string) (Records, error) {
	s, err := e.FindServer(name)
	if err != nil {
		return Records{}, err
	}
	value, options := "", ServerOptions{}
	if suspend {
		value = suspended
	}
	held := e.SuspendedFrom(s.ID)
	if len(from) == 0 {
		options[suspendedFromAll] = value
		err = checkSuspension(s.Name, suspend, len(held) == len(e.liveServers) && e.Suspended(s.ID), len(held) == 0)
	}
	for i := 0; i < len(from) && err == nil; i++ {
		var sender Server
		if sender, err = e.FindServer(from[i]); err == nil {
			options[suspendedFrom(sender.ID)] = value
			err = checkSuspension(s.Name+" FROM "+sender.Name, suspend, slices.Contains(held, sender.ID), !slices.Contains(held, sender.ID))
		}
	}
	if err != nil {
		return Records{}, err
	}
	return Records{Settings: e.newSettings(s.ID, options)}, nil
}

func checkSuspension(what string, suspend, allHeld, noneHeld bool) error {
	switch {
	case suspend && allHeld:
		return Errorf(CodeServerState, "server %s is already suspended: RESUME SERVER %[1]s resumes it", what)
	case !suspend && noneHeld:
		return Errorf(CodeServerState, "server %s is not suspended, so there is nothing to resume: SHOW LAG says what it waits for", what)
	}
	return nil
}

// Outlets gives, for each source whose changes a server hands to a neighbour, whether it may
// do so now. It holds a stream back only if no server behind that neighbour may have it.
func (c *Catalog) Outlets(server, neighbour ID) map[Site]bool {
	outlets := map[Site]bool{}
	for _, route := range c.routes {
		from, to := route.Source.Server, route.Target.Server
		if c.NextHop(server, to) == neighbour && c.NextHop(neighbour, from) == server {
			held, _ := c.Withheld(from, to)
			outlets[route.Source] = outlets[route.Source] || !held
		}
	}
	return outlets
}

// WithheldAtTarget reports whether a suspension must be kept by a route's target itself,
// because the changes start on its server, or pass through it to others.
func (c *Catalog) WithheldAtTarget(route Route) bool {
	held, _ := c.Withheld(route.Source.Server, route.Target.Server)
	return held && (route.Source.Server == route.Target.Server || c.forwards(route.Target.Server, route.Source))
}
