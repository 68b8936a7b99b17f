package catalog

import (
	"fmt"
	"testing"
)

func TestParticipantsComeAndGo(t *testing.T) {
	s, r := domain(t), Object{KindReplicate, "r"}
	at := func(mode Mode, server string) []ParticipantSpec {
		return []ParticipantSpec{{Mode: mode, Database: "db", Server: server, Table: Table{"public", "t"}}}
	}
	for i, step := range []struct {
		edit func(Editor) (Records, error)
		code Code
		// want is the rule, then each member's server, offset and whether it runs, then the number of flows.
		want string
	}{
		{replicate("r", "P db@a:public.t", "R db@b:public.t"), 0, "ALWAYS HALT a0- b0- 0"},
		{func(e Editor) (Records, error) { return e.Start(r, nil, SyncFill, "") }, 0, "ALWAYS HALT a0+ b0+ 1"},
		{func(e Editor) (Records, error) { return e.AddParticipants(r, at(Primary, "b")) }, CodeAlreadyParticipant, ""},
		{func(e Editor) (Records, error) { return e.Start(r, []string{"c"}, SyncFill, "") }, CodeNotParticipant, ""},
		{func(e Editor) (Records, error) { return e.AddParticipants(r, at(Primary, "c")) }, 0, "TIMESTAMP SPOOL a1+ b0+ c2- 1"},
		{func(e Editor) (Records, error) { return e.Start(r, []string{"b"}, SyncReplace, "c") }, CodeReplicateState, ""},
		{func(e Editor) (Records, error) { return e.Start(r, nil, SyncFill, "") }, 0, "TIMESTAMP SPOOL a1+ b0+ c2+ 4"},
		{replicate("other", "P other@a:public.t", "R db@b:public.t"), CodeUnsupported, ""},
		{func(e Editor) (Records, error) { return e.StopParticipants(r, at(Primary, "a")) }, 0, "TIMESTAMP SPOOL a1- b0+ c2+ 4"},
		{func(e Editor) (Records, error) { return e.DropParticipants(r, at(Primary, "a")) }, 0, "ALWAYS HALT b0+ c2+ 1"},
		{func(e Editor) (Records, error) { return e.DropParticipants(r, at(Primary, "a")) }, CodeNotParticipant, ""},
		{func(e Editor) (Records, error) { return e.DropParticipants(r, at(Primary, "b")) }, CodeNeedParticipants, ""},
		// An offset goes back only to the site that had it.
		{func(e Editor) (Records, error) {
			return e.AddParticipants(r, append([]ParticipantSpec{{Mode: Primary, Database: "new", Server: "b"}}, at(Primary, "a")...))
		}, 0, "TIMESTAMP SPOOL b0+ c2+ b3- a1- 1"},
	} {
		_, err := s.do(step.edit)
		if err != nil || step.code != 0 {
			if CodeOf(err) != step.code {
				t.Errorf("step %d: got %v, want code %d", i, err, step.code)
			}
			continue
		}
		now, _ := s.FindReplicate("r")
		got := fmt.Sprint(now.Rule(), " ", now.OnError())
		for _, m := range now.Members {
			got += fmt.Sprintf(" %s%d%s", s.Server(m.Site.Server).Name, m.Offset, map[bool]string{true: "+", false: "-"}[m.Run.Active])
		}
		if got = fmt.Sprint(got, " ", len(now.Flows())); got != step.want {
			t.Errorf("step %d: got %q, want %q", i, got, step.want)
		}
	}
}
