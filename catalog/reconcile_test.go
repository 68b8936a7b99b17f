package catalog

import (
	"maps"
	"reflect"
	"testing"
	"time"

	"pgregory.net/rapid"
)

// Each site has a member and an option that only it changes, so the model is what each did last.
func TestSitesKeepEachOthersChangesToOneReplicate(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		first, object := domain(t), Object{KindReplicate, "r"}
		if _, err := first.do(replicate("r", "P db@a:s.t", "R db@b:s.t")); err != nil {
			t.Fatal(err)
		}
		var sites []*site
		for _, s := range first.Servers() {
			sites = append(sites, &site{first.Catalog, s.ID, first.now.Add(time.Duration(rapid.IntRange(-9, 9).Draw(t, "skew")) * time.Second), first.ids})
		}
		var options, present [3]bool
		for range rapid.IntRange(1, 30).Draw(t, "steps") {
			i := rapid.IntRange(0, 2).Draw(t, "site")
			s, own := sites[i], []ParticipantSpec{{Mode: Primary, Database: "own", Server: first.Servers()[i].Name, Table: Table{"s", "t"}}}
			switch rapid.IntRange(0, 3).Draw(t, "step") {
			case 0:
				options[i] = !options[i]
				stated := Stated{Options{ATS: options[i], RIS: options[i], Parallel: options[i]}, []Facet{[]Facet{SetATS, SetRIS, SetParallel}[i]}}
				must(t, s, func(e Editor) (Records, error) { return e.SetOptions(object, stated) })
			case 1:
				edit := Editor.DropParticipants
				if present[i] = !present[i]; present[i] {
					edit = Editor.AddParticipants
				}
				must(t, s, func(e Editor) (Records, error) { return edit(e, object, own) })
			case 2:
				must(t, s, func(e Editor) (Records, error) { return e.Start(object, nil, SyncReplace, "a") })
			case 3:
				s.learn(t, rapid.SampledFrom(sites).Draw(t, "peer"))
			}
		}
		for _, i := range []int{1, 2} {
			sites[0].learn(t, sites[i])
		}
		for range 2 {
			for _, s := range sites[1:] {
				s.learn(t, sites[0])
				sites[0].learn(t, s)
			}
		}
		r := sites[0].Replicates()[0]
		offsets := map[int]bool{}
		for i, s := range sites {
			m, takesPart := r.At(Site{s.self, "own"})
			if got := [3]bool{r.Options.ATS, r.Options.RIS, r.Options.Parallel}; got != options || takesPart != present[i] || takesPart && offsets[m.Offset] {
				t.Fatalf("got %+v, want options %v and members %v", r, options, present)
			}
			if offsets[m.Offset] = true; s.Digest() != sites[0].Digest() || !reflect.DeepEqual(s.Replicates()[0].Flows(), r.Flows()) {
				t.Fatalf("sites differ:\n%+v\n%+v", s.Replicates()[0], r)
			}
		}
	})
}

func must(t *rapid.T, s *site, edit func(Editor) (Records, error)) {
	if _, err := s.do(edit); err != nil {
		t.Fatal(err)
	}
}

// learn merges a peer's catalog. Whatever needs a new marker must have a new generation.
func (s *site) learn(t *rapid.T, peer *site) {
	runs := func(r Replicate) map[Site]Run {
		runs := map[Site]Run{{}: {Active: r.Options.Parallel}}
		for _, m := range r.Members {
			runs[m.Site] = m.Run
		}
		return runs
	}
	before := s.Replicates()[0]
	s.Catalog, _ = s.Merge(peer.Records())
	if after := s.Replicates()[0]; after.Generation < before.Generation || after.Generation == before.Generation && !maps.Equal(runs(before), runs(after)) {
		t.Fatalf("the generation went from %d to %d:\n%+v\n%+v", before.Generation, after.Generation, before, after)
	}
}

func TestAMergeLeavesAReplicateAPrimary(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		first := domain(t)
		if _, err := first.do(replicate("r", "P db@a:s.t", "P db@b:s.t")); err != nil {
			t.Fatal(err)
		}
		second := &site{first.Catalog, first.Servers()[1].ID, first.now.Add(time.Duration(rapid.IntRange(10, 99).Draw(t, "later")) * time.Second), first.ids}
		for name, s := range map[string]*site{"a": first, "b": second} {
			must(t, s, func(e Editor) (Records, error) {
				recast, _ := e.RecastServer(name, Target)
				return e.SetModes(recast)
			})
		}
		first.learn(t, second)
		if all := first.Replicates(); len(all) != 1 || len(all[0].Primaries()) != 1 || all[0].Model().Site.Server != second.self {
			t.Errorf("got %+v, want b as its primary", all)
		}
	})
}
