package e2e

import (
	"cmp"
	"fmt"
	"testing"
)

// scenario is some tables and what happens to them. It runs against two targets
// at once, because folding makes them take different paths: one follows change by
// change, and the other is suspended and gets all the changes together.
type scenario struct {
	// schema makes the source's tables.
	schema string
	// targetSchema, if set, makes both targets' tables. Otherwise one target has
	// schema, and the other is left to CREATE TABLES.
	targetSchema string
	// rows arrive through the first copy.
	rows string
	// changes arrive through the stream. Each is one transaction.
	changes []string
}

// scenarios runs each as a subtest.
func scenarios(t *testing.T, all map[string]scenario) {
	t.Parallel()
	for name, s := range all {
		t.Run(name, s.run)
	}
}

func (s scenario) run(t *testing.T) {
	t.Parallel()
	s.runOn(t, newDatabase(t, sources), newDatabase(t, targets), newDatabase(t, targets))
}

func (s scenario) runOn(t *testing.T, source, stepwise, together database) {
	source.exec(s.schema, s.rows)
	together.exec(cmp.Or(s.targetSchema, s.schema))
	if s.targetSchema != "" {
		stepwise.exec(s.targetSchema)
	}
	config := serving("east", source)
	config.Databases = append(config.Databases, stepwise.LocalAs("stepwise"))
	east := found(t, config)
	p := pair{t, source, together, east, east.admit(serving("west", together))}

	east.exec("CREATE GROUP g FOR TABLES '*.*' ON PRIMARY 'shop@east', TARGET 'stepwise@east', TARGET 'shop@west' CREATE TABLES", "START GROUP g")
	p.wantEqual()
	source.wantSame(stepwise)

	p.suspend()
	for _, change := range s.changes {
		t.Logf("change: %s", abridge(change))
		source.exec(change)
		east.exec("WAIT FOR REPLICATION ON east TIMEOUT 90")
		source.wantSame(stepwise)
	}
	t.Log("all changes together")
	p.resume()
	p.wantEqual()
}

func abridge(statement string) string { return fmt.Sprintf("%.100q", statement) }
