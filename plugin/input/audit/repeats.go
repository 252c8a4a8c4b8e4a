package audit

import (
	"maps"
	"math"
	"time"
)

const (
	// generation is how many of the latest events are remembered, at least.
	generation = 200_000
	// mostSampled is how many of the earlier ones are.
	mostSampled = 10_000
)

// repeats finds the events that come again, in bounded memory.
//
// Logs are merged by time, so the copies of an event in overlapping files come close together, and the latest events suffice.
// A single file may repeat itself from further back. A sample of all events shows that it does, but not which are the copies.
type repeats struct {
	current, previous map[uint64]struct{}
	// sample holds every id up to sampledUpTo. Ids are hashes, so those are a fair sample.
	sample      map[uint64]struct{}
	sampledUpTo uint64
	// newest is the time of the latest event. A later one is no copy, which saves looking for most.
	newest time.Time
	// missedSome says that copies came too late to be known.
	missedSome bool
}

func newRepeats() *repeats {
	return &repeats{current: make(map[uint64]struct{}, generation), sample: map[uint64]struct{}{}, sampledUpTo: math.MaxUint64}
}

// add remembers an event, and reports whether it has come before.
func (r *repeats) add(id uint64, at time.Time) bool {
	if at.After(r.newest) {
		r.newest = at
	} else if has(r.current, id) || has(r.previous, id) {
		return true
	}
	if len(r.current) == generation {
		r.current, r.previous = make(map[uint64]struct{}, generation), r.current
	}
	r.current[id] = struct{}{}
	if id > r.sampledUpTo {
		return false
	}
	r.missedSome = r.missedSome || has(r.sample, id)
	r.sample[id] = struct{}{}
	if len(r.sample) > mostSampled {
		r.sampledUpTo /= 2
		maps.DeleteFunc(r.sample, func(id uint64, _ struct{}) bool { return id > r.sampledUpTo })
	}
	return false
}

func has(set map[uint64]struct{}, id uint64) bool {
	_, found := set[id]
	return found
}
