package audit

import (
	"maps"
	"math"
	"time"
)

const (
	// mostRemembered is how many of the latest events are remembered.
	mostRemembered = 400_000
	// costOfSecond is how many events take as much memory as the set of one more second.
	costOfSecond = 8
	// mostSampled is how many of the earlier events are remembered.
	mostSampled = 10_000
)

type idSet map[uint64]struct{}

// add reports whether the id was in the set already.
func (s idSet) add(id uint64) (had bool) {
	before := len(s)
	s[id] = struct{}{}
	return len(s) == before
}

// repeats finds the events that come again, in bounded memory.
//
// Logs are merged by time, so the copies of an event in overlapping files come close together, and the latest events suffice.
// A single file may repeat itself from further back. A sample of all events shows that it does, but not which are the copies.
type repeats struct {
	// bySecond has a small set for each second of the logs, which is faster than a large one. seconds has its keys, in order of arrival.
	bySecond map[int64]idSet
	seconds  []int64
	size     int
	// sample holds every id up to sampledUpTo. Ids are hashes, so those are a fair sample.
	sample      idSet
	sampledUpTo uint64
	// missedSome says that copies came too late to be known.
	missedSome bool
}

func newRepeats() *repeats {
	return &repeats{bySecond: map[int64]idSet{}, sample: idSet{}, sampledUpTo: math.MaxUint64}
}

// add remembers an event, and reports whether it has come before.
func (r *repeats) add(id uint64, at time.Time) bool {
	second := at.Unix()
	ids := r.bySecond[second]
	if ids == nil {
		ids = make(idSet, len(r.bySecond[second-1]))
		r.bySecond[second], r.seconds = ids, append(r.seconds, second)
		r.size += costOfSecond
	}
	if ids.add(id) {
		return true
	}
	r.size++
	for r.size > mostRemembered {
		r.size -= costOfSecond + len(r.bySecond[r.seconds[0]])
		delete(r.bySecond, r.seconds[0])
		r.seconds = r.seconds[1:]
	}
	if id <= r.sampledUpTo && r.sample.add(id) {
		r.missedSome = true
	}
	if len(r.sample) > mostSampled {
		r.sampledUpTo /= 2
		maps.DeleteFunc(r.sample, func(id uint64, _ struct{}) bool { return id > r.sampledUpTo })
	}
	return false
}
