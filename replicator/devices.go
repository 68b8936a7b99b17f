package replicator

import (
	"context"
	"slices"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/replicator/retry"
)

// keepDevices enrols the devices that statements did not, because they were made apart from each
// other. It also logs, once, each value that a device lacks.
func (n *Node) keepDevices(ctx context.Context) error {
	for logged := map[string]bool{}; ; {
		changed, e := n.Store.Changed.Next(), n.Store.Editor()
		kept := slices.DeleteFunc(slices.Clone(e.Replicates()), func(r catalog.Replicate) bool { return e.Keeper(r) != e.Self })
		records, err := e.Enrol(catalog.Records{})
		if err == nil && slices.ContainsFunc(records.Replicates, func(r catalog.Replicate) bool { return e.Keeper(r) == e.Self }) {
			err = n.publishEdit(ctx, func(catalog.Editor) (catalog.Records, error) { return catalog.Records{}, nil })
		}
		if err != nil && len(kept) > 0 && ctx.Err() == nil {
			n.Store.Raise("enrolment of devices", 0, err)
		}
		logged = n.logLacks(e.Catalog, kept, logged)
		if err := retry.Await(ctx, changed); err != nil {
			return err
		}
	}
}

// logLacks logs those that were not logged last time, and returns all.
func (n *Node) logLacks(cat *catalog.Catalog, replicates []catalog.Replicate, logged map[string]bool) map[string]bool {
	lacks := map[string]bool{}
	for _, r := range replicates {
		for _, m := range r.Members {
			if err := cat.Lack(r, m); err != nil {
				if lacks[err.Error()] = true; !logged[err.Error()] {
					n.Store.Raise("replicate "+r.Name, m.Site.Server, err)
				}
			}
		}
	}
	return lacks
}
