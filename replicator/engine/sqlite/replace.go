package sqlite

import (
	"bytes"
	"context"
	"slices"
	"strings"

	lib "modernc.org/sqlite/lib"

	"cdr.example/cdr/replicator/change"
	"cdr.example/cdr/replicator/engine/sqldb"
)

// maxObstacles bounds those of the writes that never happened. Between an obstacle and
// its own write come only the others of that write, and what triggers do meanwhile.
const maxObstacles = 256

// obstacle is a row that was in the way of a write. That write may have been ignored, or have become an update. But if a
// row takes the claimed values while the obstacle still has its own, the index cannot hold both: the obstacle was replaced.
type obstacle struct {
	claim           []int
	image, proposed change.Row
	// doubted is set once another row of a tangled table has been deleted: if that was the one being written, its write was never logged.
	doubted bool
}

type obstacles []obstacle

func (d *decoder) obstacle(t *logged, values []any) obstacle {
	number, _ := values[0].(int64)
	o := obstacle{claim: t.Claims[number].Columns, image: d.appendRow(nil, t.Image, values[1:])}
	for i, at := range o.claim {
		o.proposed = d.appendRow(o.proposed, t.Image[at:at+1], values[1+len(t.Image)+i:])
	}
	return o
}

func (all *obstacles) add(o obstacle) {
	if len(*all) >= 2*maxObstacles {
		*all = slices.Delete(*all, 0, maxObstacles)
	}
	*all = append(*all, o)
}

// claimed returns an image's values in the columns of the obstacle's claim.
func (o obstacle) claimed(image change.Row) (values change.Row) {
	for _, at := range o.claim {
		values = append(values, image.Field(at)...)
	}
	return values
}

// settle takes note of a write, and returns the images of the rows that it replaced.
func (all *obstacles) settle(l *layout, old, image change.Row) (replaced []change.Row) {
	kept := (*all)[:0]
	for _, o := range *all {
		switch {
		case len(old) > 0 && l.sameRow(o.image, old):
			if len(image) == 0 || !bytes.Equal(o.claimed(o.image), o.claimed(image)) {
				continue // it is out of the way
			}
			o.image = slices.Clone(image)
		case len(image) == 0:
			o.doubted = l.Tangled
		case bytes.Equal(o.proposed, o.claimed(image)) && !l.among(replaced, o.image):
			replaced = append(replaced, o.image)
		}
		kept = append(kept, o)
	}
	*all = slices.DeleteFunc(kept, func(o obstacle) bool { return l.among(replaced, o.image) })
	return replaced
}

// endStatement forgets a table's obstacles. Those in doubt were replaced if the snapshot lacks them. If it has their keys again, a later entry overwrites them.
func (d *decoder) endStatement(t *logged) error {
	obstacles := t.obstacles
	t.numbering, t.obstacles = false, t.obstacles[:0]
	for _, o := range obstacles {
		if !o.doubted {
			continue
		}
		query := "SELECT 1" + t.from(strings.Join(each(t.key(), func(name string) string { return quote(name) + " = ?" }), " AND "))
		// A query that no longer fits the table is followed by its Recopy.
		found, err := sqldb.List[int](context.Background(), d.conn, query, t.storedKey(o.image)...)
		if len(found) == 0 && err == nil {
			err = d.change(t, o.image, nil)
		}
		if err != nil && resultCode(err) != lib.SQLITE_ERROR {
			return err
		}
	}
	return nil
}

// storedKey returns the values of an image's key.
func (l *layout) storedKey(image change.Row) []any {
	key := make([]any, l.KeyLen)
	for i := range key {
		key[i], _ = l.Image[i].stored(image.Field(i).Value()) // it was read from the column
	}
	return key
}

// sameRow compares keys, or with none rowids.
func (l *layout) sameRow(a, b change.Row) bool {
	if l.KeyLen == 0 {
		return bytes.Equal(a.Field(l.Shown), b.Field(l.Shown))
	}
	return bytes.HasPrefix(a, b.Prefix(l.KeyLen))
}

func (l *layout) among(images []change.Row, image change.Row) bool {
	return slices.ContainsFunc(images, func(other change.Row) bool { return l.sameRow(other, image) })
}
