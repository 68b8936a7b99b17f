package translate

import (
	"context"
	"errors"
	"slices"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/replicator/change"
	"cdr.example/cdr/replicator/conflict"
	"cdr.example/cdr/replicator/engine"
	"cdr.example/cdr/replicator/entry"
	"cdr.example/cdr/replicator/version"
)

// Incoming translates what one database transaction applies from one source.
type Incoming struct {
	t      *Translator
	source catalog.Site
	// assumed holds the binding of each local id that was used since the last Confirm, and births the Translator's at the first.
	assumed map[localID]binding
	births  int64
	// highs holds the highest id that was given to a row of each replicate since the last call of Highs.
	highs map[catalog.ID]engine.Highs
}

type localID struct {
	root catalog.ID
	id   int64
}

// Incoming begins to translate a source's transactions.
func (t *Translator) Incoming(source catalog.Site) *Incoming {
	return &Incoming{t: t, source: source, assumed: map[localID]binding{}, highs: map[catalog.ID]engine.Highs{}}
}

// errAbsent says that a row has no local id, and is not to get one.
var errAbsent = errors.New("no such row")

// Edit returns the change.Edit that puts a frame's transactions in the database's own terms.
func (in *Incoming) Edit(ctx context.Context) change.Edit {
	return func(frame *change.Frame, txn change.Txn, yield func(change.Table, change.Change)) error {
		plans, err := in.plans(ctx, frame)
		if err != nil {
			return err
		}
		return in.t.withLedger(ctx, func(l *ledger) error {
			for index, c := range txn.Changes.All() {
				table := frame.Tables[index]
				if p := plans[index]; p != nil {
					if frame.Copy == nil && in.loses(l, p, table, txn, c) {
						continue
					}
					if c, err = in.change(l, p, frame, c); errors.Is(err, errAbsent) {
						continue
					} else if err != nil {
						return err
					}
					if p.refers(c) {
						l.referrer(table.Replicate, p.to, c.Row()).note(p, p.to, c, func(r rule, local int64) binding { return l.binding(r.root, local) })
					}
					table.Shape = p.to
				}
				yield(table, c)
			}
			return nil
		})
	}
}

func (in *Incoming) plans(ctx context.Context, frame *change.Frame) ([]*plan, error) {
	plans, err := in.t.plansFor(ctx, frame, inward)
	if err != nil || !slices.ContainsFunc(plans, (*plan).hasIDs) {
		return plans, err
	}
	in.t.freshen(ctx, in.source)
	return plans, in.t.learn(ctx, in.source, frame.Number)
}

// loses reports whether a change is going to lose at the hub to a delete whose id another row has taken since.
func (in *Incoming) loses(l *ledger, p *plan, table change.Table, txn change.Txn, c change.Change) bool {
	root, real, numbered := p.key(c)
	if !numbered {
		return false
	}
	at, _ := load[place](l, l.key(realKind, root, real))
	authored := conflict.ParseTag(c.Tag).Version
	if authored.Time == 0 {
		authored.Time, authored.Origin = txn.Commit.Stamp, in.source.ID()
	}
	return table.Seen.Of(in.t.Site.ID()) < at.Buried.Time && authored.Compare(at.Buried) < 0
}

func (in *Incoming) change(l *ledger, p *plan, frame *change.Frame, c change.Change) (change.Change, error) {
	if len(in.assumed) == 0 {
		in.births = l.births
	}
	return entry.MapChange(c, p.edit(func(r rule, real int64, spell func(int64) ([]byte, error)) ([]byte, error) {
		local, found := l.standsFor(r.root, real)
		if !found || frame.Round() == nil {
			// A row that was never here needs no id to be deleted under, unless a round must answer for it.
			if _, found = l.find(r.root, real); !found && r.numbered && c.Op == change.Delete && frame.Copy == nil {
				return nil, errAbsent
			}
			local = l.admit(r.root, real)
		}
		in.assumed[localID{r.root, local}] = l.binding(r.root, local)
		if r.numbered && c.Op != change.Delete && local > in.highs[r.root][r.name] {
			in.highs[r.root] = engine.Highs{r.name: local}
		}
		return spell(local)
	}, nil))
}

// Highs returns the ids that the database's sequences must have passed, so that they give none that a row has.
func (in *Incoming) Highs() map[catalog.ID]engine.Highs {
	highs := in.highs
	in.highs = map[catalog.ID]engine.Highs{}
	return highs
}

// Assumes reports whether Confirm has anything to confirm.
func (in *Incoming) Assumes() bool { return len(in.assumed) > 0 }

// Confirm follows a barrier. It returns version.ErrDisturbed if the application has given one of the ids to a new row.
func (in *Incoming) Confirm(ctx context.Context) error {
	if !in.Assumes() {
		return nil
	}
	return in.t.withLedger(ctx, func(l *ledger) error {
		for local, assumed := range in.assumed {
			if l.births == in.births {
				break
			}
			if b := l.binding(local.root, local.id); b.Serial != assumed.Serial || b.Real != assumed.Real {
				return version.ErrDisturbed
			}
		}
		clear(in.assumed)
		return nil
	})
}
