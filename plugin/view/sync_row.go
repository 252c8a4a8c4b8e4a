package view

import (
	"slices"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/format"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor/latency"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor/series"
)

const (
	// slowAfter and stalledAfter, in seconds, are the bounds of a row's state.
	slowAfter    = 1.0
	stalledAfter = 5.0
	trendWidth   = 10
)

// direction is the way that a change travels, and selects a group of columns. Where only kcp is watched,
// pickup and roundTrip take the place of down and up.
type direction int

const (
	down direction = iota
	up
	pickup
	roundTrip
	upsync
	directionCount
)

// directionOf reads an event.Op, or the value of a histogram's direction label.
func directionOf(text string) direction {
	switch text {
	case "up", "upstream", string(event.Status):
		return up
	case string(event.Pickup):
		return pickup
	case string(event.RoundTrip):
		return roundTrip
	case string(event.Upsync):
		return upsync
	}
	return down
}

type syncRow struct {
	source  event.LatencySource
	watched [directionCount]bool
	stats   [directionCount]*latency.Samples
	buckets [directionCount]series.Histogram
	// troubles holds the dropped, untimed and failed changes of all directions.
	troubles         latency.Troubles
	objects, pending int
	oldest           format.Value
	// These say which counts the source can give. The others are shown as no data, and not as 0.
	reportsObjects, reportsPending, reportsConditions, reportsUntimed bool
	conditions                                                        map[event.ObjectState]int
	// untimed counts the untimed changes of the metrics source, which does not say how long they waited.
	untimed int
	// hidesDroppedWait and hidesUntimedWait say that it counts such a change, which may have waited for any time.
	hidesDroppedWait, hidesUntimedWait bool
	// seesFailures and missesFailures say that the Warning Events of some of its workspaces are watched, and that those of some are not.
	seesFailures, missesFailures bool
	// unobserved says that some of the row's objects are not being watched now, or not on both sides.
	unobserved bool

	// inPlace says that it has an export that is answered in place. Where it has round trips of one,
	// syncers holds the waits of the other changes, which alone say something of a syncer.
	inPlace, hasInPlaceChanges bool
	syncers                    waits

	selection *selection
	cells     []*latency.Cell
}

// waits holds the longest waits of the changes that gave no sample.
type waits struct {
	oldest   format.Value
	troubles latency.Troubles
}

// longest returns how long any of them may have waited.
func (w *waits) longest() format.Value {
	return longer(w.oldest, format.Num(max(w.troubles.DroppedMax, w.troubles.Untimed.Total().AtMost.Seconds())))
}

// waitlessReasons are those of the untimed changes that waited for under a second, if at all.
var waitlessReasons = []event.Reason{event.Undone, event.Needless, event.Mutated}

func addSync(s *selection, r *syncRow, rec syncRecord) {
	r.source, r.selection = rec.Source, s
	r.objects += rec.objects
	r.reportsObjects = r.reportsObjects || rec.Source == event.FromWatch && rec.cell == nil
	r.reportsPending = r.reportsPending || rec.Source != event.FromMetrics || rec.reportsPending
	for _, d := range rec.watched {
		r.watched[d] = true
	}
	r.buckets[rec.direction].Add(rec.buckets)
	r.troubles.Dropped += rec.dropped
	r.untimed += rec.untimed
	r.hidesDroppedWait = r.hidesDroppedWait || rec.dropped > 0
	r.hidesUntimedWait = r.hidesUntimedWait || rec.untimed > 0 && !slices.Contains(waitlessReasons, rec.untimedFor)
	r.unobserved = r.unobserved || rec.unobserved
	seesFailures := rec.seesFailures || rec.condition == event.Failing && rec.Source == event.FromMetrics
	r.seesFailures, r.missesFailures = r.seesFailures || seesFailures, r.missesFailures || !seesFailures && rec.Source == event.FromWatch && !rec.inPlace
	r.inPlace = r.inPlace || rec.inPlace
	r.reportsConditions = r.reportsConditions || rec.condition != "" && rec.condition != event.Failing && !rec.inPlace || rec.Source == event.FromWatch && !s.Sync.ChangesOnly && slices.Contains(rec.watched, down)
	r.reportsUntimed = r.reportsUntimed || rec.condition != "" && rec.Source == event.FromMetrics || rec.Source != event.FromMetrics && !s.Sync.ChangesOnly
	if rec.inCondition > 0 {
		if r.conditions == nil {
			r.conditions = map[event.ObjectState]int{}
		}
		r.conditions[rec.condition] += rec.inCondition
	}
	r.addPending(rec.pending, rec.oldest)
	if rec.cell == nil {
		return
	}
	if r.stats[rec.direction] == nil {
		r.stats[rec.direction] = &latency.Samples{}
	}
	rec.cell.AddTo(r.stats[rec.direction], &r.troubles, s.since)
	var oldest format.Value
	if b := rec.cell.Backlog(s.Now); b.Count > 0 {
		oldest = age(b.Oldest, b.LowerBound)
		r.addPending(b.Count, oldest)
	}
	if rec.inPlace {
		r.hasInPlaceChanges = true
	} else {
		r.syncers.oldest = longer(r.syncers.oldest, oldest)
		if all := rec.cell.Troubles(); all.Dropped > 0 || len(all.Untimed) > 0 {
			rec.cell.AddTo(nil, &r.syncers.troubles, s.since)
		}
	}
	if s.Trend {
		r.cells = append(r.cells, rec.cell)
	}
}

func (r *syncRow) knowsFailures() bool { return r.seesFailures && !r.missesFailures }

func age(d time.Duration, lowerBound bool) format.Value {
	v := format.Num(max(0, d).Seconds())
	v.AtLeast = lowerBound
	return v
}

func (r *syncRow) addPending(pending int, age format.Value) {
	r.pending += pending
	r.oldest = longer(r.oldest, age)
}

// longer returns the larger of two times. It is a lower bound if either is one.
func longer(a, b format.Value) format.Value {
	if !a.Known() || b.Number > a.Number {
		a, b = b, a
	}
	a.AtLeast = a.AtLeast || b.AtLeast
	return a
}

func (r *syncRow) count(d direction) format.Value {
	count := r.buckets[d].Count()
	if r.stats[d] != nil {
		count = float64(r.stats[d].Latency.Count())
	}
	return format.NumIf(count, r.watched[d])
}

func (r *syncRow) quantile(d direction, q float64) format.Value {
	switch {
	case r.stats[d] != nil:
		return format.NumIf(r.stats[d].Latency.Quantile(q))
	case q < 1: // buckets do not tell the maximum
		return bucketQuantile(r.buckets[d], q)
	}
	return format.Value{}
}

// syncStates holds the states of a row, from the best to the worst.
var syncStates = []string{"idle", "ok", "unknown", "slow", "stalled"}

func (r *syncRow) state() format.Value {
	state := r.stateName()
	return format.Ranked(state, float64(slices.Index(syncStates, state)))
}

func (r *syncRow) stateName() string {
	// A round trip in place that has ended makes no row slow, whether it gave a sample or not.
	ended := r.syncers.troubles
	untimed := ended.Untimed.Total()
	worst, samples := max(r.oldest.Number, ended.DroppedMax, untimed.AtLeast.Seconds()), 0.0
	pastLastBucket := false
	for _, d := range []direction{down, up, pickup} { // a round trip includes the provider's own work
		p99 := r.quantile(d, 0.99)
		worst = max(worst, p99.Number)
		pastLastBucket = pastLastBucket || p99.AtLeast
	}
	for d := range directionCount {
		samples += r.count(d).Number
	}
	for _, landed := range []event.Reason{event.BeforeStart, event.InGap, event.SeenLate} {
		samples += float64(r.troubles.Untimed[landed].Count)
	}
	switch {
	case r.oldest.Number >= stalledAfter:
		return "stalled"
	case worst > slowAfter:
		return "slow"
	case r.unobserved || r.conditions[event.Failing] > 0 || pastLastBucket || r.hidesDroppedWait || r.hidesUntimedWait:
		return "unknown"
	case r.oldest.AtLeast || untimed.AtMost.Seconds() > slowAfter || r.troubles.Untimed[event.Unwatched].Count > 0:
		return "unknown"
	case samples > 0 || r.pending+r.troubles.Dropped > 0:
		return "ok"
	}
	return "idle"
}

func (r *syncRow) trend() format.Value {
	if len(r.cells) == 0 {
		return format.Value{}
	}
	from := r.selection.retainedFrom()
	chart := format.Chart{Lines: []format.Line{{}}}
	for i, slot := range latency.History(r.cells, from, r.selection.Now, trendWidth).Slots {
		for _, dist := range slot.Latency {
			p99, _ := dist.Quantile(0.99)
			chart.Lines[0].Points = append(chart.Lines[0].Points, format.Point{X: float64(i) + 0.5, Y: p99})
		}
	}
	if len(chart.Lines[0].Points) == 0 {
		return format.Value{}
	}
	return format.Ranked(format.Bars(chart.Lines[0].Resample(trendWidth, trendWidth), chart.Peak(), 1)[0], chart.Peak())
}
