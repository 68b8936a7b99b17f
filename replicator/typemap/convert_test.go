package typemap

import (
	"errors"
	"math/big"
	"strconv"
	"testing"

	"pgregory.net/rapid"

	"cdr.example/cdr/replicator/change"
)

const unfit = "does not fit"

func converted(t rapid.TB, from change.Column, value string, to change.Column, key bool) string {
	t.Helper()
	c, err := NewConversion(from, change.Portable, to)
	if err != nil {
		t.Fatal(err)
	}
	c.Key = key
	out, err := c.Append([]byte("before"), []byte(value))
	if _, isUnfit := errors.AsType[*Unfit](err); isUnfit {
		return unfit
	}
	return string(out[len("before"):])
}

func stray(class Class, payload string) string {
	return string(AppendStray(nil, class, []byte(payload)))
}

func TestValuesPassWholeOrNotAtAll(t *testing.T) {
	text, anything, double := Plain(Text), Plain(Any), Plain(Float8)
	for _, c := range []struct {
		from  change.Column
		value string
		to    change.Column
		want  string
	}{
		{Plain(Int8), "32767", Plain(Int2), "32767"},
		{Plain(Int8), "32768", Plain(Int2), unfit},
		{Plain(Int8), "1", Plain(Bool), "t"},
		{Plain(Int8), "2", Plain(Bool), unfit},
		{Plain(Bool), "f", Plain(Int4), "0"},
		{Plain(Int8), "9007199254740993", double, unfit},
		{Plain(Int8), "1152921504606846976", double, "1.152921504606847e+18"},
		{double, "1.152921504606847e+18", Plain(Int8), "1152921504606846976"},
		{double, "1.5", Plain(Int8), unfit},
		{double, "0.99", Decimal(10, 2), "0.99"},
		{double, "0.30000000000000004", Decimal(10, 2), unfit},
		{double, "0.1", Plain(Float4), unfit},
		{double, "-0", Plain(Float4), "-0"},
		{double, "NaN", Plain(Int4), unfit},
		{double, "Infinity", Decimal(10, 2), unfit},
		{Plain(Float4), "0.1", double, "0.10000000149011612"},
		{Plain(Float4), "0.10000000149011612", text, "0.1"},
		{Plain(Numeric), "1.100", Decimal(4, 2), "1.10"},
		{Plain(Numeric), "1.105", Decimal(4, 2), unfit},
		{Plain(Numeric), "100", Decimal(4, 2), unfit},
		{Plain(Numeric), "1200", Decimal(2, -2), "1200"},
		{Plain(Numeric), "1210", Decimal(2, -2), unfit},
		{Plain(Numeric), "0.12345678901234567890", double, unfit},
		{text, "007", Plain(Int4), unfit},
		{text, "", Plain(Int4), unfit},
		{text, "1e3", Plain(Int4), "1000"},
		{text, "ééé", Sized(Varchar, 3), "ééé"},
		{text, "abc ", Sized(Varchar, 3), unfit},
		{Sized(Varchar, 3), "abcd", Sized(Varchar, 3), unfit},
		{text, "a ", Sized(Char, 3), unfit},
		{Sized(Char, 3), "a  ", text, "a"},
		{text, "2020-02-30", Plain(Date), unfit},
		{text, "2020-02-03T04:05Z", Plain(Timestamp), "2020-02-03 04:05:00"},
		{text, "2020-02-03 04:05:06.120000000+0200", Plain(Timestamptz), "2020-02-03 02:05:06.12+00"},
		{text, "2020-02-03 04:05:06.1234567", Plain(Timestamp), unfit},
		{Plain(Timestamp), "2020-02-03 04:05:06.5", Sized(Timestamp, 0), unfit},
		{Plain(Timestamp), "2020-02-03 00:00:00", Plain(Date), "2020-02-03"},
		{Plain(Timestamp), "1920-02-03 00:00:01", Plain(Date), unfit},
		{Plain(Timestamp), "infinity", Plain(Date), "infinity"},
		{Plain(Time), "04:05:06.05", Sized(Time, 1), unfit},
		{text, "{", Plain(JSONB), unfit},
		{text, "A0EEBC999C0B4EF8BB6D6BB9BD380A11", Plain(UUID), "a0eebc99-9c0b-4ef8-bb6d-6bb9bd380a11"},
		{Plain(Bytea), `\xff`, text, unfit},
		{Plain(Int4), stray(String, "abc"), Plain(Int4), unfit},
		{Plain(Int4), stray(Real, "2"), Plain(Int4), "2"},
		{Plain(Date), stray(String, "0000-00-00"), Plain(Date), unfit},
		{Plain(Timestamp), stray(Integer, "1700000000"), Plain(Timestamp), unfit},
		{anything, stray(Blob, "ab"), Plain(Bytea), `\x6162`},
		{Plain(Bool), "t", anything, stray(Integer, "1")},
		{Plain(Numeric), "1.10", anything, stray(String, "1.10")},
	} {
		if got := converted(t, c.from, c.value, c.to, false); got != c.want {
			t.Errorf("%q from %s to %s: got %q, want %q", c.value, Name(c.from), Name(c.to), got, c.want)
		}
	}
}

func TestKeysNeverMerge(t *testing.T) {
	for value, want := range map[string]string{"2020-02-03 00:00:00": "2020-02-03 00:00:00", "2020-02-03": unfit} {
		if got := converted(t, Plain(Text), value, Plain(Timestamp), true); got != want {
			t.Errorf("%q: got %q, want %q", value, got, want)
		}
	}
}

func TestTypesThatDoNotMapAreRefused(t *testing.T) {
	for _, pair := range [][2]change.Column{
		{Plain("int4range"), Plain(Text)}, {Plain(Date), Plain(Int4)}, {Plain(Time), Plain(Timestamp)}, {Plain(Text), {Type: "interval", Modifier: 3}},
	} {
		if _, err := NewConversion(pair[0], change.Text, pair[1]); err == nil {
			t.Errorf("%s maps to %s", Name(pair[0]), Name(pair[1]))
		}
	}
}

// Exact fractions are the model: a number passes if and only if the other type has one that equals it.
func TestDecimalsAgreeWithFractions(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		value := rapid.StringMatching(`-?(0|[1-9][0-9]{0,6})(\.[0-9]{1,4})?(e-?[0-9])?`).Draw(t, "value")
		precision, scale := rapid.IntRange(1, 9).Draw(t, "precision"), rapid.IntRange(-3, 11).Draw(t, "scale")
		exact, _ := new(big.Rat).SetString(value)
		unit, _ := new(big.Rat).SetString("1e" + strconv.Itoa(scale))
		limit, _ := new(big.Rat).SetString("1e" + strconv.Itoa(precision))
		units, want := new(big.Rat).Mul(exact, unit), unfit
		if units.IsInt() && new(big.Rat).Abs(units).Cmp(limit) < 0 {
			want = exact.FloatString(max(scale, 0))
		}
		if got := converted(t, Plain(Text), value, Decimal(precision, scale), false); got != want {
			t.Fatalf("got %q, want %q", got, want)
		}
	})
}

func TestLikenessSeesValuesAndNotSpellings(t *testing.T) {
	for _, c := range []struct {
		a, b   change.Column
		x, y   string
		differ bool
	}{
		{Plain(Numeric), Decimal(65, 30), "1.10", "1.100000", false},
		{Plain(Numeric), Plain(Numeric), "10", "1", true},
		{Plain(Text), Plain(Timestamp), "2020-01-01T10:00Z", "2020-01-01 10:00:00", false},
		{Plain(JSONB), Plain(Text), `{"a": 100, "b": [1]}`, `{"b":[1.0],"a":1e2}`, false},
		{Plain(JSONB), Plain(Text), `{"a": 1}`, `{"a": "1"}`, true},
		{Plain(Text), Plain(Text), "a", "a ", true},
		{Plain(Any), Plain(Any), stray(Integer, "1"), stray(String, "1"), true},
		{Plain(Date), Plain(Date), stray(String, "soon"), stray(String, "later"), true},
		{Plain(Float4), Plain(Float8), "0.1", "0.10000000149011612", false},
	} {
		shapes := [2]*change.Shape{{Columns: []change.Column{c.a}, Format: change.Portable}, {Columns: []change.Column{c.b}, Format: change.Portable}}
		likeness, err := NewLikeness(shapes[0], Common(shapes[0], shapes[1]))
		back, backErr := NewTranslation(shapes[1], shapes[0])
		if err = errors.Join(err, backErr); err != nil {
			t.Fatal(err)
		}
		x, y := change.Row(nil).Append([]byte(c.x)), back.Carry(nil, change.Row(nil).Append([]byte(c.y)))
		if differ := string(likeness.Append(nil, x)) != string(likeness.Append(nil, y)); differ != c.differ {
			t.Errorf("%q and %q: differ is %v", c.x, c.y, differ)
		}
	}
}
