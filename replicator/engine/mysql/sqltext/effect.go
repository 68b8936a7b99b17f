package sqltext

import "slices"

// Outcome is what a statement does to a table.
type Outcome uint8

// The outcomes.
const (
	// Redefined leaves the rows as they were, but for new columns that are NULL.
	Redefined Outcome = iota
	Truncated
	// Rewritten may leave any rows.
	Rewritten
	// Removed ends the table under its name. If that is empty, it ends all in the database.
	Removed
	// Written is that of a statement which writes rows, in any table. It names none.
	Written
)

// Effect is an Outcome for a table.
type Effect struct {
	Table
	Outcome Outcome
	// Renamed is set if it is Removed, but lives on under another name.
	Renamed bool
	// Keys lists the foreign keys that it gains.
	Keys []ForeignKey
}

// Effects says what a logged statement does. Among rows, only one that writes them is logged for its own sake.
func Effects(ts Tokens, amongRows bool) []Effect {
	if ts.Take("SET STATEMENT") {
		ts.Seek("FOR")
	}
	switch {
	case ts.Take("TRUNCATE TABLE", "TRUNCATE"):
		return []Effect{{Table: ts.Table(), Outcome: Truncated}}
	case ts.Take("DROP TABLE", "DROP TABLES"):
		return dropped(ts)
	case ts.Take("DROP DATABASE", "DROP SCHEMA", "CREATE OR REPLACE DATABASE", "CREATE OR REPLACE SCHEMA"):
		ts.Take("IF EXISTS")
		return []Effect{{Table: Table{Database: ts.Next()}, Outcome: Removed}}
	case ts.Take("CREATE OR REPLACE TABLE"):
		return []Effect{{Table: ts.Table(), Outcome: Removed}}
	case ts.Take("CREATE TABLE"):
		ts.Take("IF NOT EXISTS")
		return []Effect{{Table: ts.Table()}}
	case ts.Take("RENAME TABLE", "RENAME TABLES"):
		return renamed(ts)
	case ts.Take("ALTER TABLE", "ALTER ONLINE TABLE"):
		return altered(ts, Redefined)
	case ts.Take("ALTER IGNORE TABLE", "ALTER ONLINE IGNORE TABLE", "ALTER IGNORE ONLINE TABLE"):
		return altered(ts, Rewritten)
	case ts.Starts("CREATE", "DROP") || !amongRows:
		return nil
	}
	return []Effect{{Outcome: Written}}
}

func dropped(ts Tokens) (effects []Effect) {
	ts.Take("IF EXISTS")
	for _, name := range ts.Split() {
		effects = append(effects, Effect{Table: name.Table(), Outcome: Removed})
	}
	return effects
}

// renamed gives each table's effects in order, so the last tells whether its name is still in use.
func renamed(ts Tokens) (effects []Effect) {
	ts.Take("IF EXISTS")
	for _, pair := range ts.Split() {
		from := pair.Table()
		pair.Seek("TO")
		effects = append(effects, Effect{Table: from, Outcome: Removed, Renamed: true}, Effect{Table: pair.Table(), Outcome: Rewritten})
	}
	return effects
}

func altered(ts Tokens, least Outcome) []Effect {
	ts.Take("IF EXISTS")
	effects := []Effect{{Table: ts.Table(), Outcome: least}}
	if ts.Take("WAIT") {
		ts.Next()
	}
	ts.Take("NOWAIT")
	for _, clause := range ts.Split() {
		switch {
		case keepsRows(clause):
		case !clause.Starts("RENAME COLUMN") && clause.Take("RENAME TO", "RENAME AS", "RENAME"):
			effects = append(effects, Effect{Table: clause.Table(), Outcome: Rewritten})
			effects[0].Outcome, effects[0].Renamed = Removed, true
		case clause.Starts("EXCHANGE", "CONVERT") && clause.Seek("TABLE"):
			effects = append(effects, Effect{Table: clause.Table(), Outcome: Rewritten})
			fallthrough
		default:
			effects[0].Outcome = max(effects[0].Outcome, Rewritten)
		}
		if key, ok := foreignKey(clause); ok {
			effects[0].Keys = append(effects[0].Keys, key)
		}
	}
	return effects
}

// notColumns holds the words after ADD or DROP that begin something other than a column.
var notColumns = []string{"INDEX", "KEY", "UNIQUE", "PRIMARY KEY", "FULLTEXT", "SPATIAL", "CONSTRAINT", "FOREIGN KEY", "CHECK"}

// keepsRows reports whether a clause of ALTER TABLE surely changes no row.
func keepsRows(clause Tokens) bool {
	switch {
	case clause.Take("ADD"):
		return clause.Starts(notColumns...) || clause.Starts("PARTITION") || !fills(clause)
	case clause.Take("DROP"):
		return clause.Starts(notColumns...)
	case clause.Take("ENGINE =", "ENGINE"):
		return len(clause) > 0 && (Token{Text: clause[0].Text}).Is("InnoDB")
	}
	return len(clause) == 0 || clause.Starts("ALTER", "RENAME INDEX", "RENAME KEY", "ALGORITHM", "LOCK", "FORCE", "COMMENT", "AUTO_INCREMENT", "ENABLE KEYS", "DISABLE KEYS",
		"DEFAULT", "CHARACTER SET", "CHARSET", "COLLATE", "ROW_FORMAT", "KEY_BLOCK_SIZE", "STATS_PERSISTENT", "STATS_AUTO_RECALC", "STATS_SAMPLE_PAGES",
		"PARTITION BY", "REMOVE PARTITIONING", "REORGANIZE", "COALESCE", "REBUILD", "OPTIMIZE", "ANALYZE")
}

// fills reports whether new columns may give the old rows a value.
func fills(columns Tokens) bool {
	for i, t := range columns {
		if t.Is("DEFAULT") && !columns[i+1:].Starts("NULL") {
			return true
		}
	}
	return columns.Has("NOT NULL", "AUTO_INCREMENT", "SERIAL", "KEY", "SYSTEM VERSIONING") || timestampAlone(columns)
}

// timestampAlone finds a TIMESTAMP that does not say NULL, to which older settings give a default.
func timestampAlone(columns Tokens) bool { return columns.Has("TIMESTAMP") && !columns.Has("NULL") }

// Mentions reports whether a name occurs, in any case.
func (ts Tokens) Mentions(name string) bool {
	return slices.ContainsFunc(ts, func(t Token) bool { return t.Kind != String && (Token{Text: t.Text}).Is(name) })
}
