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

// lane is a direction, or what stands in for one.
type lane int

const (
	down lane = iota
	up
	pickup
	roundTrip
	upsync
	lanes
)

func laneOf(direction string) lane {
	switch direction {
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
	source  event.Source
	watched [lanes]bool
	stats   [lanes]*latency.Samples
	buckets [lanes]series.Histogram
	// all holds what is counted across the lanes.
	all              latency.Troubles
	objects, pending int
	oldest           format.Value
	// counts and judges say that the source tells objects, and what is pending.
	counts, judges bool
	// compares says that it tells conditions too, and countsUntimed untimed changes.
	compares, countsUntimed bool
	conditions              map[event.ObjectState]int
	// untimed is from the metrics source, which tells no waits.
	untimed int
	// blind says that something of the row is out of sight now.
	blind bool

	scene *scene
	cells []*latency.Cell
}

func addSync(s *scene, r *syncRow, f syncFact) {
	r.source, r.scene = f.Source, s
	r.objects += f.objects
	r.counts = r.counts || f.Source == event.FromWatch && f.cell == nil
	r.judges = r.judges || f.Source != event.FromMetrics || f.judges
	for _, l := range f.watched {
		r.watched[l] = true
	}
	r.buckets[f.lane].Add(f.buckets)
	r.all.Dropped += f.dropped
	r.untimed += f.untimed
	r.blind = r.blind || f.blind
	r.compares = r.compares || f.condition != "" || f.Source == event.FromWatch && !s.Sync.ChangesOnly && slices.Contains(f.watched, down)
	r.countsUntimed = r.countsUntimed || f.condition != "" && f.Source == event.FromMetrics || f.Source != event.FromMetrics && !s.Sync.ChangesOnly
	if f.inCondition > 0 {
		if r.conditions == nil {
			r.conditions = map[event.ObjectState]int{}
		}
		r.conditions[f.condition] += f.inCondition
	}
	r.wait(f.pending, f.oldest)
	if f.cell == nil {
		return
	}
	if r.stats[f.lane] == nil {
		r.stats[f.lane] = &latency.Samples{}
	}
	f.cell.AddTo(r.stats[f.lane], &r.all, s.since)
	if b := f.cell.Backlog(s.Now); b.Count > 0 {
		r.wait(b.Count, age(b.Oldest, b.LowerBound))
	}
	if s.Trend {
		r.cells = append(r.cells, f.cell)
	}
}

func age(d time.Duration, lowerBound bool) format.Value {
	v := format.Num(max(0, d).Seconds())
	v.AtLeast = lowerBound
	return v
}

func (r *syncRow) wait(pending int, age format.Value) {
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

func (r *syncRow) count(l lane) format.Value {
	count := r.buckets[l].Count()
	if r.stats[l] != nil {
		count = float64(r.stats[l].Latency.Count())
	}
	return format.NumIf(count, r.watched[l])
}

func (r *syncRow) quantile(l lane, q float64) format.Value {
	switch {
	case r.stats[l] != nil:
		return format.NumIf(r.stats[l].Latency.Quantile(q))
	case q < 1: // buckets do not tell the maximum
		return bucketQuantile(r.buckets[l], q)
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
	untimed := r.all.Untimed.Total()
	worst, samples := max(r.oldest.Number, r.all.DroppedMax, untimed.AtLeast.Seconds()), 0.0
	for _, l := range []lane{down, up, pickup} { // a round trip includes the provider's own work
		worst = max(worst, r.quantile(l, 0.99).Number)
	}
	for l := range lanes {
		samples += r.count(l).Number
	}
	for _, landed := range []event.Reason{event.BeforeStart, event.InGap, event.SeenLate} {
		samples += float64(r.all.Untimed[landed].Count)
	}
	switch {
	case r.oldest.Number >= stalledAfter:
		return "stalled"
	case worst > slowAfter:
		return "slow"
	case r.blind || r.oldest.AtLeast || untimed.AtMost.Seconds() > slowAfter || r.all.Untimed[event.Unwatched].Count > 0:
		return "unknown"
	case samples > 0 || r.pending+r.all.Dropped > 0:
		return "ok"
	}
	return "idle"
}

func (r *syncRow) trend() format.Value {
	if len(r.cells) == 0 {
		return format.Value{}
	}
	from := r.scene.retainedFrom()
	chart := format.Chart{Lines: []format.Line{{}}}
	for i, slot := range latency.History(r.cells, from, r.scene.Now, trendWidth).Slots {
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
