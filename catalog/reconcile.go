package catalog

import (
	"cmp"
	"maps"
	"slices"
)

// A replicate merges part by part, so that sites which were apart keep each other's
// changes: every member and every Facet has a version of its own.

func mergeReplicates(held map[ID]Replicate, incoming []Replicate) (merged map[ID]Replicate, news []Replicate) {
	merged = make(map[ID]Replicate, len(held))
	maps.Copy(merged, held)
	for _, r := range incoming {
		old, known := merged[r.ID]
		if known {
			r = reconcile(old, r)
		}
		if !known || r.sum() != old.sum() {
			merged[r.ID], news = r, append(news, r)
		}
	}
	return merged, news
}

func reconcile(a, b Replicate) Replicate {
	r := a
	if b.supersedes(a) {
		r.Meta = b.Meta
	}
	r.Edits = maps.Clone(a.Edits)
	for facet, version := range b.Edits {
		if version.Compare(a.Edits[facet]) > 0 {
			r.set(facet, b, version)
		}
	}
	r.Members, r.Retired = reconcileMembers(a, b)
	// Markers follow the generation, so one that holds more than either's must be above both.
	// Sites whose clocks are behind can give out the same one.
	if r.Generation, r.Merged = max(a.Generation, b.Generation), max(a.Merged, b.Merged); slices.ContainsFunc([]Replicate{a, b}, func(one Replicate) bool {
		return one.Generation == r.Generation && one.marked() != r.marked()
	}) {
		r.Generation++
		r.Merged = r.Generation
	}
	return r
}

func reconcileMembers(a, b Replicate) (members, retired []Member) {
	type entry struct {
		Member
		retired int
	}
	latest := map[Site]entry{}
	for i, list := range [][]Member{a.Members, a.Retired, b.Members, b.Retired} {
		for _, m := range list {
			// A drop beats whatever else was done to the member that it dropped.
			old, known := latest[m.Site]
			if !known || cmp.Or(m.Added.Compare(old.Added), i%2-old.retired, m.Version.Compare(old.Version)) > 0 {
				latest[m.Site] = entry{m, i % 2}
			}
		}
	}
	for _, e := range slices.SortedFunc(maps.Values(latest), func(a, b entry) int { return cmp.Or(a.Added.Compare(b.Added), a.Place-b.Place) }) {
		if e.retired == 1 {
			retired = append(retired, e.Member)
		} else {
			members = append(members, e.Member)
		}
	}
	return members, retired
}

func (v Version) sum() uint64 { return uint64(v.Time) ^ uint64(v.Writer) }

// marked sums up the parts that a stream's markers depend on.
func (r Replicate) marked() (sum uint64) {
	for _, m := range r.Members {
		sum += (uint64(m.Site.ID()) | 1) * m.Version.sum()
	}
	for facet, version := range r.Edits {
		if facets[facet].marked {
			sum += facet.hash() * version.sum()
		}
	}
	return sum
}

// sum is equal for equal records, and almost never otherwise.
func (r Replicate) sum() uint64 {
	sum := r.marked() + 3*r.Version.sum() + 5*uint64(r.Generation) + 7*uint64(r.Merged)
	for _, m := range r.Retired {
		sum += (uint64(m.Site.ID()) | 1) * (m.Version.sum() + 1)
	}
	for facet, version := range r.Edits {
		sum += facet.hash() * version.sum()
	}
	return sum
}

// settled derives what follows from other records, or from a merge. It reports
// whether the replicate is left.
func (c *Catalog) settled(r Replicate) (Replicate, bool) {
	if c.groups[r.Group].Deleted {
		if r.Owned {
			return r, false
		}
		r.Group, r.Options.Fleets = 0, nil
	}
	r, left := c.withoutDroppedServers(r.withPrimary())
	// Sites that were apart may have given two new primaries the same offset.
	taken, highest := map[int]bool{}, 0
	for _, m := range slices.Concat(r.Members, r.Retired) {
		highest = max(highest, m.Offset)
	}
	for i, m := range r.Members {
		if m.Offset != 0 && taken[m.Offset] {
			highest++
			r.Members[i].Offset = highest
		}
		taken[m.Offset] = true
	}
	return r, left
}

// withPrimary takes back the later change of mode if sites that were apart have each made
// one of the primaries a target. That member stays mute until it is made PRIMARY again.
func (r Replicate) withPrimary() Replicate {
	last := -1
	for i, m := range r.Members {
		if m.Device() {
			continue
		}
		if m.Mode == Primary {
			return r
		}
		if m.Offset != 0 && (last < 0 || m.Version.Compare(r.Members[last].Version) > 0) {
			last = i
		}
	}
	if last >= 0 {
		r.Members = slices.Clone(r.Members)
		r.Members[last].Mode = Primary
	}
	return r
}
