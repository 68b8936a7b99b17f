package catalog

import (
	"cmp"
	"slices"
)

// RenewServer revokes a server's key, and invites it again under its id.
func (e Editor) RenewServer(name string, invite Invite) (Records, error) {
	s, err := e.FindServer(name)
	if err == nil {
		err = e.checkRenewer(s)
	}
	if err != nil {
		return Records{}, err
	}
	if s.Joined() && !slices.Contains(s.Revoked, s.Key) {
		s.Revoked = append(slices.Clone(s.Revoked), s.Key)
	}
	s.Key, s.Invite, s.Version, s.Renewed = "", invite, e.version(), e.version()
	return Records{Servers: []Server{s}}, nil
}

// checkRenewer refuses a token whose news could reach the rest of the domain only through the server that it is for.
func (e Editor) checkRenewer(s Server) error {
	if s.ID == e.Self {
		return Errorf(CodeServerState, "server %s cannot give itself a new token: run the statement at another server of the domain", s.Name)
	}
	if e.Parent(e.NextHop(s.ID, e.Self)) != s.ID {
		return nil
	}
	for _, other := range e.Neighbours(s.ID) {
		if e.Parent(other) != s.ID {
			return Errorf(CodeServerState, "server %s reaches the others only through %s, so they would not hear of the token: run the statement at %s",
				e.servers[e.Self].Name, s.Name, e.servers[other].Name)
		}
	}
	return nil
}

// Revoked returns the member that had a key before a NEW TOKEN, unless it has joined with that key again.
func (c *Catalog) Revoked(key string) (Server, bool) {
	for _, s := range c.liveServers {
		if s.Key != key && slices.Contains(s.Revoked, key) {
			return s, true
		}
	}
	return Server{}, false
}

// supersedes puts a renewal above whatever was written without knowledge of it, so that a revoked key never comes back.
func (s Server) supersedes(old record) bool {
	if renewed := s.Renewed.Compare(old.(Server).Renewed); s.Deleted == old.meta().Deleted {
		return cmp.Or(renewed, s.Version.Compare(old.meta().Version)) > 0
	}
	return s.Deleted
}
