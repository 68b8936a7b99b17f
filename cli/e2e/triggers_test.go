package e2e

import "testing"

// An ordinary trigger notes each write of a table, and who made it.
const (
	createAudit = `
		CREATE TABLE audit (n serial, tabname text, name text, writer text);
		CREATE FUNCTION audit() RETURNS trigger LANGUAGE plpgsql SET search_path = public AS $$ BEGIN
			INSERT INTO audit (tabname, name, writer) VALUES (TG_TABLE_NAME, NEW.name, current_user); RETURN NULL;
		END $$`
	auditTable = "CREATE TRIGGER audit AFTER INSERT OR UPDATE ON {table} FOR EACH ROW EXECUTE FUNCTION audit()"
)

func TestFireTriggersAndAsOwner(t *testing.T) {
	t.Parallel()
	tables := []string{"silent", "fired", "owned"}
	m := newMesh(t, 2, forTables("CREATE TABLE {table} (id int PRIMARY KEY, name text)", tables...))
	west := m.west.db
	west.exec(createAudit, forTables(auditTable, tables...))
	m.share("silent")
	m.share("fired", "FIRE TRIGGERS")
	m.share("owned", "AS OWNER FIRE TRIGGERS") // the first two words belong to the last participant

	// The transactions arrive together, yet a trigger must see each of them.
	m.apart(func() {
		m.east.db.exec(forTables("INSERT INTO {table} VALUES (1, 'a')", tables...),
			forTables("UPDATE {table} SET name = 'b'", tables...), forTables("UPDATE {table} SET name = 'c'", tables...))
	})
	west.want("SELECT tabname, writer, string_agg(name, '' ORDER BY n) FROM audit GROUP BY 1, 2 ORDER BY 1",
		west.expand("fired|{cdr}|abc\nowned|{app}|abc"))
	m.wantEqual(tables...)
}
