package version_test

import (
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"

	"cdr.example/cdr/queue"
)

// disk is a version.Disk in memory that can lose what was not synced.
type disk struct {
	now, durable map[string][]byte
	staged       [][]queue.Put
}

func newDisk() *disk { return &disk{now: map[string][]byte{}, durable: map[string][]byte{}} }

func store(keys map[string][]byte, puts []queue.Put) {
	for _, put := range puts {
		if keys[put.Key] = put.Value; put.Value == nil {
			delete(keys, put.Key)
		}
	}
}

func (d *disk) Get(key string) ([]byte, error) { return d.now[key], nil }

func (d *disk) ScanAfter(prefix, after string, visit func(string, []byte) error) error {
	for _, key := range slices.Sorted(maps.Keys(d.now)) {
		if rest, ok := strings.CutPrefix(key, prefix); ok && rest > after {
			if err := visit(rest, d.now[key]); errors.Is(err, queue.ErrEnough) {
				break
			} else if err != nil {
				return err
			}
		}
	}
	return nil
}

func (d *disk) Stage(puts ...queue.Put) error {
	for i := range puts {
		puts[i].Value = slices.Clone(puts[i].Value)
	}
	store(d.now, puts)
	d.staged = append(d.staged, puts)
	return nil
}

func (d *disk) Write(puts ...queue.Put) error {
	err := d.Stage(puts...)
	d.keep(len(d.staged))
	return err
}

func (d *disk) keep(batches int) {
	for _, puts := range d.staged[:batches] {
		store(d.durable, puts)
	}
	d.staged = nil
}

// crash keeps any number of the staged batches, oldest first.
func (d *disk) crash(random *rand.Rand) {
	d.keep(random.IntN(len(d.staged) + 1))
	d.now = maps.Clone(d.durable)
}
