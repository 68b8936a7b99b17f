package store

import (
	"hash/fnv"
	"slices"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/replicator/status"
)

// pageEntries is how many numbers a Page covers.
const pageEntries = 100

// Page is a run of one server's entries in both logs. Pages with equal entries are equal.
type Page struct {
	Server catalog.ID
	Number int64
	Digest uint64
}

func pageOf(e status.Entry) Page { return Page{Server: e.Server, Number: e.Seq / pageEntries} }

// digests returns the digest of each page, which is left out of the keys.
func digests(h status.History) map[Page]uint64 {
	sums := map[Page]uint64{}
	addDigests(sums, h.Errors)
	addDigests(sums, h.Audit)
	return sums
}

func addDigests[T entry[T]](sums map[Page]uint64, entries []T) {
	for _, e := range entries {
		hash := fnv.New64a()
		hash.Write(JSON(e))
		sums[pageOf(e.Head())] += hash.Sum64()
	}
}

// Pages sums a history up, so that another server can say what it lacks of it.
func Pages(h status.History) (pages []Page) {
	for page, digest := range digests(h) {
		page.Digest = digest
		pages = append(pages, page)
	}
	return pages
}

// Differing returns those of another server's pages that are not the same here.
func (s *Store) Differing(theirs []Page) []Page {
	servers := map[catalog.ID]bool{}
	for _, page := range theirs {
		servers[page.Server] = true
	}
	held, _ := s.History(Revision{}, func(server catalog.ID) bool { return servers[server] })
	ours := digests(held)
	return slices.DeleteFunc(slices.Clone(theirs), func(p Page) bool { return ours[Page{Server: p.Server, Number: p.Number}] == p.Digest })
}

// OnPages returns the entries of a history that lie on some pages.
func OnPages(h status.History, pages []Page) status.History {
	wanted := map[Page]bool{}
	for _, page := range pages {
		page.Digest = 0
		wanted[page] = true
	}
	return status.History{Errors: onPages(h.Errors, wanted), Audit: onPages(h.Audit, wanted)}
}

func onPages[T entry[T]](entries []T, wanted map[Page]bool) []T {
	return slices.DeleteFunc(slices.Clone(entries), func(e T) bool { return !wanted[pageOf(e.Head())] })
}
