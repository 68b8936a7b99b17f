package capture

import (
	"slices"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/replicator/change"
	"cdr.example/cdr/replicator/conflict"
	"cdr.example/cdr/replicator/engine"
	"cdr.example/cdr/replicator/version"
)

// keyless gives the reasons why a table can no longer say how its logged keys compare.
var keyless = map[catalog.Code]string{catalog.CodeNoTable: engine.Dropped, catalog.CodeColumnUndefined: engine.KeyChanged, catalog.CodeNoKey: engine.KeyChanged}

// addVersioned adds a change of a versioned table, in whole rows, and records its versions.
func (s *sink) addVersioned(f *flow, shape *change.Shape, c change.Change, before change.Row) (err error) {
	switch {
	case c.Op == change.Recopy || c.Op == change.Truncate && f.Shared:
		// It cannot be ordered against other sites' writes, row by row.
		s.lose(f, "its table was truncated at a primary, or changed there in a way that its log does not tell")
		return nil
	case c.Op == change.Truncate:
		s.add(f, shape, c, nil)
		return nil
	case c.Op != change.Insert && before == nil:
		s.lose(f, noBefore)
		return nil
	case f.shape != shape:
		f.canonical, err = s.c.Database.Canonical(s.ctx, engine.Subject{Ref: f.Table.Ref}, shape)
		// The table may have changed since these rows were written.
		if reason := keyless[catalog.CodeOf(err)]; reason != "" {
			s.lose(f, reason)
			return nil
		} else if err != nil {
			return err
		}
		f.shape, f.delta = shape, shape.Indexes(f.Delta)
	}
	if f.Own != (catalog.View{}) {
		// A write that is not sent gets no version.
		var ok bool
		if c, ok = s.narrow(f, &f.own, shape, c, before); !ok || c.Op == 0 {
			return nil
		}
	}
	if f.seenAt != s.applied {
		_, f.seenAll = s.c.Versions.Seen(f.Replicate)
		f.seen, f.seenAt = f.outlets.ofCore(f.seenAll), s.applied
	}
	if s.txn.local.Stamp == 0 {
		s.txn.local = s.c.Versions.Begin(s.txn.committed)
	}
	s.txn.local.Advance(s.txn.written)
	s.builder.OpenStamp = s.txn.local.Stamp
	return f.split(c, before, func(c change.Change, tag conflict.Tag) error { return s.record(f, c, before, tag) })
}

// split yields the writes of one row each that a change consists of.
func (f *flow) split(c change.Change, before change.Row, yield func(change.Change, conflict.Tag) error) error {
	if len(c.Old) > 0 {
		if err := yield(change.Change{Op: change.Delete, Old: before}, conflict.Tag{Moved: c.Op == change.Update}); err != nil || c.Op == change.Delete {
			return err
		}
		c = change.Change{Op: change.Insert, New: c.New}
	}
	if c.Op == change.Insert || len(f.delta) == 0 {
		return yield(c, conflict.Tag{})
	}
	c.Old = before
	return yield(c, conflict.Tag{Reset: slices.ContainsFunc(f.delta, func(i int) bool { return before.Field(i).Null() != c.New.Field(i).Null() })})
}

func (s *sink) record(f *flow, c change.Change, before change.Row, tag conflict.Tag) (err error) {
	s.key = f.canonical(version.AppendTable(s.key[:0], f.Replicate), c.Row())
	var relayed conflict.Write
	relay := s.relay(f)
	if s.txn.written != 0 && relay != catalog.RelayDown {
		tag.Stamp = s.txn.local.Stamp
	}
	if relay == catalog.NoRelay {
		err = s.version(f, c.Op, &tag)
	} else {
		relayed, err = s.relayed(f, c, tag.Reset)
		tag.Version, tag.Numbered = relayed.Authored(), relayed.Numbered
		tag.Time = max(tag.Time, 1) // a write that is forgotten loses to any of a device's
	}
	if err != nil {
		return err
	}
	if s.txn.writes++; len(f.delta) > 0 && relay != catalog.RelayDown && s.c.Versions.Noting(f.Replicate) {
		d := version.NewDifference(s.c.Site.ID(), s.txn.local.Stamp, f.shape, f.delta, c, tag.Reset)
		// Only the second is sure to be the same if the transaction is read again.
		if err := s.c.Versions.Note(version.Key(s.key), uint64(s.txn.committed)/1e6, uint64(s.txn.id)<<32+s.txn.writes, d); err != nil {
			return err
		}
	}
	s.tag = tag.Append(s.tag[:0])
	c.Tag = s.tag
	if s.add(f, f.shape, c, before); relay == catalog.RelayAll && relayed.Echo {
		s.echo(f, c)
	}
	return nil
}

// version records a write of the application's. An update keeps the mark of a row whose key was generated.
func (s *sink) version(f *flow, op change.Op, tag *conflict.Tag) (err error) {
	key := version.Key(s.key)
	if tag.Numbered = s.txn.numbered; s.txn.written != 0 && op == change.Update {
		known, _, err := s.c.Versions.Known(key)
		if tag.Numbered = known.Numbered; err != nil {
			return err
		}
	}
	tag.Generation, err = s.txn.local.Write(key, conflict.Write{Op: op, Seen: f.seen, Reset: tag.Reset, Numbered: tag.Numbered}, f.Generations)
	return err
}

// endLocal lets appliers go on, if the transaction being read has held them up.
func (s *sink) endLocal() {
	if s.txn.local.Stamp != 0 {
		s.txn.local.End()
		s.txn.local, s.builder.OpenStamp = version.Local{}, 0
	}
}
