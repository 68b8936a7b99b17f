package catalog

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"
)

// site is one server's copy of the catalog.
type site struct {
	*Catalog
	self ID
	now  time.Time
	ids  *ID
}

func (s *site) do(edit func(Editor) (Records, error)) (Records, error) {
	records, err := edit(Editor{Catalog: s.Catalog, Self: s.self, Now: s.now, NewID: func() ID { *s.ids += 0x9e3779b97f4a7c15; return *s.ids }})
	s.Catalog, _ = s.Merge(records)
	return records, err
}

// domain has the servers a, b and c.
func domain(t rapid.TB) *site {
	s := &site{Catalog: new(Catalog), now: time.Unix(1e9, 0), ids: new(ID)}
	for _, name := range []string{"a", "b", "c"} {
		if _, err := s.do(func(e Editor) (Records, error) {
			return e.CreateServer(Server{Meta: Meta{Name: name}}, Placement{}, nil)
		}); err != nil {
			t.Fatal(err)
		}
	}
	return s
}

func replicate(name string, participants ...string) func(Editor) (Records, error) {
	return func(e Editor) (Records, error) {
		spec := ReplicateSpec{Name: name}
		for _, text := range participants {
			p, err := ParseParticipant(Mode(text[:1]), text[2:])
			if err != nil {
				return Records{}, err
			}
			spec.Participants = append(spec.Participants, p)
		}
		return e.CreateReplicate(spec)
	}
}

func group(name string, tables, except []string, existing ...Table) func(Editor) (Records, error) {
	members := []ParticipantSpec{{Mode: Primary, Database: "db", Server: "a"}, {Mode: Target, Database: "db", Server: "b", Table: Table{Schema: "copy"}}}
	return func(e Editor) (Records, error) {
		return e.CreateGroup(GroupSpec{Name: name, Tables: tables, Except: except, Members: members}, existing)
	}
}

func randomEdit(t *rapid.T) func(Editor) (Records, error) {
	name, server := rapid.SampledFrom([]string{"r", "R", "s"}).Draw(t, "name"), rapid.SampledFrom([]string{"a", "b", "c"})
	object, from, to := Object{KindReplicate, name}, server.Draw(t, "from"), server.Draw(t, "to")
	return rapid.SampledFrom([]func(Editor) (Records, error){
		replicate(name, "P db@"+from+":public.t", "R db@"+to+":public.t"),
		group("g", []string{"*.*"}, nil, Table{"public", "u"}),
		func(e Editor) (Records, error) { return e.Start(object, nil, SyncFill, "") },
		func(e Editor) (Records, error) { return e.Stop(object, nil) },
		func(e Editor) (Records, error) { return e.Drop(object) },
		func(e Editor) (Records, error) { return e.Drop(Object{KindGroup, "g"}) },
		func(e Editor) (Records, error) { return e.SuspendServer(to, from == "a") },
		func(e Editor) (Records, error) { return e.DropServer("c", true) },
		func(e Editor) (Records, error) { return e.RenewServer(to, Invite{}) },
	}).Draw(t, "edit")
}

func withoutGenerations(records Records) Records {
	records.Replicates = slices.Clone(records.Replicates)
	for i := range records.Replicates {
		records.Replicates[i].Generation, records.Replicates[i].Merged = 0, 0
	}
	return records
}

func TestSitesAgreeWhateverTheOrderOfNews(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		first := domain(t)
		var sites []*site
		for _, s := range first.Servers() {
			sites = append(sites, &site{first.Catalog, s.ID, first.now.Add(time.Duration(rapid.IntRange(-9, 9).Draw(t, "skew"))), first.ids})
		}
		var news []Records
		for range rapid.IntRange(1, 30).Draw(t, "steps") {
			s := rapid.SampledFrom(sites).Draw(t, "site")
			if records, err := s.do(randomEdit(t)); err == nil {
				news = append(news, records)
			}
			if rapid.Bool().Draw(t, "exchange") {
				s.Catalog, _ = s.Merge(rapid.SampledFrom(sites).Draw(t, "peer").Records())
			}
		}
		for _, s := range sites {
			for _, records := range rapid.Permutation(news).Draw(t, "order") {
				s.Catalog, _ = s.Merge(records)
			}
			if !reflect.DeepEqual(withoutGenerations(s.Records()), withoutGenerations(sites[0].Records())) {
				t.Fatalf("sites differ:\n%+v\n%+v", s.Records(), sites[0].Records())
			}
		}
		// A merge may raise a generation, depending on the order. That is news too, and one exchange settles it.
		for _, s := range sites {
			sites[0].Catalog, _ = sites[0].Merge(s.Records())
		}
		for _, s := range sites {
			s.Catalog, _ = s.Merge(sites[0].Records())
			if !reflect.DeepEqual(s.Records(), sites[0].Records()) || s.Digest() != sites[0].Digest() || !slices.Equal(s.Routes(), sites[0].Routes()) {
				t.Fatalf("sites differ:\n%+v\n%+v", s.Records(), sites[0].Records())
			}
		}
		checkRunnable(t, sites[0].Catalog, news)
	})
}

// checkRunnable checks that what runs was never dropped, and does not clash.
func checkRunnable(t *rapid.T, c *Catalog, news []Records) {
	for _, records := range news {
		for _, r := range records.Replicates {
			if _, ok := c.Replicate(r.ID); ok && r.Deleted {
				t.Fatalf("%s came back", r.Name)
			}
		}
	}
	seen := map[string]bool{}
	for _, r := range c.Replicates() {
		for _, claim := range []string{Fold(r.Name), fmt.Sprint(r.Members[0].Participant, r.Members[1].Participant)} {
			if _, ok := c.Runnable(r.ID); ok && seen[claim] {
				t.Fatalf("two replicates run with %s", claim)
			} else if ok {
				seen[claim] = true
			}
		}
	}
}

func TestRefusalsHaveTheirCodes(t *testing.T) {
	s := domain(t)
	r, g := Object{KindReplicate, "R"}, Object{KindGroup, "g"}
	for i, step := range []struct {
		edit func(Editor) (Records, error)
		want Code
	}{
		{replicate("r", "P db@a:public.t", "R db@B:public.t"), 0},
		{replicate("R", "P db@a:public.x", "R db@b:public.x"), CodeReplicateNameInUse},
		{replicate("1r", "P db@a:public.x", "R db@b:public.x"), CodeBadName},
		{replicate(strings.Repeat("x", MaxName+1), "P db@a:public.x", "R db@b:public.x"), CodeBadName},
		{replicate("x", "P db@a:public.x"), CodeNeedParticipants},
		{replicate("x", "P db@a:x", "R db@b:public.x"), CodeBadParticipant},
		{replicate("x", "P db@z:public.x", "R db@b:public.x"), CodeUndefinedServer},
		{replicate("x", "P db@a:public.x", "R DB@a:public.y"), CodeAlreadyParticipant},
		{replicate("x", "R db@a:public.x", "R db@b:public.x"), CodeParticipantMode},
		{replicate("x", "P db@a:public.t", "R db@b:public.t"), CodeUnsupported},
		{replicate("chain", "P db@b:public.t", "R db@c:public.t"), 0},
		{replicate("loop", "P db@c:public.t", "R db@a:public.t"), CodeUnsupported},
		{group("g", []string{"public.nothing*"}, nil, Table{"public", "u"}), CodeNoTable},
		{group("g", []string{"public.*"}, nil, Table{"public", "u"}), 0},
		{group("G", []string{"public.*"}, nil, Table{"public", "v"}), CodeGroupNameInUse},
		{func(e Editor) (Records, error) { return e.Start(Object{KindReplicate, "g_u"}, nil, SyncFill, "") }, CodeGrouped},
		{func(e Editor) (Records, error) { return e.Stop(g, nil) }, CodeGroupState},
		{func(e Editor) (Records, error) { return e.Start(r, nil, SyncReplace, "b") }, CodeNotParticipant},
		{func(e Editor) (Records, error) { return e.Start(r, nil, SyncFill, "") }, 0},
		{func(e Editor) (Records, error) { return e.Start(r, nil, SyncNone, "") }, CodeReplicateState},
		{func(e Editor) (Records, error) { return e.Start(r, nil, SyncReplace, "a") }, 0},
		{func(e Editor) (Records, error) { return e.SuspendServer("b", false) }, CodeServerState},
		{func(e Editor) (Records, error) {
			return e.CreateServer(Server{Meta: Meta{Name: "d"}, Number: 2}, Placement{}, nil)
		}, CodeServerIDInUse},
		{func(e Editor) (Records, error) { return e.DropServer("b", false) }, CodeServerState},
		{func(e Editor) (Records, error) { return e.DropServer("b", true) }, 0},
		{func(e Editor) (Records, error) { return e.Drop(r) }, CodeUndefinedReplicate},
		{func(e Editor) (Records, error) { return e.Drop(g) }, CodeUndefinedGroup},
	} {
		if _, err := s.do(step.edit); (err == nil) != (step.want == 0) || err != nil && CodeOf(err) != step.want {
			t.Errorf("step %d: got %v (%d), want code %d", i, err, CodeOf(err), step.want)
		}
	}
}

func TestATokenWorksOnceAndUntilItExpires(t *testing.T) {
	s := domain(t)
	records, _ := s.do(func(e Editor) (Records, error) {
		return e.CreateServer(Server{Meta: Meta{Name: "d"}, Invite: Invite{SecretHash: "secret", Expires: s.now.Add(time.Hour)}}, Placement{}, nil)
	})
	for i, try := range []struct {
		later       time.Duration
		secret, key string
		admitted    bool
	}{{0, "guess", "k", false}, {2 * time.Hour, "secret", "k", false}, {0, "secret", "k", true}, {0, "secret", "other", false}, {2 * time.Hour, "secret", "k", true}} {
		_, err := s.do(func(e Editor) (Records, error) {
			e.Now = e.Now.Add(try.later)
			return e.Admit(records.Servers[0].ID, try.secret, try.key, "there:1")
		})
		if (err == nil) != try.admitted || err != nil && CodeOf(err) != CodeBadToken {
			t.Errorf("try %d: got %v", i, err)
		}
	}
}

func TestAGroupNamesItsReplicatesApart(t *testing.T) {
	tables := []Table{{"a", "Order Lines"}, {"a", "order.lines"}, {"a", "tmp_1"}, {"a", "st*r"}, {"a", "star"}, {"other", "t"}}
	records, err := domain(t).do(group("g", []string{"a.*"}, []string{"a.tmp_*", `a."st*r"`}, tables...))
	var got []string
	for _, r := range records.Replicates {
		got = append(got, r.Name+" "+r.Members[1].Table.String())
	}
	if want := []string{`g_Order_Lines copy."Order Lines"`, `g_order_lines_2 copy."order.lines"`, "g_star copy.star"}; err != nil || !slices.Equal(got, want) {
		t.Errorf("got %q (%v), want %q", got, err, want)
	}
}

func TestAnyTableNameReadsBack(t *testing.T) {
	name := rapid.StringOfN(rapid.RuneFrom([]rune("aZ9_ .\"':@*é\n")), 1, 8, -1)
	rapid.Check(t, func(t *rapid.T) {
		table := Table{name.Draw(t, "schema"), name.Draw(t, "table")}
		if p, err := ParseParticipant(Target, " Db @ s : "+table.String()); err != nil || p != (ParticipantSpec{Mode: Target, Database: "db", Server: "s", Table: table}) {
			t.Fatalf("%s reads as %+v (%v)", table, p, err)
		}
	})
}
