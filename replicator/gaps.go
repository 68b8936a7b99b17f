package replicator

import (
	"context"
	"slices"
	"time"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/replicator/engine"
	"cdr.example/cdr/replicator/retry"
	"cdr.example/cdr/replicator/status"
)

const gapsEvery = time.Second

// watchGaps has the participants that were shed refreshed: this server's own, and those of its
// leaves, which may not change the catalog. It also logs the gaps that no lane knows of.
func (n *Node) watchGaps(ctx context.Context) error {
	for logged := map[catalog.Route]bool{}; ; {
		if err := retry.Sleep(ctx, gapsEvery, nil); err != nil {
			return err
		}
		d := n.Observe(ctx, status.Unrefreshed)
		if d.Catalog.IsLeaf(d.Self) || n.Store.Stopped() {
			continue
		}
		gaps := d.Gaps(func(server catalog.ID) bool {
			return server == d.Self || d.Catalog.IsLeaf(server) && d.Catalog.Parent(server) == d.Self && d.Reachable(server)
		})
		if slices.ContainsFunc(gaps, func(g status.Gap) bool { return g.Shed }) {
			n.refreshShed(d.Catalog, gaps)
		}
		logged = n.logUnfollowed(d.Catalog, gaps, logged)
	}
}

// refreshShed does nothing if the catalog has changed since the gaps were found in it. Exchanges spread what it writes.
func (n *Node) refreshShed(cat *catalog.Catalog, gaps []status.Gap) {
	shed := map[catalog.ID][]catalog.Site{}
	for _, g := range gaps {
		if g.Shed {
			shed[g.Replicate.ID] = append(shed[g.Replicate.ID], g.Receiver.Site)
		}
	}
	_, err := n.Store.Edit(func(e catalog.Editor) (catalog.Records, error) {
		if e.Catalog != cat {
			return catalog.Records{}, nil
		}
		n.config.Log.Info("refreshing what was shed from a full queue", "replicates", len(shed))
		return e.Refresh(shed), nil
	})
	if err != nil {
		n.Store.Raise("refresh of what was shed", 0, err)
	}
}

// logUnfollowed logs one gap of each route, unless it did so last time, and returns those routes.
func (n *Node) logUnfollowed(cat *catalog.Catalog, gaps []status.Gap, logged map[catalog.Route]bool) map[catalog.Route]bool {
	routes := map[catalog.Route]bool{}
	for _, g := range gaps {
		route := g.Route()
		if g.Shed || !g.Unfollowed || routes[route] {
			continue
		}
		if routes[route] = true; !logged[route] {
			n.Store.Raise("apply of "+cat.SiteName(route.Source)+" at "+cat.SiteName(route.Target), route.Source.Server, &engine.Failure{
				Err: catalog.Errorf(catalog.CodeNeedsSync, "replicate %s has missed changes: %s", g.Replicate.Name, g.Reason), Fix: g.Fix,
			})
		}
	}
	return routes
}

// watchKey ends the server once it hears that its key is revoked. It must not clean up
// as a dropped one does: its slots and progress now belong to the one that takes its place.
func (n *Node) watchKey(ctx context.Context) error {
	if err := n.Store.Changed.Until(ctx, func() bool {
		s, revoked := n.Store.Catalog().Revoked(n.Mesh.Fingerprint())
		return revoked && s.ID == n.Store.Self()
	}); err != nil {
		return err
	}
	return catalog.Errorf(catalog.CodeNoPermission,
		"the key in the data folder of server %s was revoked by NEW TOKEN: start it with an empty data folder, and --join with that token", n.config.Name)
}
