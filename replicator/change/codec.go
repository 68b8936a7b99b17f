package change

import (
	"fmt"
	"slices"
	"sync"

	"github.com/klauspost/compress/s2"
	"github.com/klauspost/compress/zstd"
)

// Codec says how a frame's body is packed. The numbers are part of the frame format.
type Codec uint8

// The codecs. Capture stores frames Fast, and most links pass them on as they are.
const (
	Plain Codec = iota
	Fast
	Tight
)

// smallBody is the size below which packing does not pay.
const smallBody = 512

var (
	// With valid options, neither constructor can fail.
	tightEncoder = sync.OnceValue(func() *zstd.Encoder { e, _ := zstd.NewWriter(nil); return e })
	tightDecoder = sync.OnceValue(func() *zstd.Decoder { d, _ := zstd.NewReader(nil, zstd.WithDecoderMaxMemory(maxBody)); return d })
)

// maxBody is more than a piece of a transaction and the largest row take.
const maxBody = 4<<30 - 1

// Packed reports whether Encode with a codec would leave the body as it is.
func (f *Frame) Packed(codec Codec) bool {
	return f.codec == codec || f.codec == Plain && len(f.body) < smallBody
}

func (f *Frame) appendBody(data []byte, codec Codec) ([]byte, error) {
	if f.Packed(codec) {
		return append(append(data, byte(f.codec)), f.body...), nil
	}
	body, err := f.codec.expand(f.body)
	if err != nil {
		return nil, err
	}
	switch bound := s2.MaxEncodedLen(len(body)); {
	case codec == Tight:
		return tightEncoder().EncodeAll(body, append(data, byte(Tight))), nil
	case codec == Fast && bound > 0:
		data = slices.Grow(append(data, byte(Fast)), bound)
		return data[:len(data)+len(s2.Encode(data[len(data):][:bound], body))], nil
	}
	return append(append(data, byte(Plain)), body...), nil
}

func (c Codec) expand(packed []byte) (body []byte, err error) {
	switch c {
	case Plain:
		return packed, nil
	case Fast:
		body, err = s2.Decode(nil, packed)
	case Tight:
		body, err = tightDecoder().DecodeAll(packed, nil)
	default:
		err = errDamaged
	}
	if err != nil {
		return nil, fmt.Errorf("unpack frame: %w", err)
	}
	return body, nil
}
