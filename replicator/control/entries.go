package control

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/replicator"
	"cdr.example/cdr/replicator/link"
	"cdr.example/cdr/replicator/status"
)

// RemedyEntry discards, alters or retries an entry.
type RemedyEntry struct{ status.Remedy }

// SuspendApply has a server, by default this one, take changes and entries without applying them, or with Resume
// apply them again: those of the servers and clients in From, or of all.
type SuspendApply struct {
	From   []string
	On     string
	Resume bool
}

// CreateClient defines an interface client.
type CreateClient struct {
	Name        string
	On          catalog.ParticipantSpec
	Dates       string
	IfNotExists bool
}

// DropClient removes one. With Force it gives up its entries.
type DropClient struct {
	Name            string
	Force, IfExists bool
}

func (RemedyEntry) command()  {}
func (SuspendApply) command() {}
func (CreateClient) command() {}
func (DropClient) command()   {}

func (s SuspendApply) edit(e catalog.Editor) (catalog.Records, error) {
	return e.SuspendApply(s.On, !s.Resume, s.From)
}

func (c CreateClient) edit(e catalog.Editor) (catalog.Records, error) {
	records, err := e.CreateClient(c.Name, c.On, c.Dates)
	return records, ignore(err, c.IfNotExists, catalog.CodeDuplicate)
}

func (d DropClient) edit(e catalog.Editor) (catalog.Records, error) {
	records, err := e.DropClient(d.Name)
	return records, ignore(err, d.IfExists, catalog.CodeUndefinedClient)
}

func (c *Controller) remedyEntry(ctx context.Context, command RemedyEntry) (Result, error) {
	d := c.node.Observe(ctx, status.WithEntries)
	if at := slices.IndexFunc(d.Entries, func(o status.Operation) bool { return o.ID == command.ID }); at >= 0 {
		if found, err := replicator.RemedyEntry.Call(ctx, c.node.Mesh, d.Entries[at].Site.Server, command.Remedy); err != nil {
			return Result{}, err
		} else if found {
			return Result{Resolved: 1}, nil
		}
	}
	if d.Catalog.IsLeaf(d.Self) {
		return Result{}, catalog.Errorf(catalog.CodeOnLeaf, "this leaf has no entry %d: those that it has handed over are mended at its parent", command.ID)
	}
	return Result{}, catalog.Errorf(catalog.CodeNoEntry, "no reachable server has an entry %d that waits: see sysmaster.syscdriqueue", command.ID)
}

// createClient returns once the client can insert entries, if its server can be reached.
func (c *Controller) createClient(ctx context.Context, command CreateClient) (Result, error) {
	records, err := command.edit(c.node.Store.Editor())
	if err != nil || records.Empty() {
		return Result{}, err
	}
	site := catalog.Site{Server: records.Settings[0].Server, Database: command.On.Database}
	if _, err := replicator.ListTables.Call(ctx, c.node.Mesh, site.Server, replicator.Listing{Database: site.Database}); err != nil && !replicator.Passing(err) {
		return Result{}, err
	}
	if _, err := c.change(ctx, command.edit); err != nil {
		return Result{}, err
	}
	_, err = replicator.DrainClients.Call(ctx, c.node.Mesh, site.Server, site)
	if err == nil {
		return Result{}, nil
	} else if catalog.CodeOf(err) == catalog.CodeDuplicate {
		_, undone := c.change(ctx, DropClient{Name: command.Name}.edit)
		return Result{}, errors.Join(err, undone)
	}
	return Result{Outcomes: []Outcome{{Participant: c.node.Store.Catalog().SiteName(site), State: string(status.Pending), Note: fmt.Sprintf("it takes no entries yet: %v", err)}}}, nil
}

func (c *Controller) dropClient(ctx context.Context, command DropClient) (Result, error) {
	client, err := c.node.Store.Catalog().FindClient(command.Name)
	if err == nil && !command.Force {
		err = c.checkNoEntries(ctx, client)
	}
	if err == nil {
		_, err = c.change(ctx, command.edit)
	}
	if err != nil {
		return Result{}, ignore(err, command.IfExists, catalog.CodeUndefinedClient)
	}
	// The database stops taking its entries: when its other clients are next served, or as its table goes.
	_, _ = replicator.DrainClients.Call(ctx, c.node.Mesh, client.Site.Server, client.Site)
	return c.awaitCleanup(ctx, nil), nil
}

func (c *Controller) checkNoEntries(ctx context.Context, client catalog.Client) error {
	_, err := replicator.DrainClients.Call(ctx, c.node.Mesh, client.Site.Server, client.Site)
	var entries []status.Operation
	if err == nil {
		entries, err = replicator.ListEntries.Call(ctx, c.node.Mesh, client.Site.Server, struct{}{})
	}
	if err == nil && slices.ContainsFunc(entries, func(o status.Operation) bool { return o.Sender == client.Name && o.Site == client.Site }) {
		err = catalog.Errorf(catalog.CodeServerState, "client %s has entries in syscdriqueue", client.Name)
	}
	if err != nil {
		return fmt.Errorf("%w: DROP CLIENT %s FORCE gives up any that it has", err, client.Name)
	}
	return nil
}

// drainClients has the entries so far applied, so that a wait covers them. Those that are held or suspended are not waited for.
func (c *Controller) drainClients(ctx context.Context, of catalog.Object) error {
	cat, self, drained := c.node.Store.Catalog(), c.node.Store.Self(), map[catalog.Site]bool{}
	replicates := cat.Replicates()
	if of != (catalog.Object{}) {
		replicates, _ = cat.Find(of) // the wait says if there is none
	}
	for _, client := range cat.Clients() {
		concerned := slices.ContainsFunc(replicates, func(r catalog.Replicate) bool { _, takesPart := r.At(client.Site); return takesPart })
		if site := client.Site; concerned && !drained[site] && (site.Server == self || !cat.IsLeaf(self)) {
			drained[site] = true
			// The wait itself says if it needs a server that is away or stopped.
			if _, err := replicator.DrainClients.Call(ctx, c.node.Mesh, site.Server, site); err != nil && !errors.Is(err, link.ErrUnreachable) && catalog.CodeOf(err) != catalog.CodeNotActive {
				return fmt.Errorf("the entries of %s cannot be applied: %w", cat.SiteName(site), err)
			}
		}
	}
	return nil
}
