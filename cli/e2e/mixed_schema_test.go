package e2e

import "testing"

func TestOtherEnginesMeetPostgresMigrations(t *testing.T) {
	t.Parallel()
	m := newMixed(t, engines...)
	pg := m.dbs[0]
	pg.exec("CREATE TABLE sale (id int PRIMARY KEY, name varchar(5) NOT NULL, note text) PARTITION BY RANGE (id)",
		"CREATE TABLE early PARTITION OF sale FOR VALUES FROM (0) TO (10)", "CREATE TABLE late PARTITION OF sale FOR VALUES FROM (10) TO (20)",
		"CREATE TABLE last PARTITION OF sale FOR VALUES FROM (20) TO (30)", "INSERT INTO sale SELECT n, 'n' || n FROM generate_series(0, 29, 3) n")
	m.exec("CREATE REPLICATE sale "+m.members("TARGET", ":public.sale")+" CREATE TABLES SCHEMA FOLLOW", "START REPLICATE sale")
	m.wait()
	for _, migration := range [][]string{
		{"TRUNCATE early", "INSERT INTO sale VALUES (1, 'again')"},
		{"ALTER TABLE sale RENAME name TO label", "ALTER TABLE sale ADD price numeric(6,2) NOT NULL DEFAULT 1.5, ADD seen timestamptz DEFAULT '2027-01-02 03:04Z'", "INSERT INTO sale VALUES (2, 'new')"},
		{"DROP TABLE last", "UPDATE sale SET note = label"},
	} {
		pg.exec(migration...)
		m.wantEqual("REPLICATE sale", "sale")
	}

	// A wider column is left to the administrator, and the lanes wait for it.
	pg.exec("ALTER TABLE sale ALTER label TYPE varchar(9)", "INSERT INTO sale VALUES (4, 'very long')")
	m.await("SELECT COUNT(DISTINCT errorserv) FROM syscdrerror WHERE errorstmnt LIKE '%a migration that makes column%label%'", "2")
	m.dbs[1].exec("ALTER TABLE sale MODIFY label varchar(9) NOT NULL")
	if err := m.dbs[2].transact(t.Context(), "ALTER TABLE sale RENAME label TO short", "ALTER TABLE sale ADD label varchar(9)", "UPDATE sale SET label = short", "ALTER TABLE sale DROP short"); err != nil {
		t.Fatal(err)
	}
	m.wantEqual("REPLICATE sale", "sale")
	m.wantNoSpools()
}
