package typemap

import (
	"bytes"
	"strconv"
)

// Two keys must never become one, and a key that comes back must find its row. So of all
// the values that convert to the same, only one may be a key: the one that the reverse gives.

// appendKey is convert for a Key. Value is as it was sent, and text and from are what read makes of it.
func (c *Conversion) appendKey(dst, value, text []byte, from dataType) (_ []byte, ok bool) {
	untyped := c.from.family == Anything
	if c.to.family == Anything && !untyped {
		return toUntypedKey(dst, text, from)
	}
	out, ok := convert(dst, text, from, c.to)
	switch {
	case !ok, c.to.family == Anything:
		return out, ok
	case untyped:
		back, ok := toUntypedKey(nil, out[len(dst):], c.to)
		return out, ok && bytes.Equal(back, value)
	case (from.family == Blobs) != (c.from.family == Blobs):
		return out, false
	}
	return out, from.family != Texts || c.to.family <= Texts || c.to.family == Blobs || bytes.Equal(out[len(dst):], unpadded(text, from))
}

// toUntypedKey is toStray, but takes text that is spelled as an integer for one: elsewhere such a key is held as text.
func toUntypedKey(dst, text []byte, from dataType) (_ []byte, ok bool) {
	if n, err := strconv.ParseInt(string(text), 10, 64); err == nil && from.family != Floats && strconv.FormatInt(n, 10) == string(text) {
		return AppendStray(dst, Integer, text), true
	}
	return toStray(dst, text, from)
}
