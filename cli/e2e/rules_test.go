package e2e

import (
	"fmt"
	"slices"
	"strings"
	"testing"
)

// operation is what one site does to a key. The first three are spelled as in syscdrris.
type operation string

const (
	inserts   operation = "I"
	updates   operation = "U"
	deletes   operation = "D"
	reinserts operation = "D+I"
)

// ending says which of two concurrent writes the other's site accepts.
type ending int

const (
	later   ending = iota // only the later write
	earlier               // only the earlier write
	eastern               // only east's
	both                  // so the sites swap rows
	neither               // so each keeps its own
)

// conflictRules are the columns of pairings. The function lets east win; after
// TIMESTAMP it must have no say, since no two times are equal.
var conflictRules = [...]string{"ALWAYS", "IGNORE", "TIMESTAMP", "DELETEWINS", "PROCEDURE 'decide'", "TIMESTAMP PROCEDURE 'decide'"}

var pairings = []struct {
	first, second operation
	endings       [len(conflictRules)]ending
}{
	{inserts, inserts, [...]ending{both, neither, later, later, eastern, later}},
	{updates, updates, [...]ending{both, both, later, later, eastern, later}},
	{updates, deletes, [...]ending{both, later, later, later, eastern, later}},
	{deletes, updates, [...]ending{both, earlier, later, earlier, eastern, later}},
	{deletes, deletes, [...]ending{both, both, both, both, both, both}},
	{reinserts, updates, [...]ending{both, both, later, earlier, eastern, later}},
	{updates, reinserts, [...]ending{both, both, later, later, eastern, later}},
	{reinserts, deletes, [...]ending{both, both, later, earlier, eastern, later}},
	{deletes, reinserts, [...]ending{both, both, later, later, eastern, later}},
}

const eastWins = "IF repl_server <> 'east' AND NOT (repl_op = 'D' AND local_row IS NULL) THEN action := 'O'; END IF"

// move is one site's side of a pairing: a transaction that writes the key, and
// inserts a witness, which nobody contests and which shows the scope.
type move struct {
	site
	op           operation
	key, witness int
	// accepted says whether the other site should take the write.
	accepted bool
}

func (m move) transaction() string {
	return add(m.witness, m.Name) + ";" + map[operation]string{
		inserts: add(m.key, m.Name), updates: rename(m.key, m.Name),
		deletes: remove(m.key), reinserts: remove(m.key) + ";" + add(m.key, m.Name),
	}[m.op]
}

// leaves is the name that the write leaves in its row, or "" for no row.
func (m move) leaves() string {
	if m.op == deletes {
		return ""
	}
	return m.Name
}

// duels gives each pairing two keys, so that each site is once the first to write.
func duels(m mesh, rule int) (all [][2]move) {
	for _, p := range pairings {
		for _, order := range [][2]site{{m.east, m.west}, {m.west, m.east}} {
			key, end := len(all)+1, p.endings[rule]
			accepted := func(s site, turn ending) bool {
				return end == both || end == turn || end == eastern && s.Name == "east"
			}
			all = append(all, [2]move{
				{order[0], p.first, key, 100 + key, accepted(order[0], earlier)},
				{order[1], p.second, key, 200 + key, accepted(order[1], later)},
			})
		}
	}
	return all
}

func TestEachRuleAndScopeForEachPairing(t *testing.T) {
	t.Parallel()
	for rule, name := range conflictRules {
		for _, scope := range []string{"ROW", "TRANSACTION"} {
			t.Run(name+" "+scope, func(t *testing.T) {
				t.Parallel()
				m := newMesh(t, 2, createItem, conflictFunction(eastWins))
				all := duels(m, rule)
				playDuels(m, all, "CONFLICT "+name+" SCOPE "+scope)
				for _, s := range m.sites {
					judgeDuels(s, all, scope == "TRANSACTION")
				}
				if scope == "ROW" && name != "ALWAYS" && name != "IGNORE" {
					m.wantEqual()
				} else {
					m.mend()
				}
			})
		}
	}
}

func playDuels(m mesh, all [][2]move, options string) {
	for _, duel := range all {
		if duel[0].op != inserts {
			m.east.db.exec(add(duel[0].key, "old"))
		}
	}
	m.share("item", options)
	m.apart(func() {
		for _, duel := range all {
			for _, side := range duel {
				side.db.exec(side.transaction())
			}
		}
	})
}

// judgeDuels checks a site's rows, conflict log and spool.
func judgeDuels(s site, all [][2]move, wholeTransactions bool) {
	log, spools := s.conflictsByKey(), 0
	for _, duel := range all {
		own, incoming := duel[0], duel[1]
		if own.Name != s.Name {
			own, incoming = incoming, own
		}
		label := fmt.Sprintf("at %s, key %d (%s at %s, then %s)", s.Name, own.key, duel[0].op, duel[0].Name, duel[1].op)
		row, witness, outcome := incoming.leaves(), incoming.Name, "APPLIED"
		if !incoming.accepted {
			row, outcome = own.leaves(), "DISCARDED"
		}
		if !incoming.accepted && wholeTransactions {
			witness, outcome = "", "SPOOLED"
			spools++
		}
		got := []string{s.db.nameOf(own.key), s.db.nameOf(incoming.witness), s.db.nameOf(own.witness)}
		if want := []string{row, witness, s.Name}; !slices.Equal(got, want) {
			s.t.Errorf("%s: the row, the other site's witness and our own are %q, want %q", label, got, want)
		}
		if entries := log[fmt.Sprint(own.key)]; !loggedRightly(entries, own, incoming, outcome) {
			s.t.Errorf("%s: the outcome is %s, but syscdrris holds %+v", label, outcome, entries)
		}
		delete(log, fmt.Sprint(own.key))
	}
	if len(log) > 0 {
		s.t.Errorf("%s logged rows that nobody contested: %+v", s.Name, log)
	}
	s.wantSpooled(spools)
}

func loggedRightly(entries []logEntry, own, incoming move, outcome string) bool {
	switch {
	case own.op == deletes && incoming.op == deletes:
		return len(entries) == 0
	case incoming.op == reinserts:
		// Its halves may be judged together or one by one. In the second case its
		// delete agrees with ours, and its insert may then meet nothing of ours.
		mayBeSilent := own.op == deletes && incoming.accepted
		wrong := func(e logEntry) bool { return e.outcome != outcome || !strings.Contains("DIU", e.op) }
		return (len(entries) > 0 || mayBeSilent) && len(entries) <= 2 && !slices.ContainsFunc(entries, wrong)
	case len(entries) != 1:
		return false
	}
	e := entries[0]
	return e.op == string(incoming.op) && e.outcome == outcome && shows(e.local, own) && (incoming.op == deletes || shows(e.incoming, incoming))
}

// shows reports whether an image is the row that a move left.
func shows(row image, m move) bool {
	return m.op == deletes && row == nil || row.get("name") == m.leaves()
}
