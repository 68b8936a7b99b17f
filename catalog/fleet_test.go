package catalog

import (
	"fmt"
	"reflect"
	"slices"
	"testing"

	"pgregory.net/rapid"
)

var (
	field   = Object{KindGroup, "field"}
	byStore = Slice{Text: `("store" = ` + ParameterMark + "store" + ParameterMark + ")", Columns: "store"}
)

func (s *site) enrol(t rapid.TB, edits ...func(Editor) (Records, error)) {
	for _, edit := range edits {
		if _, err := s.do(Enrolling(edit)); err != nil {
			t.Fatal(err)
		}
	}
}

func till(name, parent string, options ServerOptions) func(Editor) (Records, error) {
	return func(e Editor) (Records, error) {
		return e.CreateServer(Server{Meta: Meta{Name: name}}, Placement{parent, true}, options)
	}
}

// fieldDomain runs a sliced table between a, b and the tag till.
func fieldDomain(t rapid.TB) *site {
	s := domain(t)
	members := []ParticipantSpec{{Mode: Primary, Database: "db", Server: "a"}, {Mode: Primary, Database: "db", Server: "b"}, {Mode: Primary, Database: "db", Tag: "till"}}
	s.enrol(t, func(e Editor) (Records, error) {
		return e.CreateGroup(GroupSpec{Name: "field", Tables: []string{"*.*"}, Members: members}, []Table{{"public", "job"}})
	}, func(e Editor) (Records, error) { return e.SetSlice("field", "job", byStore, nil) },
		func(e Editor) (Records, error) { return e.Start(field, nil, SyncFill, "") })
	return s
}

func TestFleetGrowsByItsDevicesAlone(t *testing.T) {
	const devices = DefaultSequenceStep + 5
	s := fieldDomain(t)
	for i := range devices {
		s.enrol(t, till(fmt.Sprint("d", i), []string{"a", "b", "c"}[i%3], ServerOptions{OptionTag("till"): Tagged, OptionValue("store"): fmt.Sprint(i)}))
	}
	first := s.RecordsFor(s.Servers()[3].ID)
	s.enrol(t, func(e Editor) (Records, error) { return e.AlterServer("d1", ServerOptions{OptionValue("store"): "-1"}) })
	if now := s.RecordsFor(s.Servers()[3].ID); !reflect.DeepEqual(now, first) {
		t.Errorf("another device's value has changed the catalog of the first from %+v to %+v", first, now)
	}
	if got := len(s.Routes()); got != 2+2*devices {
		t.Errorf("got %d routes, want two for the core and two for each device", got)
	}
	for i, m := range s.Replicates()[0].Members[2:] {
		if hub := s.Server(m.Hub.Server).Name; hub != []string{"a", "b", "a"}[i%3] {
			t.Errorf("device %d has its hub at %s, want its parent or else the first primary", i, hub)
		}
		own := s.RecordsFor(m.Site.Server)
		if len(own.Replicates[0].Members) != 3 || len(own.Servers) > 4 || slices.ContainsFunc(own.Settings, func(o Setting) bool { return o.Server != m.Site.Server }) {
			t.Fatalf("device %d knows of others: %+v", i, own)
		}
	}
}

// Whatever two servers do apart, one Enrol of the merged catalog leaves each device as its tag and value say.
func TestEnrolMakesUpForPartitions(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		one := fieldDomain(t)
		one.enrol(t, till("x", "a", nil), till("y", "b", ServerOptions{OptionTag("till"): Tagged}))
		two := &site{one.Catalog, 1, one.now, one.ids}
		for range rapid.IntRange(1, 8).Draw(t, "edits") {
			name := rapid.SampledFrom([]string{"x", "y"}).Draw(t, "device")
			options := rapid.SampledFrom([]ServerOptions{
				{OptionTag("till"): Tagged}, {OptionTag("till"): ""}, {OptionValue("store"): "1"}, {OptionValue("store"): "-2"}, {OptionValue("store"): ""},
			}).Draw(t, "options")
			_, _ = rapid.SampledFrom([]*site{one, two}).Draw(t, "at").do(Enrolling(func(e Editor) (Records, error) { return e.AlterServer(name, options) })) // it may lack what is removed
		}
		one.Catalog, _ = one.Merge(two.Records())
		one.enrol(t, func(Editor) (Records, error) { return Records{}, nil })
		for _, s := range one.Servers()[3:] {
			m, takesPart := one.Replicates()[0].At(Site{s.ID, "db"})
			want := map[string]string{"": "FALSE", "1": `("store" = 1)`, "-2": `("store" = (-2))`}[one.Option(s.ID, OptionValue("store"))]
			if tagged := len(one.Tags(s.ID)) > 0; takesPart != tagged || tagged && (m.Slice.Text != want || !m.Run.Active) {
				t.Fatalf("server %s with tags %v and values %v is %+v", s.Name, one.Tags(s.ID), one.Values(s.ID), m)
			}
		}
		if again, _ := one.do(func(e Editor) (Records, error) { return e.Enrol(Records{}) }); !again.Empty() {
			t.Fatalf("a second Enrol changes %+v", again)
		}
	})
}
