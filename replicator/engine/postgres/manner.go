package postgres

import (
	"cmp"
	"context"
	"strconv"
	"time"

	"github.com/lib/pq"

	"cdr.example/cdr/replicator/change"
	"cdr.example/cdr/replicator/engine"
)

// manner is how the open transaction writes. The zero value is how each begins.
type manner struct {
	// role is empty for our own.
	role         string
	fireTriggers bool
	// schema, if not empty, joins the usual search path, which users' functions rely on.
	schema   string
	patience time.Duration
}

func mannerOf(to engine.Destination, r *relation) manner {
	m := manner{fireTriggers: to.FireTriggers, patience: to.Patience}
	if to.AsOwner {
		m.role = r.ownerName
	}
	if to.FireTriggers || to.Function.Name != "" {
		m.schema = r.name.Schema
	}
	return m
}

func (m manner) asOurselves() manner {
	m.role = ""
	return m
}

// act queues what makes the transaction write in a manner from here on.
func (t *target) act(ctx context.Context, m manner) (err error) {
	old := t.manner
	if t.manner = m; m == old {
		return nil
	}
	set := func(changed bool, name, value string) {
		if changed && err == nil {
			var args params
			args.add(oidText, change.Text, []byte(name))
			args.add(oidText, change.Text, []byte(value))
			err = t.run(ctx, "SELECT set_config($1, $2, true)", args, queued{})
		}
	}
	replicationRole, path := "replica", pinned["search_path"]
	if m.fireTriggers {
		replicationRole = "origin"
	}
	if m.schema != "" {
		path = `pg_catalog, "$user", public, ` + pq.QuoteIdentifier(m.schema) + ", pg_temp"
	}
	// Only our own role may switch triggers.
	set(old.role != "", "role", "none")
	set(m.fireTriggers != old.fireTriggers, "session_replication_role", replicationRole)
	set(m.schema != old.schema, "search_path", path)
	set(m.patience != old.patience, "lock_timeout", strconv.FormatInt(cmp.Or(m.patience, t.LockWait()).Milliseconds(), 10))
	// Whoever is impatient holds rows that the application wants, and must not keep them if frozen.
	set(m.patience != 0 && old.patience == 0, "idle_in_transaction_session_timeout", "30s")
	set(m.role != "", "role", m.role)
	return err
}
