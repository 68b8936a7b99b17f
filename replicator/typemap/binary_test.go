package typemap

import (
	"fmt"
	"testing"

	"cdr.example/cdr/cli/sandbox/sandboxtest"
)

// PostgreSQL itself gives each value in both spellings, alone and in arrays.
func TestBinaryValuesAreSpelledAsPostgresDoes(t *testing.T) {
	db := sandboxtest.Database(t, sandboxtest.Cluster(t), "db")
	const random = "(random() - 0.5) * 10 ^ (n % 24 - 12)"
	for name, values := range map[string][2]string{
		Bool:        {"{t,f}", "n % 2 = 0"},
		Int2:        {"{-32768,32767}", "n"},
		Int8:        {"{-9223372036854775808}", "n"},
		Numeric:     {"{0,0.000,-0.5,10000,1e40,0.00001,12345.678,NaN,Infinity,-Infinity}", "round((" + random + ")::numeric, n % 17)"},
		Float4:      {"{0,-0,NaN,Infinity,-Infinity,100000,1000000,0.0001,0.00001}", "(random() - 0.5) * 10 ^ (n % 14 - 7)"},
		Float8:      {"{0,-0,NaN,1e14,1e15,0.0001,0.00001,5e-324}", random},
		Text:        {`{"","a b",NULL,"NULL","null","{","\"\\",é}`, "n::text"},
		Bytea:       {`{"\\x","\\x00ff"}`, "n::text::bytea"},
		Date:        {"{0044-03-15 BC,infinity,-infinity,12345-01-01}", "'2000-01-01'::date + ((random() - 0.5) * 3e6)::int"},
		Timestamp:   {"{infinity,0001-01-01 BC}", "'2000-01-01'::timestamp + (random() - 0.5) * interval '9000 years' + random() * interval '1s'"},
		Timestamptz: {"{-infinity,0044-03-15 12:00+01 BC}", "now() - random() * interval '90 years'"},
		Time:        {"{00:00,24:00,12:34:56.000001}", "'00:00'::time + random() * interval '1 day'"},
		"timetz":    {"{00:00+00,12:00:01.5-03:30,12:00+05:00:01}", "localtime::timetz"},
		"interval":  {"{0,1 day,-1 day +1 hour,1 year -2 days,-1 mon 1 day -1 sec,100 hours}", "make_interval(0, n % 27 - 13, 0, n % 5 - 2, n % 3 - 1, 0, n % 2 * random())"},
		UUID:        {"{}", "gen_random_uuid()"},
		JSONB:       {`{"{\"b\":1,\"a\":[]}"}`, "to_jsonb(n)"},
		"inet":      {"{10.0.0.1,10.0.0.1/8,::,::1,::1.2.3.4,::ffff:1.2.3.4,2001:db8::1/64,1:0:2:3:4:5:6:7}", "'1.0.0.0'::inet + n"},
		"cidr":      {"{10.0.0.0/8,10.0.0.1/32,2001:db8::/32}", "'1.0.0.0/8'"},
		"macaddr":   {"{08:00:2b:01:02:03}", "'000000000000'"},
		"varbit":    {`{"",1,101010101}`, "n::bit(11)"},
	} {
		var send string
		sandboxtest.Must(t, db.App.QueryRow("SELECT typsend::text FROM pg_type WHERE typname = $1", name).Scan(&send))
		rows, err := db.App.Query(fmt.Sprintf(`
			WITH v AS MATERIALIZED (SELECT unnest($1::%[1]s[]) v FROM setseed(0.5), set_config('timezone', 'UTC', true) UNION ALL SELECT (%[2]s)::%[1]s FROM generate_series(1, 300) n)
			SELECT '', format('%%s', v), %[3]s(v) FROM v WHERE v IS NOT NULL
			UNION ALL SELECT '_', a::text, array_send(a) FROM (
				SELECT $1::%[1]s[] UNION ALL SELECT array_fill(v, '{2,1}', '{0,1}') FROM v UNION ALL SELECT '{}') arrays(a)`, name, values[1], send), values[0])
		sandboxtest.Must(t, err)
		for rows.Next() {
			var prefix, want string
			var value []byte
			sandboxtest.Must(t, rows.Scan(&prefix, &want, &value))
			decode := decoderOf(Plain(prefix + name))
			if got, ok := decode(nil, value); !ok || string(got) != want {
				t.Errorf("%s%s: got %s, want %s", prefix, name, got, want)
			}
			for cut := range value {
				decode(nil, value[:cut]) // a short value must not panic
			}
			if family := FamilyOf(Plain(name)); prefix == "" && family != Others && !Natural(Plain(name), []byte(want)) {
				t.Errorf("%s: %s is not natural", name, want)
			}
		}
		sandboxtest.Must(t, rows.Err())
	}
}
