package match

import (
	"cmp"
	"slices"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
)

// This file opens and ends the round trips of one object that is answered in place.

const (
	// generationGrace is how long a kind's first change of status is held back, in case it is a heartbeat and an observed generation follows.
	generationGrace = 10 * second
	// mostTrips bounds the round trips that an object keeps one by one. Later ones are folded into the last, and give no sample.
	mostTrips = 64
)

// roundTrip is a generation that has had no answer.
type roundTrip struct {
	generation int64
	start      Moment
	// more counts the later generations that were folded into it.
	more int
	// statusChanged is when the status next changed. It is set only while the kind's answers are unknown.
	statusChanged Moment
	// doubtedAt is when it was first seen, if its start may be that of a write which has had its answer.
	doubtedAt instant
	// id is not 0 while it is shown as pending.
	id uint64
}

// lags reports whether the object's generation is newer than any that its status names.
func (p inPlaceVersion) lags() bool {
	return p.answerable && p.deleted == 0 && p.observed < p.generation
}

// holdsAnswer reports whether a change of status is being held back.
func (o *answered) holdsAnswer() bool {
	return len(o.trips) > 0 && o.trips[0].statusChanged.latest != 0
}

// changed takes the step from an object's old version, which is zero for a new object, to its present one.
func (m *InPlaceMatcher) changed(o *answered, old inPlaceVersion, now Moment) {
	isNew, atStart := old.generation == 0, now.doubt == event.BeforeStart
	statusChanged := o.hasStatus && (isNew || o.status != old.status)
	if o.generation > old.generation && o.answerable && o.deleted == 0 {
		// A generation that came and was answered in a gap still counts, as untimed.
		if o.lags() || !now.exact() && !atStart {
			m.open(o, now)
		}
	}
	switch {
	case o.reports:
		m.land(o, func(trip *roundTrip) bool { return trip.generation <= o.observed }, now, "its generation was observed")
	case m.answers == AnswersByGeneration || !statusChanged:
	case atStart:
		o.trips = nil // nothing tells which generation that status is for
	default:
		for _, trip := range o.trips {
			trip.statusChanged = cmp.Or(trip.statusChanged, now)
		}
	}
	if o.deleted == 0 {
		return
	}
	m.dropTrips(o, now)
	if old.deleted == 0 {
		o.deletedAt = now.narrowed(o.deleted, o.shard.skew).latest
	}
	if o.shownTerminating && o.finalizers != old.finalizers && o.finalizers != "" {
		m.showTerminating(o)
	}
}

// open starts a round trip for the object's present generation.
func (m *InPlaceMatcher) open(o *answered, now Moment) {
	if len(o.trips) == mostTrips {
		last := o.trips[mostTrips-1]
		m.withdraw(last, now.latest)
		last.generation, last.more, last.start.doubt = o.generation, last.more+1, cmp.Or(last.start.doubt, event.SeenLate)
		return
	}
	trip := &roundTrip{generation: o.generation}
	switch {
	case now.exact():
		trip.start = now
	case o.generation == 1 || o.observed == 0 && now.doubt == event.BeforeStart: // it has waited ever since it was made
		trip.start = now.narrowed(o.created, o.shard.skew)
	default:
		trip.start = now.narrowed(o.specWritten, o.shard.skew)
		if now.doubt == event.BeforeStart && o.generation-o.observed > 1 {
			trip.start.earliest = 0 // only the last of several writes has left its time
		}
		// A write that only removes a field leaves no time, so a status that is newer than the spec is either a heartbeat or the last answer.
		if o.statusWritten >= o.specWritten {
			trip.doubtedAt = now.latest
		}
	}
	o.trips = append(o.trips, trip)
	m.trace("opened", o, trip, "the generation changed")
}

// land ends the first round trips, for as long as they are answered.
func (m *InPlaceMatcher) land(o *answered, isAnswered func(*roundTrip) bool, now Moment, why string) {
	for len(o.trips) > 0 && isAnswered(o.trips[0]) {
		trip := o.trips[0]
		o.trips = slices.Delete(o.trips, 0, 1)
		if trip.doubtedAt != 0 && now.latest-trip.doubtedAt < grace { // so prompt a controller had not let it wait
			trip.start.latest = trip.doubtedAt
		}
		if doubt := cmp.Or(trip.start.doubt, now.doubt); doubt != "" {
			m.end(o, trip, event.Untimed, doubt, now, why)
		} else {
			m.end(o, trip, event.Landed, "", now, why)
		}
	}
}

// landByStatus ends the round trips that a change of status has followed.
func (m *InPlaceMatcher) landByStatus(o *answered) {
	for o.holdsAnswer() {
		at := o.trips[0].statusChanged
		m.land(o, func(trip *roundTrip) bool { return trip.statusChanged == at }, at, "the status changed")
	}
}

// dropTrips ends the round trips of an object that is going. If that was not seen as it happened, they may have been answered.
func (m *InPlaceMatcher) dropTrips(o *answered, now Moment) {
	if now.exact() {
		m.abandonTrips(o, event.Dropped, "", now)
	} else {
		m.abandonTrips(o, event.Untimed, now.doubt, now)
	}
}

// abandonTrips ends all of an object's round trips. One without an answer counts only if it was owed one.
func (m *InPlaceMatcher) abandonTrips(o *answered, outcome event.Outcome, reason event.Reason, now Moment) {
	m.landByStatus(o)
	for _, trip := range o.trips {
		if m.answers == AnswersByGeneration {
			m.end(o, trip, outcome, reason, now, "its object has gone, or is no longer watched")
		}
	}
	o.trips = nil
}

func (m *InPlaceMatcher) end(o *answered, trip *roundTrip, outcome event.Outcome, reason event.Reason, now Moment, why string) {
	m.trace(string(outcome), o, trip, why)
	if trip.id == 0 {
		m.announce(o, trip)
	}
	ended := event.Ended{ID: trip.id, Outcome: outcome, Reason: reason}
	if outcome == event.Untimed {
		ended.AtLeast, ended.AtMost = waited(trip.start, now, reason)
	}
	m.Sink(max(now.latest, trip.start.latest).time(), ended)
	trip.id = 0
}

func (m *InPlaceMatcher) announce(o *answered, trip *roundTrip) {
	trip.id = m.NextID()
	m.Sink(trip.start.latest.time(), event.Started{
		ID: trip.id, Op: event.RoundTrip, Scope: m.scope(o.cluster), Name: o.name, LowerBound: trip.start.lowerBound(), More: trip.more,
	})
}

func (m *InPlaceMatcher) withdraw(trip *roundTrip, at instant) {
	if trip.id != 0 {
		m.Sink(max(at, trip.start.latest).time(), event.Ended{ID: trip.id, Outcome: event.Withdrawn})
		trip.id = 0
	}
}

func (m *InPlaceMatcher) trace(step string, o *answered, trip *roundTrip, why string) {
	if m.Trace != nil {
		m.Trace("change "+step, "why", why, "op", event.RoundTrip, "resource", m.Resource, "cluster", o.cluster, "name", o.name,
			"generation", trip.generation, "start", trip.start.latest.time().UTC())
	}
}
