package link

import (
	"sync"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/replicator/change"
)

// sharedBytes bounds the frames from which the kept results of filtering were made.
const sharedBytes = 8 << 20

// filtered keeps the last frames that were filtered or repacked, so that the many
// neighbours that get the same of a frame share the work. It is safe for concurrent use.
type filtered struct {
	mu     sync.Mutex
	frames map[variant]func() ([]byte, error)
	bytes  int
}

// variant is a frame as some neighbours get it.
type variant struct {
	origin catalog.Site
	number uint64
	codec  change.Codec
	// hidden says which tables it lacks.
	hidden string
}

func (f *filtered) get(v variant, size int, encode func() ([]byte, error)) ([]byte, error) {
	f.mu.Lock()
	result := f.frames[v]
	if result == nil {
		if f.bytes += size; f.frames == nil || f.bytes > sharedBytes {
			f.frames, f.bytes = map[variant]func() ([]byte, error){}, size
		}
		result = sync.OnceValues(encode)
		f.frames[v] = result
	}
	f.mu.Unlock()
	return result()
}

// prepare drops from a frame what no server behind the link takes part in, and packs it
// for the link. If there is nothing to drop, the frame's rows are not even unpacked.
func (s *sender) prepare(o *outlook, data []byte) ([]byte, error) {
	frame, err := s.decoder.Decode(data)
	if err != nil {
		return nil, err
	}
	to := change.Audience{
		Includes: func(server catalog.ID) bool { return o.cat.NextHop(o.self, server) == s.to.id },
		Receives: func(replicate catalog.ID) bool { return o.replicates[replicate] },
	}
	encode := func() ([]byte, error) {
		out, err := frame.For(to)
		if err != nil || out == frame && frame.Packed(s.codec) {
			return data, err
		}
		return out.Encode(s.codec)
	}
	hidden, whole := make([]byte, len(frame.Tables)), true
	for i, table := range frame.Tables {
		if frame.Hides(table, to) {
			hidden[i], whole = 1, false
		}
	}
	if len(frame.Events) > 0 || frame.Gap != "" || whole && frame.Packed(s.codec) {
		return encode()
	}
	return s.filtered.get(variant{s.origin, frame.Number, s.codec, string(hidden)}, len(data), encode)
}
