package enginetest

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/replicator/change"
	"cdr.example/cdr/replicator/engine"
	"cdr.example/cdr/replicator/schema"
)

// pair is a source and a target, each with an empty table item.
type pair struct {
	*testing.T
	from, to  Site
	source    engine.Source
	start     engine.Checkpoint
	published engine.Published
}

func newPair(t *testing.T, newSite func(*testing.T) Site) *pair {
	p := &pair{T: t, from: newSite(t), to: newSite(t)}
	for _, site := range []Site{p.from, p.to} {
		p.exec(site, "CREATE TABLE item (id integer PRIMARY KEY, name varchar(40))")
	}
	p.source = p.from.Engine.Source(t.Name())
	var err error
	p.start, err = p.source.Attach(t.Context(), func(string) {})
	p.must(err)
	t.Cleanup(func() { p.must(p.source.Detach(context.Background())) })
	return p
}

func (p *pair) must(err error) {
	p.Helper()
	if err != nil {
		p.Fatal(err)
	}
}

func (p *pair) item(site Site) catalog.Table { return catalog.Table{Schema: site.Schema, Name: "item"} }

func (p *pair) exec(site Site, statements ...string) {
	p.Helper()
	for _, statement := range statements {
		_, err := site.App.ExecContext(p.Context(), statement)
		p.must(err)
	}
}

func (p *pair) wantRows(site Site, want string) {
	p.Helper()
	rows, err := site.App.QueryContext(p.Context(), "SELECT id, name FROM item ORDER BY id")
	p.must(err)
	var got []string
	for rows.Next() {
		var id int
		name := sql.NullString{}
		if p.must(rows.Scan(&id, &name)); !name.Valid {
			name.String = "NULL"
		}
		got = append(got, fmt.Sprintf("%d=%s", id, name.String))
	}
	if p.must(rows.Err()); strings.Join(got, " ") != want {
		p.Errorf("the table holds %q, want %q", got, want)
	}
}

func (p *pair) publish() engine.Published {
	err := p.source.Publish(p.Context(), []engine.Publication{{Table: p.item(p.from)}}, func(started []engine.Started) []byte {
		table := started[0].Published
		p.published = table
		return []byte("start")
	})
	p.must(err)
	return p.published
}

// readTo writes a marker, and reads the log up to it.
func (p *pair) readTo(note string, from engine.Checkpoint) *recording {
	p.must(p.source.Mark(p.Context(), []byte(note)))
	log, err := p.source.Open(p.Context(), from)
	p.must(err)
	defer log.Close()
	r := &recording{table: p.published, until: note}
	if err := log.Read(p.Context(), r); !r.done {
		p.Fatal(err)
	}
	return r
}

func (p *pair) target() engine.Target {
	target, err := p.to.Engine.Target(p.Context(), "lane")
	p.must(err)
	p.Cleanup(target.Close)
	return target
}

func (p *pair) apply(r *recording) {
	p.Helper()
	p.must(p.tryApply(r))
}

func (p *pair) tryApply(r *recording) error {
	ctx, target := p.Context(), p.target()
	progress, err := target.Progress(ctx)
	p.must(err)
	fold := change.NewFold(r.shape, change.Traits{})
	for _, c := range r.changes {
		fold.Add(c)
	}
	err = target.Advance(ctx, engine.Progress{Count: progress.Count + 1})
	for _, step := range fold.Steps() {
		if err == nil {
			_, err = target.Write(ctx, engine.Destination{Table: p.item(p.to)}, step)
		}
	}
	if err == nil {
		err = target.Commit(ctx)()
	}
	if err != nil {
		p.must(target.Rollback(ctx))
	}
	return err
}

// recording is an engine.Sink that keeps one table's changes, up to a marker.
type recording struct {
	table   engine.Published
	until   string
	shape   *change.Shape
	changes []change.Change
	end     engine.Checkpoint
	done    bool
}

func (r *recording) ops() (ops []change.Op) {
	for _, c := range r.changes {
		ops = append(ops, c.Op)
	}
	return ops
}

func (r *recording) Table(ref engine.TableRef) *engine.Published {
	if ref != r.table.Ref {
		return nil
	}
	return &r.table
}

func (r *recording) Change(_ engine.TableRef, shape *change.Shape, c change.Change, _ change.Row) error {
	r.shape, r.changes = shape, append(r.changes, change.Change{Op: c.Op, Old: slices.Clone(c.Old), New: slices.Clone(c.New)})
	return nil
}

func (r *recording) Marker(count int64, note []byte) error {
	r.end.Markers, r.done = count, string(note) == r.until
	return nil
}

func (r *recording) Commit(commit change.Commit) error {
	if r.end.Position = commit.Position; r.done {
		return errors.New("read enough")
	}
	return nil
}

func (r *recording) Examine(engine.TableRef, change.Position, schema.Refresh) error { return nil }

func (r *recording) Begin(engine.TxnID, int64)    {}
func (r *recording) Applied(string, int64) error  { return nil }
func (r *recording) Withheld()                    {}
func (r *recording) Lose(engine.TableRef, string) {}
func (r *recording) Skip(change.Position)         {}
func (r *recording) Idle() error                  { return nil }
