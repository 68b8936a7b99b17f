package blueprint_test

import (
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"log"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/cli/sandbox"
	st "cdr.example/cdr/cli/sandbox/sandboxtest"
	"cdr.example/cdr/replicator/engine/postgres/blueprint"
)

var (
	cluster *sandbox.Cluster
	pairs   atomic.Int32
)

func TestMain(m *testing.M) {
	var err error
	if cluster, err = sandbox.StartCluster(context.Background(), sandbox.NoFsync()); err != nil {
		log.Fatal(err)
	}
	m.Run()
	if err := cluster.Close(); err != nil {
		log.Fatal(err)
	}
}

// pair is a source and a target, whose application role is the source's.
type pair struct {
	*testing.T
	source, target *sandbox.Database
}

// newPair runs a script at a new source. cdr's roles are never superusers.
func newPair(t *testing.T, script string) pair {
	t.Helper()
	n := pairs.Add(1)
	p := pair{t, st.Database(t, cluster, fmt.Sprint("source", n)), st.Database(t, cluster, fmt.Sprint("target", n))}
	st.Exec(t, p.target.Superuser, fmt.Sprintf(
		`ALTER ROLE %[1]q NOSUPERUSER; ALTER ROLE %[2]q NOSUPERUSER; GRANT %[3]q TO %[2]q; ALTER DATABASE %[4]q OWNER TO %[3]q`,
		p.source.CDR.Role, p.target.CDR.Role, p.source.App.Role, p.target.Name))
	st.Exec(t, p.source.App, script)
	t.Cleanup(func() {
		for _, db := range []*sandbox.Database{p.source, p.target} {
			for _, login := range []*sandbox.Login{db.App, db.CDR, db.Superuser} {
				login.SetMaxIdleConns(0)
			}
		}
	})
	return p
}

func read(t *testing.T, path string) string {
	t.Helper()
	text, err := os.ReadFile(path)
	st.Must(t, err)
	return string(text)
}

func public(name string) catalog.Table { return catalog.Table{Schema: "public", Name: name} }

func (p pair) begin(db *sandbox.Database) *sql.Tx {
	tx, err := db.CDR.BeginTx(p.Context(), nil)
	st.Must(p, err)
	st.Exec(p, tx, "SET LOCAL search_path = pg_catalog")
	return tx
}

// tables lists the source's tables by name, without partitions.
func (p pair) tables() []catalog.Table {
	result, err := sandbox.Query(p.Context(), p.source.App, `SELECT nspname, relname
		FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
		WHERE c.oid >= 16384 AND relkind IN ('r', 'p') AND NOT relispartition ORDER BY 1, 2`)
	st.Must(p, err)
	var tables []catalog.Table
	for _, row := range result.Rows {
		tables = append(tables, catalog.Table{Schema: row[0], Name: row[1]})
	}
	return tables
}

// draw returns a blueprint that has travelled as JSON.
func (p pair) draw(table catalog.Table) blueprint.Blueprint {
	p.Helper()
	tx := p.begin(p.source)
	var oid uint32
	st.Must(p, tx.QueryRowContext(p.Context(), "SELECT $1::regclass::oid", sandbox.Table(table).String()).Scan(&oid))
	drawn, err := blueprint.Draw(p.Context(), tx, oid)
	st.Must(p, err)
	p.expect(tx, "SHOW quote_all_identifiers", "off")
	st.Must(p, tx.Rollback())
	text, err := json.Marshal(drawn)
	st.Must(p, err)
	var b blueprint.Blueprint
	st.Must(p, json.Unmarshal(text, &b))
	return b
}

// build makes one table in a transaction of its own.
func (p pair) build(table, as catalog.Table) (later []string, err error) {
	p.Helper()
	tx := p.begin(p.target)
	if later, err = blueprint.Build(p.Context(), tx, p.draw(table), as); err != nil {
		st.Must(p, tx.Rollback())
		return nil, err
	}
	return later, tx.Commit()
}

// buildAll makes all tables in one transaction.
func (p pair) buildAll() (later []string) {
	p.Helper()
	tx := p.begin(p.target)
	for _, table := range p.tables() {
		more, err := blueprint.Build(p.Context(), tx, p.draw(table), table)
		st.Must(p, err)
		later = append(later, more...)
	}
	st.Must(p, tx.Commit())
	return later
}

func (p pair) finish(later []string) {
	p.Helper()
	for _, statement := range later {
		tx := p.begin(p.target)
		st.Exec(p, tx, statement)
		st.Must(p, tx.Commit())
	}
}

func (p pair) copy(table, as catalog.Table) {
	p.Helper()
	later, err := p.build(table, as)
	st.Must(p, err)
	p.finish(later)
}

func (p pair) expect(db sandbox.Querier, query, want string) {
	p.Helper()
	if got := st.Query(p, db, query); got != want {
		p.Errorf("%s:\n got %s\nwant %s", query, got, want)
	}
}

// expectSame compares the definitions of all that is in the two databases.
func (p pair) expectSame() {
	p.Helper()
	query := read(p.T, "testdata/definitions.sql")
	source := strings.Split(st.Query(p, p.source.Superuser, query), "\n")
	target := strings.Split(st.Query(p, p.target.Superuser, query), "\n")
	for _, line := range source {
		if !slices.Contains(target, line) {
			p.Errorf("only at the source: %s", line)
		}
	}
	for _, line := range target {
		if !slices.Contains(source, line) {
			p.Errorf("only at the target: %s", line)
		}
	}
}

func (p pair) expectRefusal(table, as catalog.Table, code catalog.Code, words string) {
	p.Helper()
	if _, err := p.build(table, as); err == nil || catalog.CodeOf(err) != code || !strings.Contains(err.Error(), words) {
		p.Errorf("%s: got code %d, %v; want code %d with %q", table.Name, catalog.CodeOf(err), err, code, words)
	}
}
