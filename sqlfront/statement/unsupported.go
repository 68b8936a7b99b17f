package statement

import (
	"slices"

	"cdr.example/cdr/catalog"
)

// These are the words of the replication language that this version does not
// carry out. They are refused as unsupported rather than as bad syntax.
var (
	unsupportedStatements = []string{
		"ALTER SERVER", "ALTER REPLICATE", "ALTER GROUP", "ALTER ENTRY", "DISCARD ENTRY",
		"START REPLICATION", "STOP REPLICATION", "SHOW CREATE DOMAIN",
		"SUSPEND REPLICATE", "SUSPEND GROUP", "SUSPEND APPLY", "RESUME REPLICATE", "RESUME GROUP", "RESUME APPLY",
		"CHECK REPLICATE", "CHECK GROUP", "SYNC REPLICATE", "SYNC GROUP", "CANCEL JOB", "REPAIR TRANSACTION",
		"REVIEW ERRORS", "PRUNE ERRORS", "SIGNAL EVENT", "CREATE CLIENT", "DROP CLIENT",
	}
	unsupportedOptions = []string{
		"CONFLICT IGNORE", "CONFLICT DELETEWINS", "CONFLICT TIMESTAMP", "CONFLICT PROCEDURE", "SCOPE TRANSACTION",
		"ATS", "RIS", "FIRE TRIGGERS", "CANONICAL", "PARALLEL", "EVERY", "AT", "SCHEMA FOLLOW", "SCHEMA HOLD",
		"DELTA", "SEQUENCE STEP", "ON EVENT", "STARTING", "CYCLE", "BATCH", "BEFORE SEND", "BEFORE APPLY", "AFTER APPLY",
		"AS", "RECEIVE WHERE", "TYPE", "COMPUTE", "KEY", "SEND",
	}
	// unsupportedClauses is keyed by the head of a form.
	unsupportedClauses = map[string][]string{
		"CREATE SERVER": {
			"NONROOT", "LEAF", "IDLE TIMEOUT", "ATS DIRECTORY", "RIS DIRECTORY", "SEND DIRECTORY", "RECEIVE DIRECTORY",
			"WHEN FULL", "SET", "TAG", "DATES", "SEND DATES", "RECEIVE DATES",
		},
		"CREATE REPLICATE": slices.Concat(unsupportedOptions, []string{"FOR PROCEDURE"}),
		"CREATE GROUP":     slices.Concat(unsupportedOptions, []string{"(", "TRANSLATE KEYS"}),
		"SUSPEND":          {"FROM"},
		"RESUME":           {"FROM"},
		"START":            {"ON"},
		"STOP":             {"ON"},
	}
)

func (c *cursor) refuseUnsupported() error {
	phrase, ok := c.seesAny(unsupportedStatements)
	if c.sees("EXPLAIN") {
		phrase, ok = "EXPLAIN of a replication statement", true
	}
	if !ok {
		return nil
	}
	return catalog.Errorf(catalog.CodeUnsupported, "%s is not supported by this version of cdr", phrase)
}
