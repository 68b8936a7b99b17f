package e2e

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/lib/pq"

	"cdr.example/cdr/cli/sandbox/sandboxtest"
)

// createContested makes an item whose body is often stored out of line.
const createContested = "CREATE TABLE item (id int PRIMARY KEY, name text, body text)"

// contestedKeys is how many keys, from 1 up, the sites fight over.
const contestedKeys = 200

// randomWrite returns a statement on the contested keys of item.
func randomWrite(random *rand.Rand, writer string) string {
	key, other := 1+random.IntN(contestedKeys), 1+random.IntN(contestedKeys)
	name := fmt.Sprint(writer, " ", random.Uint32())
	switch dice := random.IntN(10); {
	case dice < 2:
		return add(key, name) + " ON CONFLICT DO NOTHING"
	case dice < 3:
		return fmt.Sprintf("INSERT INTO item VALUES (%d, '%s', %s) ON CONFLICT DO NOTHING", key, name, noise(8000))
	case dice < 6:
		return rename(key, name) // the log leaves an untouched large value out of the new row
	case dice < 7:
		return fmt.Sprintf("UPDATE item SET body = %s WHERE id = %d", noise(8000), key)
	case dice < 8:
		return fmt.Sprintf("UPDATE item SET id = %d WHERE id = %d AND NOT EXISTS (SELECT FROM item WHERE id = %[1]d)", other, key)
	default:
		return remove(key)
	}
}

// lostRace reports an error that an application meets beside any other writer.
func lostRace(err error) bool {
	refusal, ok := errors.AsType[*pq.Error](err)
	return ok && (refusal.Code == "23505" || refusal.Code == "40P01") // duplicate key, deadlock
}

// fight keeps committing transactions of one to three random writes. The returned
// function ends that, but only after some more have committed, so that whatever
// the test did last is followed by writes.
func (s site) fight(parent *rand.Rand) (stop func()) {
	random := rand.New(rand.NewPCG(parent.Uint64(), 0))
	var commits atomic.Int64
	end := repeat(s.t, 20*time.Millisecond, func(ctx context.Context) error {
		var transaction string
		for range 1 + random.IntN(3) {
			transaction += randomWrite(random, s.Name) + ";"
		}
		// A cancelled write might still commit after stop has returned.
		_, err := s.db.App.ExecContext(context.WithoutCancel(ctx), transaction)
		if err == nil {
			commits.Add(1)
		} else if !lostRace(err) {
			return fmt.Errorf("the application's write failed at %s: %w", s.Name, err)
		}
		return nil
	})
	awaitMore := func() {
		enough := commits.Load() + 10
		sandboxtest.Eventually(s.t, func(context.Context) error {
			if commits.Load() < enough {
				return errors.New("the application's writes do not commit at " + s.Name)
			}
			return nil
		})
	}
	awaitMore()
	return func() {
		awaitMore()
		end()
	}
}

// fight sets all sites fighting.
func (m mesh) fight(random *rand.Rand) (stop func()) {
	var stops []func()
	for _, s := range m.sites {
		stops = append(stops, s.fight(random))
	}
	return func() {
		for _, stop := range stops {
			stop()
		}
	}
}
