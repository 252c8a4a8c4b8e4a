package match

import (
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
)

// instant is a time in microseconds; 0 is never. It is a third of the size of a time.Time.
type instant int64

func instantOf(t time.Time) instant { return instant(t.UnixMicro()) }

func (i instant) time() time.Time { return time.UnixMicro(int64(i)) }

func (i instant) duration() time.Duration { return time.Duration(i) * time.Microsecond }

const (
	millisecond instant = 1000
	second              = 1000 * millisecond

	// raceWindow is how far one watch may run ahead of the other, for a landing to be seen before its change.
	raceWindow = 5 * second
	// guessWindow is the same for a rewritten field, where only the timing ties the two together.
	guessWindow = 250 * millisecond
	// grace is how long the matcher waits for a write that may be under way before it draws a conclusion.
	grace = 2 * second
	// ageAccuracy is how well a start must be known for an age not to be called a lower bound.
	ageAccuracy = 2 * second
)

// Moment is when something happened: at a known time, or at some time between two.
type Moment struct {
	earliest, latest instant
	// doubt is why the time is not known, or empty if it is.
	doubt event.Reason
}

// At returns a moment whose time is known.
func At(t time.Time) Moment { return exactly(instantOf(t)) }

// Between returns a moment that is only known to lie between two times.
func Between(earliest, latest time.Time, why event.Reason) Moment {
	return Moment{min(instantOf(earliest), instantOf(latest)), instantOf(latest), why}
}

func exactly(at instant) Moment { return Moment{earliest: at, latest: at} }

// seenFirst returns the moment of a landing that was seen before its change. An earlier write may have landed it too, so it proves no wait.
func seenFirst(m Moment) Moment { return Moment{0, m.latest, m.doubt} }

func (m Moment) exact() bool { return m.doubt == "" }

func (m Moment) lowerBound() bool { return m.latest-m.earliest > ageAccuracy }

// timestamp is a time that an API server wrote, in whole seconds on its own clock. 0 is none.
type timestamp uint32

func timestampAt(t time.Time) timestamp { return timestamp(shorten(uint64(max(0, t.Unix())))) }

// narrowed returns what is known of a moment if a timestamp tells its second. skew is how far that clock is ahead.
func (m Moment) narrowed(stamp timestamp, skew instant) Moment {
	if m.exact() || stamp == 0 {
		return m
	}
	within := func(at instant) instant { return min(max(at, m.earliest), m.latest) }
	at := stamp.instant(skew)
	return Moment{within(at), within(at + second), m.doubt}
}

func (t timestamp) instant(skew instant) instant { return instant(t)*second - skew }
