package kube

import (
	"slices"
	"time"
)

const (
	// tolerance is how much longer than usual a round trip may take. With probeEvery, it bounds the error of a sample.
	tolerance = 120 * time.Millisecond
	// keptTrips is the number of round trips that tell what is usual.
	keptTrips = 64
)

// roundTrips tells from the answers to its probes how slow a link is, and whether events are held up on it.
type roundTrips struct {
	// timely holds the last round trips within the tolerance, and late those since then that were not.
	timely, late  []time.Duration
	usual, jitter time.Duration
	// clearAt is when the last timely probe was sent. All that the server had sent before it got that probe has arrived.
	clearAt time.Time
	// The last hold-up began at heldFrom, and what is read before heldUntil may still be from it.
	heldFrom, heldUntil time.Time
}

type linkStatus struct {
	// roundTrip is the usual one, or 0 if none was measured. Most differ from it by no more than jitter.
	roundTrip, jitter time.Duration
	// heldSince is set while events may be held up on their way. They may have been since then.
	heldSince time.Time
}

func (r *roundTrips) measured() bool { return len(r.timely) > 0 }

// add takes an answered probe.
func (r *roundTrips) add(sent, answered time.Time) {
	trip := answered.Sub(sent)
	if r.measured() && trip > r.usual+tolerance {
		r.late = append(r.late[max(0, len(r.late)+1-keptTrips):], trip)
		if len(r.late) < keptTrips || answered.Sub(r.clearAt) < time.Minute || slices.Max(r.late)-slices.Min(r.late) > tolerance {
			return
		}
		r.timely = r.late // it has been slower, and steady, for so long that the route must have changed
	}
	if r.overdue(answered) {
		r.heldFrom, r.heldUntil = r.status(answered).heldSince, answered.Add(probeEvery)
	}
	// The first probes may have waited behind a list.
	r.timely = slices.DeleteFunc(r.timely, func(earlier time.Duration) bool { return earlier > trip+tolerance })
	r.timely, r.late = append(r.timely[max(0, len(r.timely)+1-keptTrips):], trip), nil
	sorted := slices.Sorted(slices.Values(r.timely))
	r.usual = sorted[(len(sorted)-1)/2]
	r.jitter = max(r.usual-sorted[len(sorted)/10], sorted[(len(sorted)-1)*9/10]-r.usual)
	if sent.After(r.clearAt) {
		r.clearAt = sent
	}
}

// overdue reports whether a timely answer should have come by now.
func (r *roundTrips) overdue(now time.Time) bool {
	return r.measured() && now.Sub(r.clearAt) > r.usual+probeEvery+tolerance
}

func (r *roundTrips) status(now time.Time) linkStatus {
	status := linkStatus{roundTrip: r.usual, jitter: r.jitter}
	switch {
	case now.Before(r.heldUntil):
		status.heldSince = r.heldFrom
	case r.overdue(now):
		status.heldSince = r.clearAt
	}
	return status
}
