package e2e

import (
	"fmt"
	"strings"
	"testing"
)

// Ways to lay out one table. Pass each through keyed or keyless.
const (
	plainSales = "CREATE TABLE sale (id int, region text, note text {key})"

	salesByRegion = plainSales + ` PARTITION BY LIST (region);
		CREATE TABLE sale_north PARTITION OF sale FOR VALUES IN ('north');
		CREATE TABLE sale_south PARTITION OF sale FOR VALUES IN ('south') PARTITION BY RANGE (id);
		CREATE TABLE sale_south_low PARTITION OF sale_south FOR VALUES FROM (MINVALUE) TO (50);
		CREATE TABLE sale_south_high PARTITION OF sale_south FOR VALUES FROM (50) TO (MAXVALUE);
		CREATE TABLE sale_other (gone int, note text, region text NOT NULL, id int NOT NULL);
		ALTER TABLE sale_other DROP gone;
		ALTER TABLE sale ATTACH PARTITION sale_other DEFAULT`

	salesByHash = plainSales + ` PARTITION BY HASH (id);
		CREATE TABLE sale_0 PARTITION OF sale FOR VALUES WITH (MODULUS 2, REMAINDER 0);
		CREATE TABLE sale_1 PARTITION OF sale FOR VALUES WITH (MODULUS 2, REMAINDER 1)`
)

func keyed(layout string) string {
	return strings.Replace(layout, "{key}", ", PRIMARY KEY (id, region)", 1)
}
func keyless(layout string) string { return strings.Replace(layout, "{key}", "", 1) }

// sales fills every partition of every layout.
func sales(first, last int) string {
	return fmt.Sprintf("INSERT INTO sale SELECT n, (ARRAY['north', 'south', 'west'])[1 + n %% 3], 'sale ' || n FROM generate_series(%d, %d) n;", first, last)
}

func TestR7PartitionedTables(t *testing.T) {
	of := func(source, target string) scenario {
		return scenario{schema: source, targetSchema: target, rows: sales(1, 90), changes: []string{
			sales(91, 120) + "UPDATE sale SET note = 'changed' WHERE id % 4 = 0",
			"UPDATE sale SET region = CASE region WHEN 'north' THEN 'west' WHEN 'west' THEN 'south' ELSE 'north' END WHERE id % 5 = 0",
			"UPDATE sale SET id = id + 1001 WHERE id < 20; UPDATE sale SET id = id - 1001 WHERE id > 1010",
			"DELETE FROM sale WHERE id % 7 = 0",
		}}
	}
	scenarios(t, map[string]scenario{
		"alike":          of(keyed(salesByRegion), ""),
		"keyless":        of(keyless(salesByRegion), ""),
		"differently":    of(keyed(salesByRegion), keyed(salesByHash)),
		"only at source": of(keyed(salesByHash), keyed(plainSales)),
		"only at target": of(keyed(plainSales), keyed(salesByRegion)),
	})
}

func TestTruncate(t *testing.T) {
	fill := func(first, last int) string {
		return insert("item", first, last) + ";" + insert("entry", first, last) + ";"
	}
	scenario{schema: createItem + ";" + createEntry, rows: fill(1, 100), changes: []string{
		"TRUNCATE item",
		fill(1, 10) + "TRUNCATE item, entry;" + fill(5, 15),
		"UPDATE item SET name = 'changed'; TRUNCATE entry RESTART IDENTITY; TRUNCATE item; TRUNCATE item;" + fill(1, 3),
		fill(20, 30),
	}}.run(t)
}

func TestTruncateAndCascadesWithForeignKeys(t *testing.T) {
	const family = `
		INSERT INTO parent SELECT generate_series(1, 10);
		INSERT INTO child SELECT n, 1 + n % 10 FROM generate_series(1, 30) n;
		INSERT INTO grandchild SELECT generate_series(1, 30);`
	scenario{
		schema: `
			CREATE TABLE parent (id int PRIMARY KEY);
			CREATE TABLE child (id int PRIMARY KEY, parent int REFERENCES parent ON DELETE CASCADE ON UPDATE CASCADE);
			CREATE TABLE grandchild (child int REFERENCES child ON DELETE SET NULL)`,
		rows: family,
		changes: []string{
			"DELETE FROM parent WHERE id = 1; UPDATE parent SET id = 20 WHERE id = 2",
			"TRUNCATE child CASCADE",
			"TRUNCATE parent CASCADE;" + family,
			"TRUNCATE grandchild",
			"TRUNCATE parent, child, grandchild;" + family,
		},
	}.run(t)
}

func TestTruncateOfOnePartition(t *testing.T) {
	byRegion := []string{
		"TRUNCATE sale_north",
		sales(91, 120) + "TRUNCATE sale_south_high;" + sales(121, 150),
		"TRUNCATE sale_other",
		sales(151, 180) + "TRUNCATE sale_south, sale_other;" + sales(181, 210),
	}
	scenarios(t, map[string]scenario{
		"list, range and default": {schema: keyed(salesByRegion), rows: sales(1, 90), changes: byRegion},
		"keyless":                 {schema: keyless(salesByRegion), rows: sales(1, 90), changes: byRegion},
		"target laid out by hash": {schema: keyed(salesByRegion), targetSchema: keyed(salesByHash), rows: sales(1, 90), changes: byRegion},
		"hash": {schema: keyed(salesByHash), rows: sales(1, 90), changes: []string{
			"TRUNCATE sale_0",
			sales(91, 120) + "TRUNCATE sale_1;" + sales(121, 150),
		}},
		"all partitions": {schema: keyed(salesByRegion), rows: sales(1, 90), changes: []string{"TRUNCATE sale;" + sales(45, 55)}},
	})
}

func TestTargetsTriggersDoNotFire(t *testing.T) {
	scenario{
		schema: createItem + ";" + createEntry + `;
			CREATE FUNCTION note() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN INSERT INTO public.entry VALUES (NEW.id, TG_OP); RETURN NEW; END $$;
			CREATE TRIGGER note AFTER INSERT OR UPDATE ON item FOR EACH ROW EXECUTE FUNCTION note()`,
		rows:    insert("item", 1, 10),
		changes: []string{insert("item", 11, 20), "UPDATE item SET name = 'changed'"},
	}.run(t)
}

func TestTargetWithReorderedAndWiderColumns(t *testing.T) {
	scenario{
		schema:       "CREATE TABLE part (id int PRIMARY KEY, name varchar(10), stock smallint, price numeric(6, 2))",
		targetSchema: "CREATE TABLE part (price numeric(12, 2), gone int, stock bigint, name text, id bigint PRIMARY KEY); ALTER TABLE part DROP gone",
		rows:         "INSERT INTO part VALUES (1, 'bolt', 32767, 9999.99), (2, NULL, NULL, NULL)",
		changes:      []string{"INSERT INTO part VALUES (3, 'nut', -32768, 0.1)", "UPDATE part SET id = -id, stock = stock / 2", "DELETE FROM part WHERE id = -2"},
	}.run(t)
}

const rowSecurity = "ALTER TABLE item ENABLE ROW LEVEL SECURITY; CREATE POLICY even ON item USING (id % 2 = 0)"

func TestR11RowSecurityHidesNothingFromTheOwner(t *testing.T) {
	scenario{
		schema:  createItem + ";" + rowSecurity,
		rows:    insert("item", 1, 10),
		changes: []string{insert("item", 11, 20), "UPDATE item SET name = 'changed'", "DELETE FROM item WHERE id < 5"},
	}.run(t)
}

func TestR11ForcedRowSecurityIsRefused(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	p.both(createItem)
	p.source.exec(insert("item", 1, 10))

	for _, db := range []database{p.source, p.target} {
		db.exec(rowSecurity, "ALTER TABLE item FORCE ROW LEVEL SECURITY")
		db.alter("ALTER ROLE {cdr} NOSUPERUSER")
		p.east.refuses(createGroup, 61, "item", "BYPASSRLS")
		p.wantNothingMade()
		db.alter("ALTER ROLE {cdr} BYPASSRLS")
		db.restoreSuperuser()
	}
	p.replicate()
	p.source.superuser.exec(insert("item", 11, 20), "UPDATE item SET name = 'changed'", "DELETE FROM item WHERE id < 5")
	p.wantEqual()
}
