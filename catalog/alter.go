package catalog

import "slices"

// AddParticipants adds inactive members to an object's replicates.
func (e Editor) AddParticipants(object Object, specs []ParticipantSpec) (Records, error) {
	replicates, err := e.controlled(object)
	if err != nil || len(replicates) == 0 {
		return Records{}, err
	}
	added, err := e.Resolve(replicates[0].Members, specs)
	if err != nil {
		return Records{}, err
	}
	var records Records
	for _, r := range replicates {
		members := added
		if r = e.revised(r); object.Kind == KindGroup {
			members = withTable(added, r.Model().Table)
		}
		r.Members = append(r.Members, members...)
		records.Replicates = append(records.Replicates, r)
	}
	return e.checked(e.withGroup(records, func(members []GroupMember) []GroupMember { return append(members, groupMembers(added)...) }))
}

// withGroup adds to the records of a group's replicates that of the group, with other members.
func (e Editor) withGroup(records Records, edit func([]GroupMember) []GroupMember) Records {
	if id := records.Replicates[0].Group; id != 0 {
		g := e.groups[id]
		g.Members, g.Version = edit(slices.Clone(g.Members)), e.version()
		records.Groups = []Group{g}
	}
	return records
}

// StopParticipants is the first step of dropping members: what they have sent
// must reach every other member, or those would stay different for ever.
func (e Editor) StopParticipants(object Object, specs []ParticipantSpec) (Records, error) {
	leaving, _, err := e.leaving(object, specs)
	if err != nil {
		return Records{}, err
	}
	records, _ := e.setRuns(object, nil, func(_ Replicate, m Member) (Run, bool, error) { return Run{}, leaving(m) && m.Run.Active, nil }, "%s")
	return records, nil // it fails only if none is active
}

// DropParticipants removes members from an object's replicates.
func (e Editor) DropParticipants(object Object, specs []ParticipantSpec) (Records, error) {
	leaving, replicates, err := e.leaving(object, specs)
	if err != nil || len(replicates) == 0 {
		return Records{}, err
	}
	var records Records
	for _, r := range replicates {
		records.Replicates = append(records.Replicates, e.revised(r).without(leaving))
	}
	return e.withGroup(records, func(members []GroupMember) []GroupMember {
		return slices.DeleteFunc(members, func(m GroupMember) bool { return leaving(Member{Participant: Participant{Site: m.Site}}) })
	}), nil
}

// leaving finds the members that specs name, and refuses if too few would be left.
func (e Editor) leaving(object Object, specs []ParticipantSpec) (func(Member) bool, []Replicate, error) {
	replicates, err := e.controlled(object)
	sites := map[Site]bool{}
	leaving := func(m Member) bool { return sites[m.Site] }
	if err != nil || len(replicates) == 0 {
		return leaving, nil, err
	}
	for _, spec := range specs {
		s, err := e.FindServer(spec.Server)
		if err != nil {
			return nil, nil, err
		}
		site := Site{s.ID, spec.Database}
		if m, ok := replicates[0].At(site); !ok || object.Kind == KindReplicate && m.Table != spec.Table {
			return nil, nil, Errorf(CodeNotParticipant, "%s has no such participant in %s: see SHOW CREATE %[1]s", object, e.SiteName(site))
		}
		sites[site] = true
	}
	switch left := replicates[0].without(leaving); {
	case len(left.Members) < 2:
		return nil, nil, Errorf(CodeNeedParticipants, "%s would have too few participants left: use DROP %[1]s", object)
	case len(left.Primaries()) == 0:
		return nil, nil, Errorf(CodeParticipantMode, "%s would have no primary left: add one first, or use DROP %[1]s", object)
	}
	return leaving, replicates, nil
}
