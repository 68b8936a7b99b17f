package link

import (
	"cmp"
	"fmt"
	"slices"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/queue"
	"cdr.example/cdr/replicator/change"
)

// A leaf passes nothing on, so it is sent only the frames that concern it, and heartbeats.
// Each names as its Prev the last one that it was sent, unless frames are really missing.

// forLeaf returns the frames that a leaf is to get of some entries.
func (s *sender) forLeaf(o *outlook, entries []queue.Entry) (frames [][]byte, err error) {
	awaited := false
	for i, entry := range entries {
		parted, err := s.sorter.part(entry)
		if err != nil {
			return nil, err
		}
		_, concerned := parted.TablesOf(s.to.id)
		follows := parted.Prev == s.held
		// Of many heartbeats, only the last is of use.
		if awaited, s.held = awaited || parted.Awaited, entry.Seq; follows && !concerned && !parted.Common && (!awaited || i < len(entries)-1) {
			continue
		}
		data, err := s.partFor(o, parted, entry.Data)
		if err == nil {
			data, err = s.relabel(o, data, follows)
		}
		if err != nil {
			return nil, err
		}
		frames, awaited, s.sent = append(frames, data), false, entry.Seq
	}
	return frames, nil
}

// partFor drops from a frame what is not the leaf's, and packs it for the link.
func (s *sender) partFor(o *outlook, parted *change.Parted, data []byte) ([]byte, error) {
	if parted.Common {
		return s.prepare(o, data)
	}
	tables, concerned := parted.TablesOf(s.to.id)
	tables = slices.DeleteFunc(slices.Clone(tables), func(i int) bool { return !o.replicates[parted.Tables[i].Replicate] })
	encode := func() ([]byte, error) {
		out, err := parted.Only(tables)
		if err != nil {
			return nil, err
		}
		return out.Encode(s.codec)
	}
	switch {
	case parted.Copy != nil && !concerned:
		return (&change.Frame{Number: parted.Number, Prev: parted.Prev, Last: parted.Last}).Encode(s.codec)
	case parted.Copy != nil:
		return s.prepare(o, data)
	case len(tables) == len(parted.Tables) && parted.Packed(s.codec):
		return data, nil
	case !slices.ContainsFunc(tables, func(i int) bool { return parted.Tables[i].To.Several() }):
		return encode()
	}
	return s.filtered.get(variant{s.origin, parted.Number, s.codec, fmt.Sprint(tables)}, len(data), encode)
}

// relabel makes a frame follow the last that was sent, and takes out the servers of which the leaf knows nothing.
func (s *sender) relabel(o *outlook, data []byte, follows bool) ([]byte, error) {
	frame, err := s.decoder.Decode(data)
	if err != nil {
		return nil, err
	}
	if follows {
		frame.Prev = s.sent
	}
	for i := range frame.Tables {
		t := &frame.Tables[i]
		r, _ := o.leaf.Replicate(t.Replicate)
		t.To = cmp.Or(t.To.At(s.to.id), t.To)
		t.Seen = t.Seen.Only(func(site catalog.ID) bool { _, known := r.SiteWithID(site); return known })
	}
	// A device hears of no generation that only other devices have caused, and must not wait for it.
	for i, e := range frame.Events {
		if r, known := o.leaf.Replicate(e.Replicate); known && slices.ContainsFunc(r.Members, catalog.Member.Device) {
			frame.Events[i].Generation = min(e.Generation, r.Generation)
		}
	}
	return frame.Encode(s.codec)
}
