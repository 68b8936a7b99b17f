package status

import (
	"fmt"
	"time"

	"cdr.example/cdr/catalog"
)

// Hold is the changes of a suspended or scheduled replicate or group, which wait at their source.
type Hold struct {
	Unit       catalog.ID
	Replicates []catalog.ID
	Backlog    Backlog
	// Oldest is zero if nothing waits. Otherwise it is at most the number of the frame that was
	// stored beside the first change, which is a time in microseconds.
	Oldest uint64 `json:",omitempty"`
	// Released is the last frame of the stream that came from it.
	Released uint64 `json:",omitempty"`
	// Due is when a schedule next releases it.
	Due time.Time `json:",omitzero"`
}

// Copying gives the replicates and groups that a reachable target is waiting for a copy of, or whose
// rows are being compared. Their schedules give way to it.
func (d Domain) Copying() map[catalog.ID]bool {
	units := map[catalog.ID]bool{}
	for server, report := range d.Reports {
		for _, stream := range report.Streams {
			for _, id := range stream.Comparing {
				r, _ := d.Catalog.Runnable(id)
				units[r.Unit()] = true
			}
		}
		for _, applier := range report.Appliers {
			for _, f := range applier.Follows {
				if (f.Joining || f.Request != nil || f.Due.Mends()) && d.Reachable(server) {
					r, _ := d.Catalog.Runnable(f.Replicate)
					units[r.Unit()] = true
				}
			}
		}
	}
	return units
}

// unheld reports whether a source has yet to begin holding a replicate's changes.
func (x index) unheld(r catalog.Replicate, source catalog.Member) bool {
	feed := x.feeds[place{r.ID, source.Site}]
	return r.Deferred() && source.Run.Active && !feed.Lost && x.holds[place{r.ID, source.Site}] == nil && (r.Suspended || !x.copying[r.Unit()])
}

// holdTrouble says what a hold waits for, or nil if it is being released.
func (x index) holdTrouble(r catalog.Replicate, hold *Hold) (LaneState, *Trouble) {
	object := x.Catalog.Controller(r)
	switch {
	case r.Suspended:
		return LaneSuspended, &Trouble{Reason: fmt.Sprintf("%s is suspended", object), Fix: fmt.Sprintf("run RESUME %s", object), Held: true}
	case hold != nil && r.Deferred() && hold.Due.After(x.Now):
		return LaneScheduled, &Trouble{Reason: fmt.Sprintf("%s is next sent at %s UTC", object, hold.Due.UTC().Format(time.DateTime))}
	}
	return LaneOK, nil
}

// unreleased says why changes that committed before a frame are still in a hold, if any are.
func (x index) unreleased(r catalog.Replicate, source catalog.Site, frame uint64) *Trouble {
	hold := x.holds[place{r.ID, source}]
	if hold == nil || hold.Backlog.Bytes[r.ID] == 0 || frame != 0 && hold.Oldest > frame {
		return nil
	}
	_, trouble := x.holdTrouble(r, hold)
	return because("has changes waiting at its source", trouble)
}

// released returns the last frame that may carry changes of a replicate which had waited.
func (x index) released(r catalog.Replicate, source catalog.Site) uint64 {
	if hold := x.holds[place{r.ID, source}]; hold != nil {
		return max(hold.Released, x.streams[source].Released)
	}
	return x.streams[source].Released
}
