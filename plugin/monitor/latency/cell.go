package latency

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
)

// Samples holds the latencies of changes that landed.
type Samples struct {
	Latency Dist
	// Wait and Work split the latency into time in the syncer's queue and time being synced. Only logs tell them.
	Wait, Work Dist
}

// Troubles counts the changes that gave no sample, and the attempts that failed or were repeated.
type Troubles struct {
	Dropped, Errors, Retries int
	// DroppedMax is the longest that a dropped change had waited, in seconds.
	DroppedMax float64
	Untimed    Untimed
}

type recordKind uint8

const (
	landed         recordKind = iota
	landedWithWait            // landed, with a known time in the queue
	dropped
	failed
	retried
	stagesOnly // holds only the times of stages
)

// record is one thing that happened to a change, at a time in microseconds.
type record struct {
	at      int64
	seconds float64
	// detail is the bits of a float32 with the wait, for landedWithWait. For other kinds it is two buckets of stages.
	detail uint32
	kind   recordKind
	// more is the number of changes that the record stands for, less one.
	more uint16
}

func (r record) count() int { return 1 + int(r.more) }

func (r record) addTo(s *Samples, t *Troubles) {
	switch r.kind {
	case landedWithWait:
		wait := min(r.seconds, math.Round(float64(math.Float32frombits(r.detail))*1e6)/1e6)
		s.Wait.Add(wait)
		s.Work.Add(r.seconds - wait)
		s.Latency.Add(r.seconds)
	case landed:
		s.Latency.AddMany(r.seconds, r.count())
	case dropped:
		t.Dropped += r.count()
		t.DroppedMax = max(t.DroppedMax, r.seconds)
	case failed:
		t.Errors += r.count()
	case retried:
		t.Retries++
	case stagesOnly:
	}
}

// Cell holds the changes of one operation in one scope.
type Cell struct {
	event.Scope
	Op       event.Op
	samples  Samples
	troubles Troubles
	stages   bucketCounts
	recent   []record // in order of time
	// recentUntimed is in order of time too.
	recentUntimed []untimedRecord
	open          map[uint64]*Change
}

// AddTo adds up what happened since a time. The zero time means the whole run. s may be nil.
func (c *Cell) AddTo(s *Samples, t *Troubles, since time.Time) {
	c.AddUntimedTo(&t.Untimed, since)
	if !since.IsZero() {
		for _, r := range c.since(since) {
			if s != nil || r.kind > landedWithWait {
				r.addTo(s, t)
			}
		}
		return
	}
	if s != nil {
		s.Latency.Merge(&c.samples.Latency)
		s.Wait.Merge(&c.samples.Wait)
		s.Work.Merge(&c.samples.Work)
	}
	t.Dropped += c.troubles.Dropped
	t.Errors += c.troubles.Errors
	t.Retries += c.troubles.Retries
	t.DroppedMax = max(t.DroppedMax, c.troubles.DroppedMax)
}

// Backlog sums up a set of pending changes.
type Backlog struct {
	Count  int
	Oldest time.Duration
	// LowerBound says that the start of one of them was not seen, so it may be older than Oldest.
	LowerBound bool
}

// Backlog returns what is pending.
func (c *Cell) Backlog(now time.Time) (b Backlog) {
	for _, change := range c.open {
		b = Backlog{b.Count + change.Count(), max(b.Oldest, change.Age(now)), b.LowerBound || change.LowerBound}
	}
	return b
}

// Pending yields the open changes, in no order.
func (c *Cell) Pending(yield func(*Change) bool) {
	for _, change := range c.open {
		if !yield(change) {
			return
		}
	}
}

// Troubles returns the counts for the whole run.
func (c *Cell) Troubles() Troubles { return c.troubles }

func (c *Cell) since(t time.Time) []record {
	i, _ := slices.BinarySearchFunc(c.recent, t.UnixMicro(), func(r record, at int64) int { return cmp.Compare(r.at, at) })
	return c.recent[i:]
}

// addMany adds r for count changes, as several records if one cannot hold that count.
func (c *Cell) addMany(r record, count int, retain bool) {
	for ; count > 0; count -= r.count() {
		r.more = uint16(min(count-1, math.MaxUint16)) //nolint:gosec // it is in range
		c.add(r, retain)
	}
}

func (c *Cell) add(r record, retain bool) {
	r.addTo(&c.samples, &c.troubles)
	if !retain {
		return
	}
	// Events arrive nearly in order, so the search for the place starts at the end.
	i := len(c.recent)
	for i > 0 && c.recent[i-1].at > r.at {
		i--
	}
	if n := len(c.recent); n == cap(c.recent) { // append would double it, and these are most of a busy top's memory
		c.recent = append(make([]record, 0, n+max(1, n/8)), c.recent...)
	}
	c.recent = slices.Insert(c.recent, i, r)
}

// Empty reports whether nothing has ever been counted here.
func (c *Cell) Empty() bool {
	t := c.troubles
	return len(c.open)+c.samples.Latency.Count()+t.Dropped+t.Errors+t.Retries+len(t.Untimed) == 0
}
