package mysql_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/replicator/change"
)

// Neither region nor city is published.
const createPlaces = `
	CREATE TABLE region (code varchar(9) COLLATE utf8mb4_general_ci PRIMARY KEY);
	CREATE TABLE city (region varchar(9) COLLATE utf8mb4_general_ci, n int, PRIMARY KEY (region, n), FOREIGN KEY (region) REFERENCES region (code) ON DELETE CASCADE ON UPDATE CASCADE);
	CREATE TABLE shop (id int PRIMARY KEY, region varchar(9) COLLATE utf8mb4_general_ci, city int, boss int, note text,
		FOREIGN KEY (region, city) REFERENCES city (region, n) ON DELETE SET NULL ON UPDATE CASCADE, FOREIGN KEY (boss) REFERENCES shop (id) ON DELETE CASCADE);
	CREATE TABLE visit (shop int, other int, FOREIGN KEY (shop) REFERENCES shop (id) ON DELETE CASCADE ON UPDATE CASCADE, FOREIGN KEY (other) REFERENCES shop (id) ON DELETE SET NULL ON UPDATE SET NULL)`

func randomWrite(r *rand.Rand) string {
	region := func() string { return fmt.Sprintf("'%c'", "abcABC"[r.IntN(6)]) }
	n := func(limit int) int { return r.IntN(limit) }
	statements := []string{
		"INSERT INTO region VALUES (" + region() + ")", "UPDATE region SET code = " + region() + " WHERE code = " + region(),
		fmt.Sprintf("INSERT IGNORE INTO city VALUES (%s, 0), (%s, 1), (%s, 2)", region(), region(), region()),
		fmt.Sprintf("UPDATE city SET n = %d WHERE n = %d", n(3), n(3)),
		fmt.Sprintf("INSERT INTO shop VALUES (%d, %s, %d, NULL, 'new')", n(12), region(), n(3)),
		fmt.Sprintf("INSERT INTO shop VALUES (%d, NULL, NULL, %d, 'branch')", n(12), n(12)),
		fmt.Sprintf("UPDATE shop SET region = %s, city = %d, note = '%d' WHERE id %% 3 = %d", region(), n(3), n(99), n(3)),
		fmt.Sprintf("UPDATE shop SET boss = %d WHERE id = %d", n(12), n(12)), fmt.Sprintf("UPDATE shop SET id = %d WHERE id = %d", n(12), n(12)),
		fmt.Sprintf("REPLACE INTO shop VALUES (%d, NULL, NULL, NULL, 'again')", n(12)),
		fmt.Sprintf("INSERT IGNORE INTO visit VALUES (%d, %d), (%[1]d, %[2]d), (%[2]d, NULL)", n(12), n(12)),
	}
	if r.IntN(7) == 0 {
		statements = []string{
			"DELETE FROM region WHERE code = " + region(), fmt.Sprint("DELETE FROM city WHERE n = ", n(3)), fmt.Sprint("DELETE FROM shop WHERE id % 5 = ", n(5)), "TRUNCATE visit",
			fmt.Sprintf("SET foreign_key_checks = 0; DELETE FROM shop WHERE id = %d; SET foreign_key_checks = 1", n(12)),
		}
	}
	return statements[r.IntN(len(statements))]
}

// The model knows nothing of foreign keys: it is a list of rows, which the log alone must keep equal to the table.
func TestCascadesAreInTheLog(t *testing.T) {
	t.Parallel()
	s, r := attach(t, newDatabase(t)), rand.New(rand.NewPCG(6, 6))
	write := func(n int) {
		for range n {
			_, _ = s.App.ExecContext(t.Context(), randomWrite(r)) // many break a constraint
		}
	}
	s.exec(createPlaces)
	write(100)
	s.publish("shop", "visit")
	model := map[string][]change.Row{}
	for name := range s.published {
		_, model[name] = s.rows(name)
	}
	changes := 0
	for round := range 12 {
		write(120)
		entries, err := s.tryRead(round%3 != 0)
		s.must(err)
		shapes := map[string]*change.Shape{}
		for _, e := range entries {
			if shapes[e.table] = cmp.Or(shapes[e.table], e.shape); e.table == "shop" && e.shape != shapes[e.table] {
				t.Fatalf("round %d: %v has a shape of its own", round, e)
			}
			rows := model[e.table]
			switch at := slices.IndexFunc(rows, func(row change.Row) bool { return slices.Equal(row, e.before) }); {
			case e.Op == change.Truncate:
				rows = nil
			case e.Op != change.Insert && at < 0:
				t.Fatalf("round %d: %v is of no row that the table had", round, e)
			case at >= 0:
				rows = slices.Delete(rows, at, at+1)
			}
			if e.New != nil {
				rows = append(rows, e.New)
			}
			model[e.table], changes = rows, changes+1
		}
		for name, rows := range model {
			if _, held := s.rows(name); listing(held) != listing(rows) {
				t.Fatalf("round %d: %s holds\n%s\nand the log leads to\n%s", round, name, listing(held), listing(rows))
			}
		}
	}
	if changes < 500 {
		t.Errorf("only %d changes were tried", changes)
	}
}

func listing(rows []change.Row) string {
	var lines []string
	for _, row := range rows {
		lines = append(lines, spell(row))
	}
	return strings.Join(slices.Sorted(slices.Values(lines)), "\n")
}

func TestCascadesAcrossMigrations(t *testing.T) {
	t.Parallel()
	s := attach(t, newDatabase(t))
	const link = "ALTER TABLE child ADD CONSTRAINT link FOREIGN KEY (parent) REFERENCES parent (id) ON DELETE CASCADE"
	s.exec("CREATE TABLE parent (id int PRIMARY KEY); CREATE TABLE child (id int PRIMARY KEY, parent int)",
		"INSERT INTO parent VALUES (1), (2), (3), (4), (5), (6), (7); INSERT INTO child SELECT id, id FROM parent")
	s.publish("child")
	// The copy is made when the key is read of, which is too late for the first delete.
	s.exec(link, "DELETE FROM parent WHERE id = 1")
	s.want("child recopy")
	s.exec("DELETE FROM parent WHERE id = 2", "ALTER TABLE child ADD INDEX (id, parent)", "DELETE FROM parent WHERE id = 3")
	s.want("child delete 2", "child delete 3")
	s.exec("RENAME TABLE parent TO away; DELETE FROM away WHERE id = 7; RENAME TABLE away TO parent")
	s.want("child recopy")
	s.exec("DELETE FROM parent WHERE id = 4", "ALTER TABLE child DROP FOREIGN KEY link")
	s.want("child delete 4")
	s.exec("DELETE FROM parent WHERE id = 5; DELETE FROM child WHERE id = 5")
	s.want("child delete 5")
	s.exec(link, "DELETE FROM parent WHERE id = 6", "ALTER TABLE child DROP FOREIGN KEY link")
	s.want("child recopy")

	other := attach(t, newDatabase(t))
	other.session("CREATE TABLE child (parent int, FOREIGN KEY (parent) REFERENCES " + s.Name + ".parent (id) ON DELETE SET NULL)")
	_, err := other.engine.Describe(t.Context(), []catalog.Table{table("child")}, false)
	wantCode(t, err, catalog.CodeUnsupported, "another database")

	// InnoDB takes this child's 'a' to refer to the parent's 'b'.
	other.exec("CREATE TABLE kinds (k enum('a', 'b') PRIMARY KEY); CREATE TABLE kinded (k enum('x', 'a'), FOREIGN KEY (k) REFERENCES kinds (k) ON DELETE CASCADE)")
	_, err = other.engine.Describe(t.Context(), []catalog.Table{table("kinded")}, false)
	wantCode(t, err, catalog.CodeUnsupported, "labels differently")
}
