package store

import (
	"cmp"
	"time"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/queue"
)

// Each record is stored by itself, as a catalog.Records of one.
const catalogPrefix = "catalog/"

func (s *Store) loadCatalog() error {
	stored, err := LoadAll[catalog.Records](s, catalogPrefix)
	var all catalog.Records
	for _, r := range stored {
		all.Servers, all.Settings = append(all.Servers, r.Servers...), append(all.Settings, r.Settings...)
		all.Replicates, all.Groups = append(all.Replicates, r.Replicates...), append(all.Groups, r.Groups...)
	}
	c, _ := new(catalog.Catalog).Merge(all)
	s.show(c)
	return err
}

// show publishes a catalog. A server that has been dropped sees an empty one.
func (s *Store) show(c *catalog.Catalog) {
	if c.Member(s.identity.Self) {
		s.view.Store(&view{self: s.identity.Self, catalog: c})
	} else {
		s.view.Store(&view{catalog: new(catalog.Catalog), last: c, lastSelf: s.identity.Self})
	}
	s.Changed.Raise()
}

// Catalog returns the current catalog, which is empty outside a domain.
func (s *Store) Catalog() *catalog.Catalog { return s.view.Load().catalog }

// LastCatalog is Catalog and Self or, on a server that has been dropped, what they were with the drop merged in.
func (s *Store) LastCatalog() (*catalog.Catalog, catalog.ID) {
	v := s.view.Load()
	return cmp.Or(v.last, v.catalog), cmp.Or(v.lastSelf, v.self)
}

// Self returns this server's id, which is zero outside a domain.
func (s *Store) Self() catalog.ID { return s.view.Load().self }

// Merge folds records in.
func (s *Store) Merge(records catalog.Records) error {
	_, err := s.edit(func(catalog.Editor) (catalog.Records, error) { return records, nil })
	return err
}

// Editor returns an editor of the current catalog, for trying a change out.
func (s *Store) Editor() catalog.Editor {
	v := s.view.Load()
	return catalog.Editor{Catalog: v.catalog, Self: v.self, Now: time.Now(), NewID: NewID, Zone: localZone()}
}

// Edit makes a change to the current catalog, with what follows from it for devices, and returns its records. A leaf may make none.
func (s *Store) Edit(edit func(catalog.Editor) (catalog.Records, error)) (catalog.Records, error) {
	if err := s.Catalog().CheckMayEdit(s.Self()); err != nil {
		return catalog.Records{}, err
	}
	return s.edit(catalog.Enrolling(edit))
}

func (s *Store) edit(edit func(catalog.Editor) (catalog.Records, error)) (catalog.Records, error) {
	s.editing.Lock()
	defer s.editing.Unlock()
	editor := s.Editor()
	if editor.Self == 0 {
		return catalog.Records{}, s.Outside()
	}
	records, err := edit(editor)
	if err != nil {
		return catalog.Records{}, err
	}
	next, news := editor.Merge(records)
	if news.Empty() {
		return records, nil
	}
	if err := s.Write(recordPuts(news)...); err != nil {
		return catalog.Records{}, err
	}
	s.show(next)
	return records, nil
}

// Outside is the error of a statement that needs a domain, outside one.
func (s *Store) Outside() error {
	return catalog.Errorf(catalog.CodeNotActive,
		"server %s is not in a domain: found one with CREATE SERVER %[1]s, or join one with JOIN DOMAIN and a token", s.Name())
}

// Inside is the error of an attempt to enter a domain, inside one.
func (s *Store) Inside() error {
	return catalog.Errorf(catalog.CodeAlreadyConnected, "server %s is already in a domain: DROP SERVER %[1]s leaves it", s.Name())
}

// Enter makes this server the member self of the domain that records describe,
// and forgets any domain that it was dropped from.
func (s *Store) Enter(self catalog.ID, records catalog.Records) error {
	s.editing.Lock()
	defer s.editing.Unlock()
	if s.Self() != 0 {
		return s.Inside()
	}
	return s.replace(self, records)
}

// Replace gives a leaf the catalog that its parent has made for it.
func (s *Store) Replace(records catalog.Records) error {
	s.editing.Lock()
	defer s.editing.Unlock()
	if s.Self() == 0 {
		return s.Outside()
	}
	return s.replace(s.Self(), records)
}

func (s *Store) replace(self catalog.ID, records catalog.Records) error {
	puts, err := s.Deletions(catalogPrefix)
	if err != nil {
		return err
	}
	entered := s.identity
	entered.Self = self
	if err := s.Write(append(append(puts, queue.JSON(identityKey, entered)), recordPuts(records)...)...); err != nil {
		return err
	}
	s.identity.Self = self
	err = s.enterHistory(self)
	c, _ := new(catalog.Catalog).Merge(records)
	s.show(c)
	return err
}

func recordPuts(records catalog.Records) []queue.Put {
	var puts []queue.Put
	add := func(kind string, id catalog.ID, one catalog.Records) {
		puts = append(puts, queue.JSON(catalogPrefix+kind+id.String(), one))
	}
	for i, r := range records.Servers {
		add("server/", r.ID, catalog.Records{Servers: records.Servers[i : i+1]})
	}
	for i, r := range records.Settings {
		add("setting/", r.ID, catalog.Records{Settings: records.Settings[i : i+1]})
	}
	for i, r := range records.Replicates {
		add("replicate/", r.ID, catalog.Records{Replicates: records.Replicates[i : i+1]})
	}
	for i, r := range records.Groups {
		add("group/", r.ID, catalog.Records{Groups: records.Groups[i : i+1]})
	}
	return puts
}
