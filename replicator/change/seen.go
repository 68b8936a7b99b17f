package change

import (
	"encoding/binary"
	"iter"

	"cdr.example/cdr/catalog"
)

// Seen says how far a site has applied other sites' streams: for each, the stamp
// of the last transaction. It is encoded, so that it is cheap to store and compare.
type Seen string

const seenEntry = 16

// All yields each site's ID and stamp.
func (s Seen) All() iter.Seq2[catalog.ID, int64] {
	return func(yield func(catalog.ID, int64) bool) {
		for ; len(s) >= seenEntry; s = s[seenEntry:] {
			if !yield(catalog.ID(binary.BigEndian.Uint64([]byte(s[:8]))), int64(binary.BigEndian.Uint64([]byte(s[8:seenEntry])))) {
				return
			}
		}
	}
}

// Of returns a site's stamp, or zero.
func (s Seen) Of(site catalog.ID) int64 {
	for id, stamp := range s.All() {
		if id == site {
			return stamp
		}
	}
	return 0
}

// Only returns what it says of the sites that match.
func (s Seen) Only(match func(site catalog.ID) bool) Seen {
	var kept []byte
	for id, stamp := range s.All() {
		if match(id) {
			kept = appendSeen(kept, id, stamp)
		}
	}
	return Seen(kept)
}

// Among returns what it says of some addressees.
func (s Seen) Among(to Addressees) Seen {
	sites := map[catalog.ID]bool{}
	for _, site := range to.All() {
		sites[site] = true
	}
	return s.Only(func(site catalog.ID) bool { return sites[site] })
}

func appendSeen(data []byte, site catalog.ID, stamp int64) []byte {
	return binary.BigEndian.AppendUint64(binary.BigEndian.AppendUint64(data, uint64(site)), uint64(stamp))
}

// With returns s with a site's stamp raised.
func (s Seen) With(site catalog.ID, stamp int64) Seen {
	if stamp <= s.Of(site) {
		return s
	}
	data := appendSeen(make([]byte, 0, len(s)+seenEntry), site, stamp)
	for id, other := range s.All() {
		if id != site {
			data = appendSeen(data, id, other)
		}
	}
	return Seen(data)
}
