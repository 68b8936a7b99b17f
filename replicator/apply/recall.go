package apply

import "context"

// Recall reads the lanes' stored progress, which Report then shows until Run is called. It applies nothing.
func (l *Lanes) Recall(ctx context.Context) error {
	lanes := []*Applier{l.newApplier(0)}
	for i := 0; i < len(lanes); i++ {
		s, err := lanes[i].stored(ctx)
		if err != nil {
			return err
		}
		lanes[i].show(s.progress, &s.state)
		for id, lastEvent := range s.state.Sides {
			if i == 0 && lastEvent != retiring {
				lanes = append(lanes, l.newApplier(id))
			}
		}
	}
	l.recalled.Store(&lanes)
	return nil
}

// reporting lists the lanes that Report describes, the main one first.
func (l *Lanes) reporting() []*Applier {
	if recalled := l.recalled.Load(); recalled != nil {
		return *recalled
	}
	return l.all()
}
