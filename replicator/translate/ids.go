package translate

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/queue"
	"cdr.example/cdr/replicator/conflict"
	"cdr.example/cdr/replicator/engine"
	"cdr.example/cdr/replicator/store"
)

// binding says which row has a local id. An id with none stored is that of the row whose real id is the same.
type binding struct {
	// Serial is that of the row's name while Real is not known. Then it moves to Former.
	Real   int64 `json:",omitempty"`
	Serial int64 `json:",omitempty"`
	Former int64 `json:",omitempty"`
	// Deleted is the version of the application's last delete of the row.
	Deleted conflict.Version `json:",omitzero"`
	// Referred is set once a foreign key has held the id, and Displaces if one may still mean the row before.
	Referred  bool `json:",omitempty"`
	Displaces bool `json:",omitempty"`
}

// place says where the row with a real id, or with a name, is.
type place struct {
	Local int64
	// Gone is set if it has no local id, because another row has taken that. Buried is then its binding's Deleted, as the id's versions are the other's now.
	Gone   bool             `json:",omitempty"`
	Buried conflict.Version `json:",omitzero"`
}

// The kinds of key: that of a binding, those of a place by real id and by serial, and that of a reference.
const (
	localKind     = "l"
	realKind      = "r"
	serialKind    = "n"
	referenceKind = "f"
)

// ledger reads and changes the stored ids, while it has the Translator's turn. After an error it reads nothing more.
type ledger struct {
	*Translator
	// changed holds what is to be stored. A nil value deletes.
	changed map[string][]byte
	// urgent is set if that must be durable at once, and open while it is for a transaction whose end is to come.
	urgent, open bool
	err          error
}

func (t *Translator) openLedger(ctx context.Context) (*ledger, error) {
	select {
	case t.turn <- struct{}{}:
		return &ledger{Translator: t, changed: map[string][]byte{}}, nil
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	}
}

func (l *ledger) close() { <-l.turn }

// withLedger calls work, and stores what it has changed.
func (t *Translator) withLedger(ctx context.Context, work func(*ledger) error) error {
	l, err := t.openLedger(ctx)
	if err != nil {
		return err
	}
	defer l.close()
	if err := work(l); l.err != nil || err != nil || len(l.changed) == 0 {
		return cmp.Or(l.err, err)
	}
	if l.urgent {
		return t.Store.Write(l.puts()...)
	}
	return t.Store.Stage(l.puts()...)
}

func (l *ledger) puts() (puts []queue.Put) {
	for key, value := range l.changed {
		puts = append(puts, queue.Put{Key: key, Value: value})
	}
	return puts
}

// idsKey goes by the table, which keeps its rows and their ids when it leaves a replicate.
func (t *Translator) idsKey(kind string, replicate catalog.ID) string {
	r, _ := t.Store.Catalog().Replicate(replicate)
	own, _ := r.At(t.Site)
	return "ids/" + store.SiteKey(t.Site) + "/" + strconv.Quote(own.Table.Name) + strconv.Quote(own.Table.Schema) + kind
}

func (l *ledger) key(kind string, root catalog.ID, n int64) string {
	return l.idsKey(kind, root) + strconv.FormatInt(n, 10)
}

func (l *ledger) get(key string) []byte {
	data, changed := l.changed[key]
	if !changed && l.err == nil {
		data, l.err = l.Store.Get(key)
	}
	return data
}

func load[T binding | place | reference](l *ledger, key string) (value T, found bool) {
	data := l.get(key)
	if data != nil && l.err == nil {
		l.err = json.Unmarshal(data, &value)
	}
	return value, data != nil
}

func (l *ledger) binding(root catalog.ID, local int64) binding {
	if b, found := load[binding](l, l.key(localKind, root, local)); found {
		return b
	}
	return binding{Real: local}
}

func (l *ledger) setBinding(root catalog.ID, local int64, b binding) {
	l.set(l.key(localKind, root, local), store.JSON(b))
}

// setPlace says where the row of a binding is.
func (l *ledger) setPlace(root catalog.ID, of binding, p place) {
	if of.Serial != 0 {
		l.set(l.key(serialKind, root, of.Serial), store.JSON(p))
	} else {
		l.set(l.key(realKind, root, of.Real), store.JSON(p))
	}
}

// deleted notes that the application has deleted a row.
func (l *ledger) deleted(root catalog.ID, local int64, version conflict.Version) {
	b := l.binding(root, local)
	b.Deleted = version
	l.setBinding(root, local, b)
}

// inserted names a row that the application has inserted.
func (l *ledger) inserted(root catalog.ID, local int64) {
	old, stored := load[binding](l, l.key(localKind, root, local))
	if stored {
		l.setPlace(root, old, place{Gone: true, Buried: old.Deleted})
	}
	born := binding{Serial: max(1, int64(store.NewID()>>1)), Displaces: old.Referred && old.Deleted.Time == 0}
	l.setBinding(root, local, born)
	l.setPlace(root, born, place{Local: local})
	l.births++
}

// find returns the local id of the row with a real one, if it has any.
func (l *ledger) find(root catalog.ID, real int64) (local int64, found bool) {
	if p, stored := load[place](l, l.key(realKind, root, real)); stored {
		return p.Local, !p.Gone
	}
	b := l.binding(root, real)
	return real, b.Serial == 0 && b.Real == real
}

// admit is find, but gives the row a local id if it has none.
func (l *ledger) admit(root catalog.ID, real int64) (local int64) {
	local, found := l.find(root, real)
	taken := func(id int64) bool { _, stored := load[binding](l, l.key(localKind, root, id)); return stored }
	switch {
	case !found:
		for local = min(real, -real, -1); taken(local); local-- {
		}
	case local > 0 || taken(local):
		return local
	}
	l.urgent = true
	old, _ := load[place](l, l.key(realKind, root, real))
	l.setBinding(root, local, binding{Real: real})
	l.setPlace(root, binding{Real: real}, place{Local: local, Buried: old.Buried})
	return local
}

// settle notes the real id of a name.
func (l *ledger) settle(root catalog.ID, serial, real int64) {
	p, waiting := load[place](l, l.key(serialKind, root, serial))
	if !waiting {
		return
	}
	l.set(l.key(serialKind, root, serial), nil)
	if l.setPlace(root, binding{Real: real}, p); !p.Gone {
		b := l.binding(root, p.Local)
		b.Real, b.Serial, b.Former = real, 0, serial
		l.setBinding(root, p.Local, b)
	}
}

// learn asks a hub for the real ids of the rows that have none here. Once is enough for all the frames that had arrived by then.
func (t *Translator) learn(ctx context.Context, hub catalog.Site, frame uint64) error {
	stream, err := t.Store.Stream(hub)
	if err != nil {
		return err
	}
	t.mu.Lock()
	asked := t.asked[hub]
	if t.mu.Unlock(); frame != anew && frame <= asked {
		return nil
	}
	arrived := stream.Last()
	roots, err := t.unsettled(hub)
	if err == nil && len(roots) > 0 {
		err = t.ask(ctx, hub, roots)
	}
	if err == nil {
		t.mu.Lock()
		defer t.mu.Unlock()
		t.asked[hub] = max(t.asked[hub], arrived)
	}
	return err
}

// anew stands for a frame that has yet to arrive.
const anew = 0

// unsettled gives the replicate of each serial that has no real id here.
func (t *Translator) unsettled(hub catalog.Site) (roots map[int64]catalog.ID, err error) {
	cat, roots := t.Store.Catalog(), map[int64]catalog.ID{}
	for _, r := range cat.Replicates() {
		if d, needed := t.dutyOf(cat, r.ID); needed && d.keys && d.peer == hub && err == nil {
			err = t.Store.ScanAfter(t.idsKey(serialKind, r.ID), "", func(rest string, _ []byte) error {
				serial, err := strconv.ParseInt(rest, 10, 64)
				roots[serial] = r.ID
				return err
			})
		}
	}
	return roots, err
}

// askedAtOnce is how many names one call asks for.
const askedAtOnce = 10000

func (t *Translator) ask(ctx context.Context, hub catalog.Site, roots map[int64]catalog.ID) error {
	for serials := range slices.Chunk(slices.Collect(maps.Keys(roots)), askedAtOnce) {
		reals, err := t.RealIDs(ctx, hub, serials)
		if err != nil {
			return &engine.Waiting{Reason: fmt.Sprintf("waiting to learn the real ids of new rows from %s: %v", t.Store.Catalog().SiteName(hub), err)}
		}
		err = t.withLedger(ctx, func(l *ledger) error {
			for serial, real := range reals {
				l.settle(roots[serial], serial, real)
			}
			return nil
		})
		if err != nil {
			return err
		}
	}
	return nil
}
