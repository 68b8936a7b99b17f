package client_test

import (
	"context"
	"errors"
	"log"
	"os"
	"testing"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/cli/sandbox/sandboxtest"
	"cdr.example/cdr/sqlfront/client"
)

// replicateStock copies a table from g_usa to g_italy, and follows it.
func replicateStock(ctx context.Context, c *client.Client) error {
	_, err := c.DefineReplicate(ctx, "stock", []client.Participant{
		{Table: "usa@g_usa:public.stock"},
		{Table: "italy@g_italy:public.stock", Mode: catalog.Target},
	}, client.Options{ATS: client.On})
	if err != nil {
		return err
	}
	if _, err := c.Start(ctx, client.Replicate("stock"), client.StartOptions{}); err != nil {
		return err
	}
	return c.Wait(ctx, client.WaitOptions{})
}

func Example() {
	// For a real server: client.Dial(ctx, client.Config{Address: "127.0.0.1:3307", Password: password})
	c := client.DryRun(os.Stdout)
	if err := replicateStock(context.Background(), c); err != nil {
		log.Fatalf("%v (%d)", err, catalog.CodeOf(err))
	}
	// Output:
	// CREATE REPLICATE stock PRIMARY 'usa@g_usa:public.stock', TARGET 'italy@g_italy:public.stock' ATS;
	// START REPLICATE stock;
	// WAIT FOR REPLICATION;
}

func TestAgainstServers(t *testing.T) {
	ctx, cluster := t.Context(), sandboxtest.Cluster(t)
	source, target := sandboxtest.Database(t, cluster, "usa"), sandboxtest.Database(t, cluster, "italy")
	sandboxtest.Exec(t, source.App, "CREATE TABLE stock (id int PRIMARY KEY)", "INSERT INTO stock VALUES (1)")
	sandboxtest.Exec(t, target.App, "CREATE TABLE stock (id int PRIMARY KEY CONSTRAINT small CHECK (id < 10))")
	usa := sandboxtest.Domain(t, sandboxtest.Config(t, "g_usa", source), sandboxtest.Config(t, "g_italy", target))[0]
	c, err := client.Dial(ctx, client.Config{Address: usa.SQLAddr(), Password: usa.Password})
	sandboxtest.Must(t, err)
	defer c.Close()

	sandboxtest.Must(t, replicateStock(ctx, c))
	if err := replicateStock(ctx, c); catalog.CodeOf(err) != catalog.CodeReplicateNameInUse {
		t.Errorf("a second definition gave %v", err)
	}

	sandboxtest.Exec(t, source.App, "INSERT INTO stock VALUES (11), (12)")
	var refused []client.Transaction
	sandboxtest.Eventually(t, func(ctx context.Context) (err error) {
		if refused, err = c.Transactions(ctx); err == nil && len(refused) == 0 {
			return errors.New("nothing is refused")
		}
		return err
	})
	if got := refused[0]; got.State != "HELD" || got.Target != "g_italy" || got.Rows != 2 || got.Time.IsZero() {
		t.Errorf("got %+v", got)
	}

	// The client outlives a cancelled call.
	cancelled, cancel := context.WithCancel(ctx)
	cancel()
	if err := c.Wait(cancelled, client.WaitOptions{}); !errors.Is(err, context.Canceled) {
		t.Errorf("a cancelled wait gave %v", err)
	}

	sandboxtest.Exec(t, target.App, "ALTER TABLE stock DROP CONSTRAINT small")
	sandboxtest.Must(t, c.Resolve(ctx, client.Retry, refused[0].ID))
	sandboxtest.Must(t, c.Wait(ctx, client.WaitOptions{Of: client.Replicate("stock")}))
	if count, err := c.ResolveAll(ctx, client.Discard); count != 0 || err != nil {
		t.Errorf("%d transactions were left to discard, %v", count, err)
	}
	sandboxtest.Equal(t, source, target)
}
