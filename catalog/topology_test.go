package catalog

import (
	"fmt"
	"reflect"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

func child(name, parent string, leaf bool) func(Editor) (Records, error) {
	return func(e Editor) (Records, error) {
		return e.CreateServer(Server{Meta: Meta{Name: name}}, Placement{parent, leaf}, nil)
	}
}

// partitionedTree merges what two sites have defined and dropped without hearing from each other.
func partitionedTree(t *rapid.T) *Catalog {
	first := domain(t)
	sites := []*site{first, {first.Catalog, 1, first.now, first.ids}}
	for i := range rapid.IntRange(0, 25).Draw(t, "steps") {
		s := rapid.SampledFrom(sites).Draw(t, "site")
		if len(s.Servers()) == 0 {
			continue
		}
		other := rapid.SampledFrom(s.Servers()).Draw(t, "server").Name
		_, _ = s.do(rapid.SampledFrom([]func(Editor) (Records, error){ // a refusal changes nothing
			child(fmt.Sprint("s", i), "", false), child(fmt.Sprint("s", i), other, false), child(fmt.Sprint("s", i), other, true),
			func(e Editor) (Records, error) { return e.DropServer(other, true) },
			func(Editor) (Records, error) { return first.Records(), nil },
		}).Draw(t, "edit"))
	}
	merged, _ := first.Merge(sites[1].Records())
	if reverse, _ := sites[1].Merge(first.Records()); !reflect.DeepEqual(merged.tree, reverse.tree) {
		t.Fatalf("the trees differ:\n%v\n%v", merged.tree, reverse.tree)
	}
	return merged
}

func linked(c *Catalog, a, b ID) bool {
	return a != b && (c.Parent(a) == b || c.Parent(b) == a || c.Parent(a) == 0 && c.Parent(b) == 0)
}

// searchPaths finds the shortest path to each server, breadth first.
func searchPaths(c *Catalog, from ID) map[ID][]ID {
	paths := map[ID][]ID{from: {from}}
	for queue := []ID{from}; len(queue) > 0; queue = queue[1:] {
		for _, s := range c.Servers() {
			if paths[s.ID] == nil && linked(c, queue[0], s.ID) {
				paths[s.ID], queue = append(slices.Clone(paths[queue[0]]), s.ID), append(queue, s.ID)
			}
		}
	}
	return paths
}

func TestRoutingFindsTheShortestPaths(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		c := partitionedTree(t)
		for _, from := range c.Servers() {
			if parent := c.Parent(from.ID); parent != 0 && (!c.Member(parent) || c.IsLeaf(parent)) {
				t.Fatalf("the parent of %s is dropped, or a leaf", from.Name)
			}
			paths := searchPaths(c, from.ID)
			for _, to := range c.Servers() {
				if got := c.Path(from.ID, to.ID); !slices.Equal(got, paths[to.ID]) {
					t.Fatalf("from %s to %s: got %v, want %v", from.Name, to.Name, got, paths[to.ID])
				}
				if slices.Contains(c.Neighbours(from.ID), to.ID) != linked(c, from.ID, to.ID) {
					t.Fatalf("%s is wrong about its neighbour %s", from.Name, to.Name)
				}
			}
		}
	})
}

// family has the nonroot n under a, and the leaves l and m under n.
func family(t *testing.T) (s *site, id func(string) ID) {
	s = domain(t)
	s.must(t, child("n", "a", false), child("l", "n", true), child("m", "n", true))
	return s, func(name string) ID { found, _ := s.FindServer(name); return found.ID }
}

func (s *site) must(t *testing.T, edits ...func(Editor) (Records, error)) {
	t.Helper()
	for _, edit := range edits {
		if _, err := s.do(edit); err != nil {
			t.Fatal(err)
		}
	}
}

func TestTheLaterSuspensionPrevails(t *testing.T) {
	s, id := family(t)
	for i, step := range []struct {
		suspend bool
		from    []string
		// held lists the sources whose changes do not reach l afterwards.
		held string
	}{
		{true, []string{"b"}, "b"}, {true, []string{"a"}, "abc"}, {false, []string{"a"}, "b"}, {true, nil, "abcm"},
		{false, []string{"c"}, "abm"}, {true, nil, "abcm"}, {false, nil, ""},
	} {
		s.must(t, func(e Editor) (Records, error) { return e.SuspendServer("l", step.suspend, step.from...) })
		got := ""
		for _, source := range []string{"a", "b", "c", "m"} {
			if held, _ := s.Withheld(id(source), id("l")); held {
				got += source
			}
		}
		if got != step.held {
			t.Errorf("step %d: held %q, want %q", i, got, step.held)
		}
	}
}

func TestConcurrentOptionsAllHold(t *testing.T) {
	s, id := family(t)
	other := &site{s.Catalog, id("b"), s.now, s.ids}
	s.must(t, func(e Editor) (Records, error) { return e.AlterServer("l", ServerOptions{OptionIdleTimeout: "2s"}) })
	other.must(t, func(e Editor) (Records, error) { return e.AlterServer("l", ServerOptions{OptionATSDirectory: "/x"}) })
	merged, _ := s.Merge(other.Records())
	if idle, dir := merged.IdleTimeout(id("l")), merged.Option(id("l"), OptionATSDirectory); idle.Seconds() != 2 || dir != "/x" {
		t.Errorf("got %v and %q", idle, dir)
	}
}

func TestALeafKnowsOnlyWhatConcernsIt(t *testing.T) {
	s, id := family(t)
	s.must(t, replicate("down", "P db@b:public.t", "R db@l:public.t", "R db@m:public.t"), replicate("up", "P db@m:public.u", "R db@c:public.u"))
	for leaf, want := range map[string]string{
		"l": "[a b n l] [down db@b db@l]",
		"m": "[a b c n m] [down db@b db@m up db@m db@c]",
	} {
		view, _ := new(Catalog).Merge(s.RecordsFor(id(leaf)))
		var servers, replicates []string
		for _, server := range view.Servers() {
			servers = append(servers, server.Name)
			if path := view.Path(id(leaf), server.ID); !slices.Equal(path, s.Path(id(leaf), server.ID)) {
				t.Errorf("%s has the path %v to %s", leaf, path, server.Name)
			}
		}
		for _, r := range view.Replicates() {
			replicates = append(replicates, r.Name)
			for _, m := range r.Members {
				replicates = append(replicates, view.SiteName(m.Site))
			}
		}
		if got := fmt.Sprint(servers, replicates); got != want {
			t.Errorf("%s knows %s, want %s", leaf, got, want)
		}
	}
}

func TestADropKeepsTheKeyOfAConcurrentJoin(t *testing.T) {
	s, id := family(t)
	joined := s.Server(id("l"))
	joined.Key, joined.Version.Time = "key", joined.Version.Time+1
	join := Records{Servers: []Server{joined}}
	before := s.Catalog
	drop, err := s.do(func(e Editor) (Records, error) { return e.DropServer("l", false) })
	for _, order := range [][]Records{{join, drop}, {drop, join}} {
		c, _ := before.Merge(order[0])
		if c, _ = c.Merge(order[1]); err != nil || !c.ServerWithKey("key").Deleted {
			t.Errorf("the key is that of %+v (%v)", c.ServerWithKey("key"), err)
		}
	}
}
