package refresh

import (
	"context"

	"cdr.example/cdr/replicator/change"
	"cdr.example/cdr/replicator/conflict"
	"cdr.example/cdr/replicator/engine"
	"cdr.example/cdr/replicator/retry"
	"cdr.example/cdr/replicator/status"
	"cdr.example/cdr/replicator/version"
)

// awaitCutoff returns once the table holds every write up to the request's cutoff,
// and all this site's writes from here on are stamped above it.
func (j *job) awaitCutoff(ctx context.Context) error {
	cutoff := j.wish.Request.Cutoff
	if cutoff == 0 {
		return nil
	}
	j.Capture.Versions.Witness(cutoff)
	if _, err := j.Capture.Flush(ctx); err != nil {
		return err
	}
	defer j.waiting("")
	return j.AwaitHorizon(ctx, j.wish.Replicate, j.wish.Target, cutoff, j.waiting)
}

// hole says why a DELTA table cannot be copied just now, if it cannot.
func (j *job) hole() string {
	if !j.delta {
		return ""
	}
	return j.Hole(j.wish.Replicate)
}

func (j *job) awaitWhole(ctx context.Context) (err error) {
	for reason := j.hole(); reason != "" && err == nil; {
		j.waiting(reason)
		err = retry.Sleep(ctx, status.Heartbeat/4, nil)
		if reason = j.hole(); reason == "" {
			j.waiting("")
		}
	}
	return err
}

// withVersions makes fill tag its rows with their versions. Under DELETEWINS a
// whole table's rows are followed by its deletes, whose generations matter for ever.
func (j *job) withVersions(ctx context.Context, shape *change.Shape, fill func(adder) (progress, error)) (func(adder) (progress, error), error) {
	if j.progress.Buried != nil {
		return func(add adder) (progress, error) { return j.addDeletes(shape, add) }, nil
	}
	// A key that was asked for and is absent is in the request's format.
	keys := shape.KeyOnly()
	keys.Format = j.wish.Request.Format
	table := engine.Subject{Ref: j.table.Ref}
	ofRow, err := j.Capture.Database.Canonical(ctx, table, shape)
	if err != nil {
		return nil, err
	}
	ofKey, err := j.Capture.Database.Canonical(ctx, table, keys)
	return func(add adder) (progress, error) {
		var key []byte
		next, err := fill(func(shape *change.Shape, c change.Change) (err error) {
			canonical := ofRow
			if c.Op == change.Delete {
				canonical = ofKey
			}
			key = canonical(version.AppendTable(key[:0], j.wish.Replicate), c.Row())
			if c.Tag, err = j.tag(version.Key(key)); err != nil {
				return err
			}
			return add(shape, c)
		})
		if next.Done && j.generations && len(j.wish.Request.Keys) == 0 {
			next.Done, next.Buried = false, []byte{}
		}
		return next, err
	}, err
}

func (j *job) tag(key version.Key) ([]byte, error) {
	known, pruned, err := j.Capture.Versions.Known(key)
	switch {
	case len(j.wish.Request.Keys) == 0 && known.Time <= j.wish.Request.Cutoff && known.Generation == 0:
		return nil, err
	case known.Time == 0:
		known.Version = conflict.Version{Time: max(pruned, 1), Origin: conflict.Copied}
	}
	return conflict.Tag{Version: known.Version}.Append(nil), err
}

func (j *job) addDeletes(shape *change.Shape, add adder) (progress, error) {
	next, keys := j.progress, shape.KeyOnly()
	keys.Format = j.Capture.Database.Abilities().Keys
	for range pagesAtOnce {
		entries, err := j.Capture.Versions.Page(j.wish.Replicate, version.Key(next.Buried))
		if next.Done = len(entries) == 0; next.Done {
			return next, err
		}
		for _, e := range entries {
			if next.Buried = []byte(e.Key); e.Op == change.Delete && err == nil {
				err = add(keys, change.Change{Op: change.Delete, Old: e.Key.Row(), Tag: conflict.Tag{Version: e.Version}.Append(nil)})
			}
		}
		if err != nil {
			return next, err
		}
	}
	return next, nil
}

// pagesAtOnce is how many pages of versions are searched for deletes at one marker.
const pagesAtOnce = 20
