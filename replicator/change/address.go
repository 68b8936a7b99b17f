package change

import (
	"encoding/binary"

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

// Include reports whether the changes are for a database.
func (a Addressees) Include(site catalog.Site) bool {
	id := site.ID()
	return a.any(func(_, other catalog.ID) bool { return other == id })
}

func (a Addressees) any(match func(server, site catalog.ID) bool) bool {
	id := func(at int) catalog.ID { return catalog.ID(binary.BigEndian.Uint64([]byte(a[at : at+8]))) }
	for at := 0; at+addresseeSize <= len(a); at += addresseeSize {
		if match(id(at), id(at+8)) {
			return true
		}
	}
	return a == ""
}
