package catalog

import "slices"

// Start begins a new run of an object's participants: those on the named
// servers, or all. From names the primary's server that SyncReplace copies.
func (e Editor) Start(object Object, on []string, sync SyncMode, from string) (Records, error) {
	return e.setRuns(object, on, func(r Replicate, m Member) (Run, bool, error) {
		run := Run{Active: true, Sync: sync}
		if m.Stale && sync != SyncReplace {
			return Run{Active: true, Sync: SyncReplace, From: m.Hub}, true, nil
		} else if sync != SyncReplace {
			return run, !m.Run.Active, e.checkDeletesKnown(object, r, m, sync)
		}
		// A start with sync is how a running participant is mended, so it is always legal.
		source, err := e.syncSource(object, r, from)
		if err == nil && !source.Run.Active && len(on) > 0 && !slices.ContainsFunc(on, func(name string) bool { return Fold(name) == Fold(from) }) {
			err = Errorf(object.StateCode(), "%s is not active on %s, so it cannot be copied from there: name that server after ON too", object, from)
		}
		run.From = source.Site
		return run, true, err
	}, "%s is already active: to make its copies equal, run SYNC %[1]s FROM a primary's server")
}

// checkDeletesKnown refuses to start, with no copy, a DELETEWINS primary that others
// have run without. It would not know its rows' generations, and its writes would lose.
func (e Editor) checkDeletesKnown(object Object, r Replicate, m Member, sync SyncMode) error {
	// Whether a new one is empty, and so is copied, is known only in its database.
	if r.Rule() != RuleDeleteWins || m.Mode != Primary || m.Run.Active || m.Run.Generation == 0 && sync == SyncFill {
		return nil
	}
	for _, other := range r.CorePrimaries() {
		if other.Run.Active || other.Run.Generation > m.Run.Generation {
			return Errorf(object.StateCode(), "%s has run without %s, and under DELETEWINS only a copy tells it what was deleted: add WITH SYNC FROM %s",
				object, e.servers[m.Site.Server].Name, e.servers[other.Site.Server].Name)
		}
	}
	return nil
}

func (e Editor) syncSource(object Object, r Replicate, from string) (Member, error) {
	s, err := e.FindServer(from)
	if err != nil {
		return Member{}, err
	}
	for _, m := range r.CorePrimaries() {
		if m.Site.Server == s.ID {
			return m, nil
		}
	}
	if slices.ContainsFunc(r.Members, func(m Member) bool { return m.Site.Server == s.ID && m.Device() }) {
		return Member{}, Errorf(CodeNotParticipant, "server %s is a device of %s, which the others are not made equal to: write FROM %s, with EXTRA MERGE to keep the rows that only the device has",
			s.Name, object, e.servers[r.Model().Site.Server].Name)
	}
	return Member{}, Errorf(CodeNotParticipant, "server %s is not a primary of %s: write FROM %s", s.Name, object, e.servers[r.Model().Site.Server].Name)
}

// Stop ends the run of an object's participants: those on the named servers, or all.
func (e Editor) Stop(object Object, on []string) (Records, error) {
	return e.setRuns(object, on, func(_ Replicate, m Member) (Run, bool, error) { return Run{}, m.Run.Active, nil }, "%s is not active: START %[1]s starts it")
}

// setRuns gives new runs to the chosen members for which next says so, and refuses if there is none.
func (e Editor) setRuns(object Object, on []string, next func(Replicate, Member) (Run, bool, error), refusal string) (Records, error) {
	replicates, err := e.populated(object)
	if err != nil {
		return Records{}, err
	}
	servers, err := e.chosenServers(object, replicates, on)
	if err != nil {
		return Records{}, err
	}
	var records Records
	for _, before := range replicates {
		r, changed := e.withMembers(before, func(m *Member) {
			if err != nil || len(on) > 0 && !servers[m.Site.Server] {
				return
			}
			var run Run
			var due bool
			if run, due, err = next(before, *m); due {
				m.Run, m.Run.Generation, m.Stale = run, e.generation(), m.Stale && !run.Active
			}
		})
		if err != nil {
			return Records{}, err
		}
		// What it had captured is delivered, as with any stop.
		if r.Suspended && !r.Active() {
			r = e.with(r, Replicate{}, setSuspended)
		}
		if changed {
			records.Replicates = append(records.Replicates, r)
		}
	}
	if records.Empty() {
		return records, Errorf(object.StateCode(), refusal, object)
	}
	return records, nil
}

// Suspend has an object's changes kept at their sources, or with suspend false sent again.
func (e Editor) Suspend(object Object, suspend bool) (Records, error) {
	replicates, err := e.controlled(object)
	var records Records
	for _, r := range replicates {
		if r.Suspended != suspend && (r.Active() || !suspend) {
			records.Replicates = append(records.Replicates, e.with(r, Replicate{Suspended: suspend}, setSuspended))
		}
	}
	switch {
	case err != nil || !records.Empty():
		return records, err
	case !suspend:
		return records, Errorf(object.StateCode(), "%s is not suspended, so there is nothing to resume: see SHOW REPLICATES", object)
	case slices.ContainsFunc(replicates, Replicate.Active):
		return records, Errorf(object.StateCode(), "%s is already suspended: RESUME %[1]s resumes it", object)
	}
	return records, Errorf(object.StateCode(), "%s is not active, so it cannot be suspended: START %[1]s starts it", object)
}

// controlled lists an object's replicates, unless it is one of a group's.
func (e Editor) controlled(object Object) ([]Replicate, error) {
	replicates, err := e.Find(object)
	if err == nil && len(replicates) > 0 {
		err = e.checkUngrouped(object, replicates[0])
	}
	return replicates, err
}

// populated is controlled, for what makes no sense in an empty group.
func (e Editor) populated(object Object) ([]Replicate, error) {
	replicates, err := e.controlled(object)
	if err == nil && len(replicates) == 0 {
		err = Errorf(CodeGroupState, "%s has no replicates: add some with ALTER %[1]s ADD", object)
	}
	return replicates, err
}

func (e Editor) chosenServers(object Object, replicates []Replicate, names []string) (map[ID]bool, error) {
	servers := map[ID]bool{}
	for _, name := range names {
		s, err := e.FindServer(name)
		if err != nil {
			return nil, err
		}
		if servers[s.ID] = true; !e.TakesPart(s.ID, replicates[0].ID) {
			return nil, Errorf(CodeNotParticipant, "server %s takes no part in %s: see sysmaster.syscdrpart", s.Name, object)
		}
	}
	return servers, nil
}
