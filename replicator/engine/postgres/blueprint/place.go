package blueprint

import (
	"context"
	"regexp"
	"strconv"
	"strings"

	"cdr.example/cdr/catalog"
	"github.com/lib/pq"
)

// maxName is the length in bytes of PostgreSQL's longest name.
const maxName = 63

// placeAll names every partition and owned sequence before anything is made,
// since the default of one table may use the sequence of another.
func (b *builder) placeAll(ctx context.Context) error {
	for _, t := range b.Table.tree() {
		place := b.as
		if t.ID != b.Table.ID {
			var err error
			if place, err = b.freeName(ctx, b.move(t.Table)); err != nil {
				return err
			}
		}
		b.settle(t.relation, place)
		b.respelled[pq.QuoteIdentifier(t.Name)+".*"] = pq.QuoteIdentifier(place.Name) + ".*"
		for _, s := range t.sequences() {
			if err := b.placeSequence(ctx, s, t.Owner); err != nil {
				return err
			}
		}
	}
	return nil
}

// placeSequence adopts a sequence of the same name that belongs to no column:
// a table that shares it, such as an heir of this one, may have been built first.
func (b *builder) placeSequence(ctx context.Context, s sequence, owner string) (err error) {
	place := b.move(s.Table)
	adopt := false
	if place == s.Table && s.Identity == "" {
		adopt, err = b.ask(ctx, `SELECT FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
			WHERE nspname = $1 AND relname = $2 AND relkind = 'S' AND (pg_get_userbyid(relowner) IN ($3, current_user) OR relowner = (SELECT datdba FROM pg_database WHERE datname = current_database()))
			AND NOT EXISTS (SELECT FROM pg_depend WHERE classid = c.tableoid AND objid = c.oid AND deptype <> 'n')`,
			place.Schema, place.Name, owner)
	}
	if err == nil && !adopt {
		place, err = b.freeName(ctx, place)
	}
	b.settle(s.relation, place)
	return err
}

func (b *builder) settle(r relation, place catalog.Table) {
	b.places[r.ID], b.taken[place] = place, true
	b.respelled[r.Literal] = pq.QuoteLiteral(quote(place)) + "::regclass"
}

// move returns the name that a partition or sequence would like to have.
func (b *builder) move(name catalog.Table) catalog.Table {
	if b.as == b.Table.Table {
		return name
	}
	return catalog.Table{Schema: b.as.Schema, Name: b.rename(name.Name)}
}

// rename makes a name that was derived from the table's follow it:
// orders_pkey becomes sales_pkey.
func (b *builder) rename(name string) string {
	if rest, derived := strings.CutPrefix(name, b.Table.Name+"_"); derived && b.as.Name != b.Table.Name {
		return clip(b.as.Name+"_"+rest, maxName)
	}
	return name
}

// freeName returns the wanted name, with a number if something else has it.
func (b *builder) freeName(ctx context.Context, want catalog.Table) (catalog.Table, error) {
	name := want
	for n := 1; ; n++ {
		if !b.taken[name] {
			used, err := b.ask(ctx, `SELECT FROM pg_namespace n WHERE nspname = $1 AND (
				EXISTS (SELECT FROM pg_class WHERE relnamespace = n.oid AND relname = $2) OR
				EXISTS (SELECT FROM pg_type WHERE typnamespace = n.oid AND typname = $2))`, name.Schema, name.Name)
			if err != nil || !used {
				return name, err
			}
		}
		suffix := "_" + strconv.Itoa(n)
		name.Name = clip(want.Name, maxName-len(suffix)) + suffix
	}
}

// clip cuts a name to at most size bytes, between characters.
func clip(name string, size int) string {
	return strings.ToValidUTF8(name[:min(len(name), size)], "")
}

// quotedToken matches each quoted name and string of deparsed SQL as a whole,
// with the suffix that makes it a reference to a relation. The deparser writes
// no comments, dollar quotes or backslash escapes.
var quotedToken = regexp.MustCompile(`"(?:[^"]|"")*"(?:\.\*)?|'(?:[^']|'')*'(?:::"regclass")?`)

// respell points an expression at the target's table and sequences.
func (b *builder) respell(expression string) string {
	return quotedToken.ReplaceAllStringFunc(expression, func(token string) string {
		if respelled, ok := b.respelled[token]; ok {
			return respelled
		}
		return token
	})
}
