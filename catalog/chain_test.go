package catalog

import (
	"fmt"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

// Whatever is accepted, a write that is passed on as Onward says never comes back, and Hops covers it.
func TestNoAcceptedChainLoops(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		s := domain(t)
		places := []string{"db@a", "db@b", "db@c", "other@a", "other@b"}
		for i := range rapid.IntRange(1, 6).Draw(t, "replicates") {
			var members []string
			for j, place := range rapid.SliceOfNDistinct(rapid.SampledFrom(places), 2, 3, rapid.ID).Draw(t, "places") {
				mode := "R "
				if j == 0 || rapid.IntRange(0, 3).Draw(t, "mode") == 0 {
					mode = "P "
				}
				members = append(members, mode+place+":public.t")
			}
			if _, err := s.do(replicate(fmt.Sprint("r", i), members...)); err != nil && CodeOf(err) != CodeUnsupported {
				t.Fatal(err)
			}
		}
		for _, r := range s.Replicates() {
			for _, m := range r.Primaries() {
				follow(t, s.Catalog, r, nil, []Site{m.Site})
			}
		}
	})
}

// follow sends a write by a replicate from the last site of its path.
func follow(t *rapid.T, c *Catalog, r Replicate, except, path []Site) {
	from := path[len(path)-1]
	for _, m := range r.Members {
		if m.Site == from || slices.Contains(except, m.Site) {
			continue
		}
		if slices.Contains(path, m.Site) || len(path) > Hops(c.Replicates()) {
			t.Fatalf("a write goes along %v to %v, with %d hops expected", path, m.Site, Hops(c.Replicates()))
		}
		for _, next := range c.Replicates() {
			if own, _ := next.At(m.Site); own.Mode != Primary {
				continue
			}
			takes, except := c.Onward(next.ID, m.Site, from)
			if takes {
				follow(t, c, next, except, append(slices.Clone(path), m.Site))
			} else if next.Shared() && next.ID != r.ID {
				t.Fatalf("the other primaries of %s miss what %s writes", next.Name, r.Name)
			}
		}
	}
}

func TestLeafKnowsWhomNotToPassChangesOnTo(t *testing.T) {
	s := domain(t)
	s.must(t, func(e Editor) (Records, error) {
		return e.CreateServer(Server{Meta: Meta{Name: "l"}}, Placement{Parent: "a", Leaf: true}, nil)
	}, replicate("down", "P db@a:public.t", "R db@l:public.t", "R db@b:public.t"), replicate("on", "P db@l:public.t", "R db@b:public.t", "R db@c:public.t"))
	at := func(i int) Site { return Site{s.Servers()[i].ID, "db"} }
	view, _ := new(Catalog).Merge(s.RecordsFor(at(3).Server))
	if takes, except := view.Onward(s.Replicates()[1].ID, at(3), at(0)); !takes || !slices.Equal(except, []Site{at(1)}) {
		t.Errorf("the leaf takes the changes: %t, except for %v", takes, except)
	}
}
