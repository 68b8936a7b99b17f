package store

import (
	"maps"
	"slices"

	"cdr.example/cdr/queue"
)

const (
	entriesPrefix = "entries/"
	lastEntryKey  = "last entry"
)

// NumberEntries returns the ids of the first entries of a lane or client, whose marks sort in their order. An entry gets its id,
// which is unique in the domain, when it is first shown. The ids of those before the first are forgotten.
func (s *Store) NumberEntries(owner string, marks []string) (ids []int64, err error) {
	s.numbering.Lock()
	defer s.numbering.Unlock()
	var last int64
	known := map[string]int64{}
	if _, err := s.Load(entriesPrefix+owner, &known); err != nil {
		return nil, err
	}
	if _, err := s.Load(lastEntryKey, &last); err != nil {
		return nil, err
	}
	before := last
	for _, mark := range marks {
		if known[mark] == 0 {
			last++
			known[mark] = spoolID(s.Catalog().Server(s.Self()).Number, last)
		}
		ids = append(ids, known[mark])
	}
	if last == before {
		return ids, nil
	}
	first := slices.Min(marks)
	maps.DeleteFunc(known, func(mark string, _ int64) bool { return mark < first })
	return ids, s.Write(queue.JSON(entriesPrefix+owner, known), queue.JSON(lastEntryKey, last))
}

// ForgetEntries deletes the ids of a lane's or client's entries.
func (s *Store) ForgetEntries(owner string) error {
	return s.Write(queue.Put{Key: entriesPrefix + owner})
}
