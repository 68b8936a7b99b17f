package translate

import (
	"strconv"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/replicator/change"
	"cdr.example/cdr/replicator/entry"
	"cdr.example/cdr/replicator/store"
)

// A foreign key may refer to a row that the device lacks, whose id the application can then give to a new one. So each foreign key
// is remembered with the row that it meant when it was set, and goes on meaning that while it keeps its value. The new row's
// name says that it has displaced another, and its hub then has the device's tables synced, which gives those keys a negative id.

// reference is what a foreign key was set to.
type reference struct {
	Local int64
	To    binding
}

// referrer is a row with foreign keys.
type referrer struct {
	*ledger
	// prefix begins the keys of its references.
	prefix string
}

// referrer takes a row in the database's own terms.
func (l *ledger) referrer(replicate catalog.ID, shape *change.Shape, row change.Row) referrer {
	prefix := l.idsKey(referenceKind, replicate)
	for i := 0; i < shape.KeyLen && len(row) > 0; i++ {
		text, _ := entry.Text(shape.Columns[i], shape.Format, row.Field(i).Value())
		prefix += strconv.Quote(text)
	}
	return referrer{l, prefix}
}

// meaning returns the row that a foreign key of an outgoing change refers to.
func (r referrer) meaning(op change.Op, column rule, local int64) binding {
	set, found := load[reference](r.ledger, r.prefix+column.name)
	now := r.binding(column.root, local)
	if !found || set.Local != local || op == change.Insert || set.To.Serial != 0 && set.To.Serial == now.Former {
		return now
	}
	return set.To
}

// note remembers the foreign keys of a change, which has a plan's columns in the database's own terms.
func (r referrer) note(p *plan, shape *change.Shape, c change.Change, meaning func(rule, int64) binding) {
	for i, column := range p.rules {
		if column.root == 0 || column.numbered {
			continue
		}
		var remembered []byte
		if c.Op != change.Delete {
			if local, ok := entry.ID(shape.Columns[i], shape.Format, c.New.Field(i).Value()); ok {
				remembered = store.JSON(reference{local, meaning(column, local)})
				r.referTo(column.root, local)
			}
		}
		r.set(r.prefix+column.name, remembered)
	}
}

func (l *ledger) referTo(root catalog.ID, local int64) {
	if b := l.binding(root, local); !b.Referred {
		b.Referred = true
		l.setBinding(root, local, b)
	}
}

// refers reports whether a change of a row has foreign keys to numbered ones.
func (p *plan) refers(c change.Change) bool {
	for _, r := range p.rules {
		if r.root != 0 && !r.numbered {
			return c.Op <= change.Delete
		}
	}
	return false
}
