package catalog

import (
	"cmp"
	"encoding/json"
	"slices"
	"strings"
)

// The server options that say how its databases spell the dates that they hold as text.
const (
	OptionSendDates    ServerOption = "SEND DATES"
	OptionReceiveDates ServerOption = "RECEIVE DATES"
)

// Masks reports whether a server has either.
func (c *Catalog) Masks(server ID) bool {
	return c.Option(server, OptionSendDates) != "" || c.Option(server, OptionReceiveDates) != ""
}

// Translates reports whether a member is a device whose new rows get their real ids from its hub.
func (r Replicate) Translates(m Member) bool { return m.Device() && r.FleetOf(m).Translate }

// NumbersAlone reports whether no other member's ids can meet those that a primary gives, because all are translated.
func (r Replicate) NumbersAlone(m Member) bool {
	untranslated := func(f Fleet) bool { return f.Mode == Primary && !f.Translate }
	return r.Translates(m) || !m.Device() && len(r.CorePrimaries()) == 1 && !slices.ContainsFunc(r.Options.Fleets, untranslated)
}

// TranslatedRoutes lists the routes from such devices to their hubs.
func (c *Catalog) TranslatedRoutes() (routes []Route) {
	listed := map[Route]bool{}
	for _, r := range c.liveReplicates {
		for _, m := range r.Members {
			if route := (Route{m.Site, m.Hub}); r.Translates(m) && c.DeviceRoute(route) && !listed[route] {
				listed[route], routes = true, append(routes, route)
			}
		}
	}
	return routes
}

// Entered reports whether the changes on a route are entries: a leaf hands them over, and they are its target's to mend.
func (c *Catalog) Entered(route Route) bool {
	return c.IsLeaf(route.Source.Server) && !c.IsLeaf(route.Target.Server)
}

// OnErrorAt returns a replicate's error rule on a route. A bad entry holds up its leaf, unless the rule is stated.
func (c *Catalog) OnErrorAt(r Replicate, route Route) ErrorRule {
	if c.Entered(route) {
		return cmp.Or(r.Options.OnError, OnErrorHalt)
	}
	return r.OnError()
}

// Client is a program that has a database written through its table of entries. It is a Setting of that database's server.
type Client struct {
	Name  string
	Site  Site
	Dates string `json:",omitempty"`
}

const clientOption = "CLIENT "

func (c Client) option() ServerOption { return ServerOption(clientOption + Fold(c.Name)) }

// Clients lists the interface clients by name.
func (c *Catalog) Clients() (clients []Client) {
	for _, s := range c.settings {
		var client Client
		if strings.HasPrefix(string(s.Option), clientOption) && c.Member(s.Server) && json.Unmarshal([]byte(s.Value), &client) == nil {
			clients = append(clients, client)
		}
	}
	slices.SortFunc(clients, func(a, b Client) int {
		return cmp.Or(cmp.Compare(Fold(a.Name), Fold(b.Name)), cmp.Compare(a.Site.Server, b.Site.Server))
	})
	return clients
}

// FindClient looks an interface client up by name.
func (c *Catalog) FindClient(name string) (Client, error) {
	for _, client := range c.Clients() {
		if Fold(client.Name) == Fold(name) {
			return client, nil
		}
	}
	return Client{}, Errorf(CodeUndefinedClient, "client %s is not defined: see sysmaster.syscdrclient, or define it with CREATE CLIENT", name)
}

// CreateClient defines an interface client of a database.
func (e Editor) CreateClient(name string, on ParticipantSpec, dates string) (Records, error) {
	s, err := e.FindServer(on.Server)
	if err = cmp.Or(CheckName(CodeBadName, name), err); err != nil {
		return Records{}, err
	}
	if _, err := e.FindClient(name); err == nil {
		return Records{}, Errorf(CodeDuplicate, "client %s is already defined: choose another name, or DROP CLIENT %[1]s first", name)
	}
	if _, err := e.FindServer(name); err == nil {
		return Records{}, Errorf(CodeServerNameInUse, "%s is a server, and syscdriqueue could not tell the two apart: choose another name", name)
	}
	client := Client{name, Site{s.ID, on.Database}, dates}
	value, err := json.Marshal(client)
	return Records{Settings: e.newSettings(s.ID, ServerOptions{client.option(): string(value)})}, err
}

// DropClient deletes an interface client.
func (e Editor) DropClient(name string) (Records, error) {
	client, err := e.FindClient(name)
	if err != nil {
		return Records{}, err
	}
	options := ServerOptions{client.option(): ""}
	if e.Option(client.Site.Server, client.Sender().option()) != "" {
		options[client.Sender().option()] = ""
	}
	return Records{Settings: e.newSettings(client.Site.Server, options)}, nil
}

// Sender is a server or an interface client, as SUSPEND APPLY names it. The zero value stands for all.
type Sender struct {
	Server ID
	Client string
}

// Sender returns the client as a sender.
func (c Client) Sender() Sender { return Sender{Client: Fold(c.Name)} }

// A suspension of apply is a Setting of the server that applies. As with those of delivery, the later statement prevails.
func (s Sender) option() ServerOption {
	return ServerOption("APPLY SUSPENDED FROM " + s.Server.String() + s.Client)
}

// ApplySuspended reports whether a server takes what a sender has for it without applying it.
func (c *Catalog) ApplySuspended(server ID, from Sender) bool {
	all, one := c.settings[settingID(server, Sender{}.option())], c.settings[settingID(server, from.option())]
	if one.Version.Compare(all.Version) > 0 {
		return one.Value == suspended
	}
	return all.Value == suspended
}

// RouteSuspended reports whether apply is suspended on a route.
func (c *Catalog) RouteSuspended(route Route) bool {
	return c.ApplySuspended(route.Target.Server, Sender{Server: route.Source.Server})
}

// SuspendedSenders names the servers and clients from which a server has apply suspended, or those from which it has not.
func (c *Catalog) SuspendedSenders(server ID, suspended bool) (names []string) {
	for _, s := range c.liveServers {
		if c.ApplySuspended(server, Sender{Server: s.ID}) == suspended {
			names = append(names, s.Name)
		}
	}
	for _, client := range c.Clients() {
		if client.Site.Server == server && c.ApplySuspended(server, client.Sender()) == suspended {
			names = append(names, client.Name)
		}
	}
	return names
}

// SuspendApply suspends or resumes apply at a server, by default this one: that from the named servers and clients, or from all.
func (e Editor) SuspendApply(on string, suspend bool, from []string) (records Records, err error) {
	at, value := Server{Meta: Meta{ID: e.Self}}, ""
	if on != "" {
		at, err = e.FindServer(on)
	}
	if suspend {
		value = suspended
	}
	if len(from) == 0 && err == nil {
		records.Settings = e.newSettings(at.ID, ServerOptions{Sender{}.option(): value})
	}
	for i := 0; i < len(from) && err == nil; i++ {
		var sender Sender
		var server ID
		if sender, server, err = e.findSender(from[i]); on != "" {
			server = at.ID
		}
		records.Settings = append(records.Settings, e.newSettings(server, ServerOptions{sender.option(): value})...)
	}
	if err != nil {
		return Records{}, err
	}
	return records, nil
}

// findSender also returns the server that applies what it sends: this one, unless it is a client of another, or a leaf that sends nothing here.
func (e Editor) findSender(name string) (_ Sender, appliedAt ID, err error) {
	if client, err := e.FindClient(name); err == nil {
		return client.Sender(), client.Site.Server, nil
	}
	s, err := e.FindServer(name)
	var targets []ID
	for _, route := range e.routes {
		if route.Source.Server == s.ID {
			targets = append(targets, route.Target.Server)
		}
	}
	if appliedAt = e.Self; s.Leaf && !slices.Contains(targets, e.Self) {
		appliedAt = append(targets, e.Parent(s.ID))[0]
	}
	return Sender{Server: s.ID}, appliedAt, err
}
