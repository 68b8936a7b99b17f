package bench

// mariaLoads are smallTransactions in MariaDB's SQL.
var mariaLoads = []load{
	inMariaDB(tpcbLoad, mariaPgbenchTables, mariaPgbenchSeed, mariaPgbenchTransaction),
	inMariaDB(insertsLoad, mariaOrdersTable, "", "INSERT INTO orders VALUES ("+mariaOrderValues+")"),
	inMariaDB(updatesLoad, mariaOrdersTable, "INSERT INTO orders SELECT "+mariaOrderValues+" FROM (SELECT seq AS i FROM seq_1_to_:rows) numbers",
		"UPDATE orders SET total = RAND() * 1000, changed = SYSDATE(6) WHERE id = chosen"),
}

// inMariaDB gives a load other SQL. Its body is as for eachCommitted.
func inMariaDB(l load, tables, seed, body string) load {
	l.tables, l.seed, l.catchUpGoal = tables, seed, ratioAtLeast(2)
	l.work = `BEGIN NOT ATOMIC DECLARE chosen, amount int;
		FOR i IN 1..:count DO
			SET chosen = 1 + CRC32(i) % :rows, amount = FLOOR(RAND() * 10001) - 5000;
			START TRANSACTION; ` + body + `; COMMIT;
		END FOR;
	END`
	return l
}

const (
	mariaOrdersTable = `CREATE TABLE orders (
		id bigint PRIMARY KEY, customer int NOT NULL, total decimal(10, 2) NOT NULL, reference varchar(40) NOT NULL, changed timestamp(6) NOT NULL DEFAULT 0)`
	mariaOrderValues = "i, CRC32(i) & 1048575, (CRC32(i + 7) & 131071) / 100, MD5(i), FROM_UNIXTIME(1700000000 + i + (CRC32(i + 1) & 1048575) * 0.000001)"

	mariaPgbenchTables = `
		CREATE TABLE pgbench_branches (bid int PRIMARY KEY, bbalance int, filler char(88));
		CREATE TABLE pgbench_tellers (tid int PRIMARY KEY, bid int, tbalance int, filler char(84));
		CREATE TABLE pgbench_accounts (aid int PRIMARY KEY, bid int, abalance int, filler char(84));
		CREATE TABLE pgbench_history (hid bigint PRIMARY KEY, tid int, bid int, aid int, delta int, mtime datetime(6), filler char(22))`
	mariaPgbenchSeed = `
		INSERT INTO pgbench_branches SELECT seq, 0, NULL FROM seq_1_to_5;
		INSERT INTO pgbench_tellers SELECT seq, (seq - 1) DIV 10 + 1, 0, NULL FROM seq_1_to_50;
		INSERT INTO pgbench_accounts SELECT seq, (seq - 1) * 5 DIV :rows + 1, 0, '' FROM seq_1_to_:rows`
	mariaPgbenchTransaction = `
		BEGIN DECLARE teller int DEFAULT 1 + FLOOR(RAND() * 50); DECLARE branch int DEFAULT 1 + FLOOR(RAND() * 5);
			UPDATE pgbench_accounts SET abalance = abalance + amount WHERE aid = chosen;
			UPDATE pgbench_tellers SET tbalance = tbalance + amount WHERE tid = teller;
			UPDATE pgbench_branches SET bbalance = bbalance + amount WHERE bid = branch;
			INSERT INTO pgbench_history VALUES (i, teller, branch, chosen, amount, SYSDATE(6), NULL);
		END`
)
