package translate

import (
	"cdr.example/cdr/replicator/change"
	"cdr.example/cdr/replicator/conflict"
	"cdr.example/cdr/replicator/entry"
)

// lives follows the rows that one of the application's transactions inserts and deletes.
type lives struct {
	*ledger
	stamp int64
	// coming lists the inserts and deletes of each id that are still to come, and early holds the ids whose next row is named already.
	coming map[localID][]change.Op
	early  map[localID]bool
}

func (l *ledger) foresee(plans []*plan, txn change.Txn) *lives {
	v := &lives{l, txn.Commit.Stamp, map[localID][]change.Op{}, map[localID]bool{}}
	for index, c := range txn.Changes.All() {
		if p := plans[index]; p != nil && c.Op != change.Update {
			if root, local, ok := p.key(c); ok {
				v.coming[localID{root, local}] = append(v.coming[localID{root, local}], c.Op)
			}
		}
	}
	return v
}

// note comes before a change is rewritten. A new row may refer to one that the transaction inserts later.
func (v *lives) note(p *plan, c change.Change) {
	for i := 0; i < len(p.rules) && c.Op == change.Insert; i++ {
		if r := p.rules[i]; r.root != 0 {
			local, ok := entry.ID(p.from.Columns[i], p.from.Format, c.New.Field(i).Value())
			if id := (localID{r.root, local}); ok && !v.early[id] && len(v.coming[id]) > 0 && v.coming[id][0] == change.Insert {
				v.inserted(id.root, id.id)
				v.early[id] = true
			}
		}
	}
	root, local, ok := p.key(c)
	if !ok || c.Op == change.Update {
		return
	}
	id := localID{root, local}
	if v.coming[id], v.early[id] = v.coming[id][1:], false; c.Op == change.Delete {
		v.deleted(root, local, conflict.Version{Generation: conflict.ParseTag(c.Tag).Generation, Time: v.stamp, Origin: v.Site.ID()})
	}
}
