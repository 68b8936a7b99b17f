package sqlite

import "cdr.example/cdr/replicator/engine/sqldb"

// desk checks the client's name in a trigger, since a client's connection need not enforce foreign keys.
var desk = sqldb.DeskSyntax{
	Clients: "cdr_clients", Entries: "cdr_iqueue", Entered: "CAST(round((entered - 2440587.5) * 86400000) AS INTEGER) * 1000",
	Create: []string{
		`CREATE TABLE IF NOT EXISTS cdr_clients (name TEXT COLLATE NOCASE PRIMARY KEY, owner TEXT NOT NULL)`,
		`CREATE TABLE IF NOT EXISTS cdr_iqueue (
			mid TEXT COLLATE NOCASE NOT NULL, tabname TEXT NOT NULL, op TEXT NOT NULL, data TEXT NOT NULL,
			id INTEGER PRIMARY KEY AUTOINCREMENT, entered REAL NOT NULL DEFAULT (julianday()), error TEXT, detail TEXT)`,
		`CREATE INDEX IF NOT EXISTS cdr_iqueue_mid ON cdr_iqueue (mid)`,
		`CREATE TRIGGER IF NOT EXISTS cdr_iqueue_client BEFORE INSERT ON cdr_iqueue WHEN NOT EXISTS (SELECT 1 FROM cdr_clients WHERE name = NEW.mid)
			BEGIN SELECT RAISE(ABORT, 'this database has no such client: define it with CREATE CLIENT'); END`,
	},
}
