package refresh

import (
	"context"
	"slices"

	"cdr.example/cdr/catalog"
	"cdr.example/cdr/replicator/change"
	"cdr.example/cdr/replicator/compare"
)

const (
	// A round has at most keyedRound suspects, or in a table with no key, which each round reads whole, keylessRound.
	keyedRound   = 4000
	keylessRound = 100000
	// maxLooks is how often a row that is being written is looked at.
	maxLooks = 5
	// maxRefused is how many rows that the target refuses are kept for another try, and maxEvicted how many evictions are remembered.
	maxRefused = 256
	maxEvicted = 1 << 16
)

// suspects holds the keys that are still to be decided.
type suspects struct {
	queue []change.Row
	// looks says of each of them, and of those in the current round, how often it has been left undecided.
	looks map[string]int
	// evicted holds the keys whose rows were deleted to free a unique value.
	evicted map[string]bool
	// fit, if not zero, is how many rows like the last fit in a round.
	fit int
	// caughtUp is set once the target has been waited for, before the first round.
	caughtUp bool
	// window is nil until the first round.
	window  *window
	unwatch func()
}

func (s *suspects) suspect(key change.Row, looks int) {
	if _, queued := s.looks[string(key)]; queued {
		return
	}
	if s.looks == nil {
		s.looks = map[string]int{}
	}
	s.queue, s.looks[string(key)] = append(s.queue, key), looks
}

func (p *pass) roundKeys() int {
	if p.own.KeyLen == 0 {
		return keylessRound
	}
	return keyedRound
}

// drain has suspects decided until no more than some are left.
func (p *pass) drain(ctx context.Context, left int) error {
	for len(p.queue) > left {
		n := min(len(p.queue), p.roundKeys())
		if p.fit > 0 {
			n = min(n, p.fit)
		}
		keys := p.queue[:n:n]
		if p.queue = p.queue[n:]; len(p.queue) == 0 {
			p.queue = nil
		}
		if err := p.decide(ctx, keys); err != nil {
			return err
		}
		p.showProgress()
	}
	return nil
}

// decide sends a round. If the target refuses its rows, it halves that, and puts those at fault aside.
func (p *pass) decide(ctx context.Context, keys []change.Row) error {
	v, err := p.round(ctx, keys, false)
	switch {
	case err != nil:
		return err
	case v.Refusal == nil:
		return p.tally(ctx, keys, v)
	case v.Refusal.Code != catalog.CodeData || len(p.Refused) >= maxRefused:
		return refused(v.Refusal)
	case len(keys) == 1:
		delete(p.looks, string(keys[0]))
		p.Refused = append(p.Refused, keys[0])
		return nil
	}
	if err := p.decide(ctx, keys[:len(keys)/2]); err != nil {
		return err
	}
	return p.decide(ctx, keys[len(keys)/2:])
}

func refused(why *catalog.Error) error {
	if why.Code != catalog.CodeData {
		return why
	}
	return catalog.Errorf(why.Code, "the target refuses some of the source's rows (%s): drop the constraint or delete the rows in their way, and sync again", why.Message)
}

// tally counts what a round found, and queues the keys that it left open.
func (p *pass) tally(ctx context.Context, keys []change.Row, v verdict) error {
	looks := make(map[string]int, len(keys))
	for _, key := range keys {
		looks[string(key)] = p.looks[string(key)]
		delete(p.looks, string(key))
	}
	for _, key := range v.unsent {
		p.suspect(key, looks[string(key)])
	}
	for _, key := range v.Undecided {
		// A key that the source spells otherwise has no count, and gets one more look.
		if n, counted := looks[string(key)]; !counted {
			p.suspect(key, maxLooks-1)
		} else if n+1 < maxLooks {
			p.suspect(key, n+1)
		} else {
			p.Tally.Skipped++
		}
	}
	if err := p.merge(ctx, v.Rows); err != nil {
		return err
	}
	for _, f := range v.Rows {
		if err := p.count(f); err != nil {
			return err
		}
	}
	return nil
}

// count counts a row that was evicted only once.
func (p *pass) count(f compare.Finding) error {
	switch again := p.evicted[string(f.Row)]; {
	case again && f.Evicted:
		return catalog.Errorf(catalog.CodeData, "two of the source's rows share a value that is unique at the target: drop that constraint, and sync again")
	case again:
		return nil
	case f.Evicted:
		if len(p.evicted) >= maxEvicted || p.evicted == nil {
			p.evicted = map[string]bool{}
		}
		p.evicted[string(f.Row)] = true
		p.suspect(f.Row, 0)
	}
	p.note(f)
	return nil
}

// retryRefused tries the rows that were put aside again, now that all others are equal. If they
// hold each other's unique values, they are deleted and written in one transaction.
func (p *pass) retryRefused(ctx context.Context) error {
	for len(p.Refused) > 0 {
		keys := slices.Clone(p.Refused)
		p.Refused = nil
		for _, key := range keys {
			p.suspect(key, 0)
		}
		if err := p.drain(ctx, 0); err != nil {
			return err
		}
		if len(p.Refused) < len(keys) {
			continue
		}
		keys, p.Refused = p.Refused, nil
		v, err := p.round(ctx, keys, true)
		if err == nil && v.Refusal != nil {
			err = refused(v.Refusal)
		}
		if err == nil {
			err = p.tally(ctx, keys, v)
		}
		if err == nil {
			err = p.drain(ctx, 0)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
