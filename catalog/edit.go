package catalog

import (
	"slices"
	"time"
)

// Editor turns a statement into the Records that carry it out, or refuses it.
// It changes nothing: the caller merges the result.
type Editor struct {
	*Catalog
	Self  ID
	Now   time.Time
	NewID func() ID
	// Zone names this server's time zone.
	Zone string
}

func (e Editor) version() Version {
	return Version{Time: max(e.Now.UnixMicro(), e.clock+1), Writer: e.Self}
}

func (e Editor) newMeta(name string) Meta {
	return Meta{ID: e.NewID(), Name: name, Created: e.version(), Version: e.version()}
}

// MaxServerNumber is the highest id that a server may be given.
const MaxServerNumber = 32767

// CreateServer defines a server. A zero Number is replaced by a free one.
func (e Editor) CreateServer(s Server, at Placement, options ServerOptions) (Records, error) {
	if Fold(s.Name) == Fold("tag") {
		return Records{}, Errorf(CodeBadServerName, "a server cannot be named %s, since 'db@tag:t' stands for the servers with a tag: choose another name", s.Name)
	}
	if err := CheckName(CodeBadServerName, s.Name); err != nil {
		return Records{}, err
	}
	if _, ok := named(e.liveServers, s.Name); ok {
		return Records{}, Errorf(CodeServerNameInUse, "server %s is already defined: choose another name, or DROP SERVER %[1]s first", s.Name)
	}
	if s.Number == 0 {
		s.Number = e.freeNumber()
	}
	if s.Number < 1 || s.Number > MaxServerNumber {
		return Records{}, Errorf(CodeLimit, "server id %d is out of range: choose one from 1 to %d", s.Number, MaxServerNumber)
	}
	for _, other := range e.liveServers {
		if other.Number == s.Number {
			return Records{}, Errorf(CodeServerIDInUse, "id %d belongs to server %s: choose another, or leave ID out", s.Number, other.Name)
		}
	}
	s, err := e.place(s, at)
	if err != nil {
		return Records{}, err
	}
	s.Meta = e.newMeta(s.Name)
	return Records{Servers: []Server{s}, Settings: e.newSettings(s.ID, options)}, nil
}

func (e Editor) freeNumber() int {
	used := map[int]bool{}
	for _, s := range e.servers {
		used[s.Number] = true
	}
	number := 1
	for used[number] {
		number++
	}
	return number
}

// Admit records the key and address of a server that presents its token's
// secret. The same key may present it again, in case the answer was lost.
func (e Editor) Admit(id ID, secretHash, key, address string) (Records, error) {
	s := e.servers[id]
	switch {
	case !e.Member(id) || s.Invite.Issuer != e.Self || s.Invite.SecretHash != secretHash:
		return Records{}, Errorf(CodeBadToken, "the token is not valid here: get a new one with ALTER SERVER ... NEW TOKEN")
	case s.Joined() && s.Key != key:
		return Records{}, Errorf(CodeBadToken, "the token of server %s has been used: ALTER SERVER %[1]s NEW TOKEN gives a new one", s.Name)
	case !s.Joined() && e.Now.After(s.Invite.Expires):
		return Records{}, Errorf(CodeBadToken, "the token of server %s has expired: ALTER SERVER %[1]s NEW TOKEN gives a new one", s.Name)
	}
	s.Key, s.Address, s.Version = key, address, e.version()
	return Records{Servers: []Server{s}}, nil
}

// Advertise records this server's address, if it has changed.
func (e Editor) Advertise(address string) Records {
	s := e.servers[e.Self]
	if !e.Member(e.Self) || s.Address == address {
		return Records{}
	}
	s.Address, s.Version = address, e.version()
	return Records{Servers: []Server{s}}
}

// DropServer deletes a server. As a device, or with force, it may still take part in replicates:
// it leaves them, and those left with no primary or no target go too.
func (e Editor) DropServer(name string, force bool) (Records, error) {
	s, err := e.FindServer(name)
	if err != nil {
		return Records{}, err
	}
	s = newestNamed(e.liveServers, s)
	if err := e.checkChildless(s); err != nil {
		return Records{}, err
	}
	for _, r := range e.liveReplicates {
		if !force && slices.ContainsFunc(r.Core(), func(m Member) bool { return m.Site.Server == s.ID }) {
			return Records{}, Errorf(CodeServerState, "server %s takes part in %s: drop that first, or give up its queued data with DROP SERVER %[1]s FORCE",
				s.Name, e.Controller(r))
		}
	}
	s.Deleted, s.Version = true, e.version()
	records := Records{Servers: []Server{s}}
	next, _ := e.Merge(records)
	for _, g := range e.liveGroups {
		if len(e.InGroup(g.ID)) > 0 && len(next.InGroup(g.ID)) == 0 {
			g.Deleted, g.Version = true, e.version()
			records.Groups = append(records.Groups, g)
		}
	}
	return records, nil
}

// newestNamed returns the newest record that shares a name with first. When two
// sites defined one name, DROP must reach the loser and spare the winner.
func newestNamed[R record](records []R, first R) R {
	for _, r := range records {
		if Fold(r.meta().Name) == Fold(first.meta().Name) {
			first = r
		}
	}
	return first
}

// StateCode is the code of an illegal state change of the object.
func (o Object) StateCode() Code {
	if o.Kind == KindGroup {
		return CodeGroupState
	}
	return CodeReplicateState
}

func (e Editor) checkUngrouped(object Object, r Replicate) error {
	if object.Kind == KindReplicate && r.Group != 0 {
		return Errorf(CodeGrouped, "replicate %s is controlled through its group: name %s instead", r.Name, e.Controller(r))
	}
	return nil
}

// Drop deletes a replicate, or a group with the replicates that it made.
func (e Editor) Drop(object Object) (Records, error) {
	if object.Kind == KindGroup {
		return e.dropGroup(object.Name)
	}
	r, err := e.FindReplicate(object.Name)
	if err != nil {
		return Records{}, err
	}
	r = newestNamed(e.liveReplicates, r)
	if err := e.checkUngrouped(object, r); err != nil {
		return Records{}, err
	}
	r.Deleted, r.Version = true, e.version()
	return Records{Replicates: []Replicate{r}}, nil
}

// dropGroup deletes the replicates that a group made. The others leave it, and so its lane.
func (e Editor) dropGroup(name string) (Records, error) {
	g, err := e.FindGroup(name)
	if err != nil {
		return Records{}, err
	}
	g = newestNamed(e.liveGroups, g)
	g.Deleted, g.Version = true, e.version()
	records := Records{Groups: []Group{g}}
	for _, r := range e.InGroup(g.ID) {
		switch {
		case r.Owned:
			r.Deleted, r.Version = true, e.version()
		case r.Suspended && e.Clash(r.ID) == nil:
			return Records{}, suspendedGroup(g)
		default:
			r = e.ungrouped(r)
		}
		records.Replicates = append(records.Replicates, r)
	}
	return records, nil
}
