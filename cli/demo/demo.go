package demo

import (
	"context"
	"errors"
	"fmt"
	"time"

	"cdr.example/cdr/cli/sandbox"
)

const lagQuery = "SELECT source, target, state, lag_ms, queued_txns FROM sysmaster.syscdrlag"

// demo holds the two sites. The store takes orders, and the office gets a copy.
type demo struct {
	narrator
	binary   string
	duration time.Duration

	clusters          []*sandbox.Cluster
	storeDB, officeDB *sandbox.Database
	servers           sandbox.Domain
	store, office     *sandbox.Server
	shoppers          *shoppers
}

func (d *demo) run(ctx context.Context) error {
	for _, step := range []func(context.Context) error{
		d.startDatabases, d.startServers, d.replicate, d.watchLag, d.crash, d.prove,
	} {
		if err := step(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (d *demo) startDatabases(ctx context.Context) (err error) {
	d.heading("Start two PostgreSQL servers")
	if d.storeDB, err = d.startDatabase(ctx); err != nil {
		return err
	}
	if d.officeDB, err = d.startDatabase(ctx); err != nil {
		return err
	}
	if _, err := d.storeDB.App.ExecContext(ctx, shopScript); err != nil {
		return fmt.Errorf("generate shop: %w", err)
	}
	d.shoppers = startShoppers(ctx, d.storeDB.App)
	d.say("The store, on port %d, has a shop that keeps taking orders.", d.storeDB.Cluster.Port())
	d.say("The office, on port %d, has an empty database.", d.officeDB.Cluster.Port())
	return nil
}

func (d *demo) startDatabase(ctx context.Context) (*sandbox.Database, error) {
	cluster, err := sandbox.StartCluster(ctx)
	if err != nil {
		return nil, err
	}
	d.clusters = append(d.clusters, cluster)
	return cluster.CreateDatabase(ctx, "shop")
}

func (d *demo) startServers(ctx context.Context) (err error) {
	d.heading("Start cdr beside each, and join them")
	if d.store, err = d.startServer(ctx, "store", d.storeDB, ""); err != nil {
		return err
	}
	d.prompt(d.store, "CREATE SERVER store")
	if err := d.store.Found(ctx); err != nil {
		return err
	}
	d.prompt(d.store, "CREATE SERVER office")
	token, err := d.store.Token(ctx, "office")
	if err != nil {
		return err
	}
	d.say("That returned a join token, which works once.")
	if d.office, err = d.startServer(ctx, "office", d.officeDB, token); err != nil {
		return err
	}
	if err := d.servers.AwaitConnected(ctx); err != nil {
		return err
	}
	return d.show(ctx, d.store, "SELECT servid, servername, connstate FROM sysmaster.syscdrserver")
}

func (d *demo) startServer(ctx context.Context, name string, db *sandbox.Database, token string) (*sandbox.Server, error) {
	command := fmt.Sprintf("cdr serve --name %s --data %[1]s --db shop=postgres://...", name)
	if token != "" {
		command += " --join TOKEN"
	}
	d.say("$ %s", command)
	server, err := sandbox.StartServer(ctx, sandbox.ServerConfig{
		Binary: d.binary, Name: name, Databases: []sandbox.LocalDatabase{db.Local()}, Join: token,
	})
	if err == nil {
		d.servers = append(d.servers, server)
	}
	return server, err
}

func (d *demo) replicate(ctx context.Context) error {
	d.heading("Copy the shop while it is busy, then follow it")
	return d.show(ctx, d.store,
		"CREATE GROUP shop FOR TABLES 'public.*' ON PRIMARY 'shop@store', TARGET 'shop@office' CREATE TABLES",
		"START GROUP shop",
		"WAIT FOR REPLICATION",
		"SELECT replname, servername, partstate FROM sysmaster.syscdrpart ORDER BY replname, servername")
}

func (d *demo) watchLag(ctx context.Context) error {
	const samples = 3
	d.heading("Watch the lag")
	for range samples {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(d.duration / samples):
		}
		d.say("%d orders taken so far.", d.shoppers.orders.Load())
		if err := d.show(ctx, d.store, lagQuery); err != nil {
			return err
		}
	}
	return nil
}

func (d *demo) crash(ctx context.Context) error {
	d.heading("Kill the office's cdr with SIGKILL")
	if err := d.office.Kill(); err != nil {
		return err
	}
	if err := d.shoppers.await(ctx, 500); err != nil {
		return err
	}
	d.say("The store goes on selling, and its cdr queues the changes.")
	if err := d.show(ctx, d.store, lagQuery); err != nil {
		return err
	}
	d.say("Start it again. It resumes where it was.")
	return d.office.Start(ctx)
}

func (d *demo) prove(ctx context.Context) error {
	d.heading("Close the shop, and compare the copies")
	if err := d.shoppers.stop(); err != nil {
		return err
	}
	if err := d.show(ctx, d.store, "WAIT FOR REPLICATION", lagQuery); err != nil {
		return err
	}
	if err := sandbox.Compare(ctx, d.storeDB, d.officeDB); err != nil {
		return err
	}
	counts, err := countRows(ctx, d.storeDB, d.officeDB)
	if err != nil {
		return err
	}
	if err := d.table(counts); err != nil {
		return err
	}
	d.say("The copies are equal: every row was read from both databases and compared, without cdr's help.")
	return nil
}

func (d *demo) cleanUp() (err error) {
	if d.shoppers != nil {
		_ = d.shoppers.stop() // already reported, or a consequence of what was
	}
	err = d.servers.Close()
	for _, cluster := range d.clusters {
		err = errors.Join(err, cluster.Close())
	}
	if err == nil && len(d.clusters) > 0 {
		d.say("\nThe sites are stopped and their files removed.")
	}
	return err
}
