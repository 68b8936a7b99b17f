package mysql

import (
	"errors"
	"slices"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/replicator/change"
	"cdr.example/cdr/replicator/engine"
	"cdr.example/cdr/replicator/engine/mysql/binlog"
	"cdr.example/cdr/replicator/engine/mysql/cascade"
	"cdr.example/cdr/replicator/engine/mysql/sqltext"
)

const (
	asStatement = "a session has logged a statement in place of the rows that it wrote: keep binlog_format ROW in every session"
	remade      = "its table was dropped, renamed or replaced at the primary"
)

// statement follows DDL, TRUNCATE, and the writes that should have been logged as rows.
func (d *decoder) statement(e binlog.Entry) error {
	text, collationID, database := e.Statement()
	tokens := sqltext.ScanIn(d.inUTF8(text, collationID), e.Flags&binlog.Verbatim != 0)
	// Outside strict mode, a new primary key turns the NULLs in its columns into zeros.
	zeroing := e.Flags&binlog.Lax != 0 && tokens.Has("ALTER") && tokens.Has("PRIMARY KEY")
	// A rename may free a name and give it to another table, so the last effect on each counts.
	var effects []sqltext.Effect
	for _, effect := range sqltext.Effects(tokens, e.Flags&binlog.AmongRows != 0) {
		if effect.Database == "" {
			effect.Database = database
		}
		if d.is(effect.Database, d.schema) || effect.Outcome == sqltext.Written && tokens.Mentions(d.schema) {
			effect.Name = d.folded(effect.Name)
			effects = append(slices.DeleteFunc(effects, func(earlier sqltext.Effect) bool { return earlier.Name == effect.Name }), effect)
		}
	}
	if len(effects) == 0 {
		return nil
	}
	d.forgetDefinitions()
	for _, effect := range effects {
		if tokens.Has("FOREIGN KEY", "CONSTRAINT") {
			d.spoil(effect.Name) // it may be as before by now, and have been otherwise in between
		}
		if zeroing {
			effect.Outcome = max(effect.Outcome, sqltext.Rewritten)
		}
		if err := d.effect(effect); err != nil {
			return err
		}
	}
	return nil
}

// inUTF8 leaves text as it is if its character set cannot be had.
func (d *decoder) inUTF8(text []byte, id uint16) string {
	if !slices.ContainsFunc(text, func(b byte) bool { return b >= 0x80 }) {
		return string(text)
	}
	if collated, err := d.collationOf(d.ctx, id); err == nil && id != binaryCollation {
		if set, err := d.charset(d.ctx, collated.charset); err == nil && set.decode != nil {
			return string(set.decode(nil, text))
		}
	}
	return string(text)
}

func (d *decoder) forgetDefinitions() {
	d.listed = nil
	clear(d.tables)
	clear(d.derived)
	clear(d.cascades.defined)
	d.sound.Clear()
	d.cascades.due.Store(true)
}

func (d *decoder) effect(e sqltext.Effect) error {
	if e.Name == "" {
		return d.loseAll(e.Outcome)
	}
	if e.Outcome == sqltext.Truncated {
		if err := d.cascades.Truncate(e.Name, d.at); err != nil {
			return err
		}
		return d.whole(e.Name, change.Truncate)
	}
	d.cascades.Redefine(e.Name, d.at)
	switch fleeting, err := d.fleetingKey(e); {
	case err != nil:
		return err
	case e.Outcome == sqltext.Removed:
		d.spoil(e.Name)
		if d.lose(d.refOf(e.Name), remade); e.Renamed {
			return d.doubtIfBack(e.Name)
		}
	case fleeting:
		d.spoil(e.Name)
		return errors.Join(d.Doubt(e.Name), d.cascades.Doubt(e.Name, d.at, d))
	case e.Outcome == sqltext.Rewritten:
		d.spoil(e.Name)
		return d.whole(e.Name, change.Recopy)
	}
	return nil
}

// doubtIfBack is for a parent that is renamed. If its children refer to the old name again by now, they will not tell of the other.
func (d *decoder) doubtIfBack(parent string) error {
	refers := func(l cascade.Link) bool { return l.Parent == parent }
	for name, child := range d.cascades.Copies() {
		if !slices.ContainsFunc(child.Links, refers) {
			continue
		}
		if now, err := d.cascades.define(d.ctx, name); err != nil {
			return err
		} else if slices.ContainsFunc(now.Links, refers) {
			return d.cascades.Doubt(parent, d.at, d)
		}
	}
	return nil
}

// fleetingKey reports whether a table gains a foreign key that changes rows, and that it no longer has.
func (d *decoder) fleetingKey(e sqltext.Effect) (bool, error) {
	if !slices.ContainsFunc(e.Keys, sqltext.ForeignKey.Acts) {
		return false, nil
	}
	if logged, err := d.logsCascades(d.ctx); logged || err != nil {
		return false, err
	}
	now, err := d.cascades.define(d.ctx, e.Name)
	return slices.ContainsFunc(e.Keys, func(key sqltext.ForeignKey) bool {
		return key.Acts() && !slices.ContainsFunc(now.Links, func(l cascade.Link) bool {
			return d.is(l.Parent, key.Parent.Name) && l.OnDelete == key.OnDelete && l.OnUpdate == key.OnUpdate
		})
	}), err
}

// loseAll is right even for a statement that names one table, since triggers, views and functions can lead to any.
func (d *decoder) loseAll(outcome sqltext.Outcome) error {
	for name := range d.cascades.Copies() {
		d.spoil(name)
	}
	reason := remade
	if outcome == sqltext.Written {
		reason = asStatement
	}
	names, err := d.publishedNames()
	for _, name := range names {
		d.lose(d.refOf(name), reason)
	}
	return err
}

// whole passes on a change of all the rows of a table.
func (d *decoder) whole(name string, op change.Op) error {
	published := d.published(d.refOf(name))
	if published == nil {
		return nil
	}
	switch t, err := d.table(d.ctx, name); {
	case absent(err):
		d.lose(published.Ref, engine.Dropped)
	case catalog.CodeOf(err) == catalog.CodeUnsupported:
		d.lose(published.Ref, err.Error())
	case err != nil:
		return err
	case t.Shape(published.Key).KeyLen != len(published.Key):
		d.lose(published.Ref, engine.KeyChanged)
	default:
		return d.told(d.sink.Change(published.Ref, t.Shape(published.Key), change.Change{Op: op}, nil))
	}
	return nil
}
