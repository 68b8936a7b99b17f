package change

import (
	"encoding/binary"
	"iter"

	"cdr.example/cdr/catalog"
)

// Addressees lists the databases that some changes are for, each as the ids of its
// server and of itself. The empty list restricts nothing.
type Addressees string

const addresseeSize = 16

// With adds a database.
func (a Addressees) With(site catalog.Site) Addressees {
	return Addressees(binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64([]byte(a), uint64(site.Server)), uint64(site.ID())))
}

// All yields the ids of each one's server and of itself.
func (a Addressees) All() iter.Seq2[catalog.ID, catalog.ID] {
	return func(yield func(server, site catalog.ID) bool) {
		id := func(at int) catalog.ID { return catalog.ID(binary.BigEndian.Uint64([]byte(a[at : at+8]))) }
		for at := 0; at+addresseeSize <= len(a) && yield(id(at), id(at+8)); at += addresseeSize {
		}
	}
}

// Several reports whether it lists more than one.
func (a Addressees) Several() bool { return len(a) > addresseeSize }

// Without leaves out a database.
func (a Addressees) Without(site catalog.Site) Addressees {
	id := site.ID()
	return a.only(func(_, other catalog.ID) bool { return other != id })
}

// At returns those on a server.
func (a Addressees) At(server catalog.ID) Addressees {
	return a.only(func(other, _ catalog.ID) bool { return other == server })
}

func (a Addressees) only(match func(server, site catalog.ID) bool) Addressees {
	var kept []byte
	for server, site := range a.All() {
		if match(server, site) {
			kept = binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(kept, uint64(server)), uint64(site))
		}
	}
	return Addressees(kept)
}

// Include reports whether the changes are for a database.
func (a Addressees) Include(site catalog.Site) bool {
	id := site.ID()
	return a.any(func(_, other catalog.ID) bool { return other == id })
}

func (a Addressees) any(match func(server, site catalog.ID) bool) bool {
	for server, site := range a.All() {
		if match(server, site) {
			return true
		}
	}
	return a == ""
}
