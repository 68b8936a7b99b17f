package statement

import (
	"reflect"
	"testing"
	"time"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/replicator/control"
)

func TestServerStatements(t *testing.T) {
	for text, want := range map[string]control.Command{
		"ALTER SERVER s new token":       control.RenewServer{Name: "s"},
		"ALTER SERVER s when full Pause": control.AlterServer{Name: "s", Options: catalog.ServerOptions{catalog.OptionWhenFull: "PAUSE"}},
		"create server s idle timeout 90 leaf parent p id 4": control.CreateServer{
			Name: "s", Number: 4, Placement: catalog.Placement{Parent: "p", Leaf: true}, Options: catalog.ServerOptions{catalog.OptionIdleTimeout: "1h30m0s"}},
		"ALTER SERVER s IDLE TIMEOUT 0 RIS DIRECTORY 'a b'": control.AlterServer{
			Name: "s", Options: catalog.ServerOptions{catalog.OptionIdleTimeout: "", catalog.OptionRISDirectory: "a b"}},
		"ALTER SERVER s DISCONNECT": control.ConnectServer{Name: "s", Disconnect: true},
		"RESUME SERVER s FROM a, b": control.SuspendServer{Name: "s", From: []string{"a", "b"}, Resume: true},
	} {
		if got, err := Parse(text); err != nil || !reflect.DeepEqual(got, Do{want}) {
			t.Errorf("%s: got %+v, %v", text, got, err)
		}
	}
	for _, timeout := range []string{"-1", "1.5", "soon", "'10ms'", "32768", "99999999999999999999", ""} {
		wantRefusal(t, "ALTER SERVER s IDLE TIMEOUT "+timeout, catalog.CodeBadIdleTime, "whole minutes")
	}
	for _, rest := range []string{"LEAF", "NONROOT PARENT", "NONROOT ID 3"} {
		wantRefusal(t, "CREATE SERVER s "+rest, catalog.CodeNeedsParent, "needs a parent")
	}
	wantRefusal(t, "ALTER SERVER s WHEN FULL WAIT", catalog.CodeSyntax, "RESYNC")
	wantRefusal(t, "ALTER SERVER s", catalog.CodeSyntax, "expected an option")
	wantRefusal(t, "CREATE SERVER s LEAF PARENT p NONROOT PARENT q", catalog.CodeSyntax, "one of NONROOT and LEAF")
}

func TestServerDefinitionsReadBack(t *testing.T) {
	e := catalog.Editor{Catalog: new(catalog.Catalog), Now: time.Unix(1e9, 0)}
	for i, text := range []string{
		"CREATE SERVER a ID 5 IDLE TIMEOUT 90",
		"CREATE SERVER b ID 2 NONROOT PARENT a IDLE TIMEOUT '2s' WHEN FULL PAUSE",
		`CREATE SERVER c ID 3 LEAF PARENT b ATS DIRECTORY 'it''s' RECEIVE DIRECTORY 'c:\\q'`,
	} {
		parsed, err := Parse(text)
		if err != nil {
			t.Fatal(err)
		}
		c := parsed.(Do).Command.(control.CreateServer)
		e.NewID = func() catalog.ID { return catalog.ID(i + 1) }
		records, err := e.CreateServer(catalog.Server{Meta: catalog.Meta{Name: c.Name}, Number: c.Number}, c.Placement, c.Options)
		if err != nil {
			t.Fatal(err)
		}
		e.Catalog, _ = e.Merge(records)
		if got := ServerDefinition(e.Catalog, records.Servers[0]); got != text {
			t.Errorf("got  %s\nwant %s", got, text)
		}
	}
}
