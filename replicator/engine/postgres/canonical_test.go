package postgres_test

import (
	"fmt"
	"testing"

	"cdr.example/cdr/cli/sandbox/sandboxtest"
	"cdr.example/cdr/replicator/change"
	"cdr.example/cdr/replicator/engine"
)

// The database itself says which keys are equal, and spells each in both formats.
func TestCanonicalKeysAreEqualExactlyWhenTheDatabaseSaysSo(t *testing.T) {
	db := sandboxtest.Database(t, sandboxtest.Cluster(t), "db")
	sandboxtest.Exec(t, db.Superuser, "CREATE EXTENSION citext")
	opened, err := open(t, db.CDR.URL())
	sandboxtest.Must(t, err)
	for name, values := range map[string]string{
		"numeric":     "{1,1.0,1.00000,0,0.000,-0.5,10000,10000.0,0.00010,1e-4,12345.678,NaN}",
		"bpchar":      `{a,"a ","a  ",A,""," "}`,
		"citext":      "{a,A,é,É,b}",
		"text":        `{a,A,"a ",""}`,
		"int2":        "{0,-1,300}",
		"int8":        "{0,-1,9223372036854775807}",
		"oid":         "{0,4294967295}",
		"bool":        "{t,f}",
		"uuid":        "{a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11,A0EEBC999C0B4EF8BB6D6BB9BD380A11,00000000-0000-0000-0000-000000000000}",
		"bytea":       `{"\\x","\\x00ff"}`,
		"date":        "{2020-02-29,0044-03-15 BC,infinity,12345-01-01}",
		"time":        "{00:00,24:00,12:34:56.000001}",
		"timestamp":   "{2020-02-29 01:02:03.456,0044-03-15 BC,-infinity}",
		"timestamptz": "{2020-01-01 12:00+00,2020-01-01 13:00+01,0044-03-15 BC,infinity}",
		"inet":        "{10.0.0.1,10.0.0.1/8,::1,::ffff:1.2.3.4}",
		"cidr":        "{10.0.0.0/8,10.0.0.1/32}",
		"macaddr":     "{08:00:2b:01:02:03,08002b010203}",
	} {
		var send string
		sandboxtest.Must(t, db.App.QueryRow("SELECT typsend::text FROM pg_type WHERE typname = $1", name).Scan(&send))
		rows, err := db.App.Query(fmt.Sprintf(
			"SELECT dense_rank() OVER (ORDER BY v), format('%%s', v), %s(v) FROM set_config('timezone', 'UTC', true), unnest($1::%s[]) v", send, name), values)
		sandboxtest.Must(t, err)
		ranks, keys := map[string]int{}, map[int]string{}
		for rows.Next() {
			var rank int
			var spelled [2][]byte
			sandboxtest.Must(t, rows.Scan(&rank, &spelled[change.Text], &spelled[change.PostgresBinary]))
			for format, value := range spelled {
				canonical, err := opened.Canonical(t.Context(), engine.Subject{}, &change.Shape{Columns: []change.Column{{Type: name}}, KeyLen: 1, Format: change.Format(format)})
				sandboxtest.Must(t, err)
				key := string(canonical(nil, change.Row(nil).Append(value)))
				if other, seen := ranks[key]; seen && other != rank || keys[rank] != "" && keys[rank] != key {
					t.Errorf("%s %s in format %d is %x, and its equals are %x", name, spelled[change.Text], format, key, keys[rank])
				}
				ranks[key], keys[rank] = rank, key
			}
		}
		sandboxtest.Must(t, rows.Err())
	}
}
