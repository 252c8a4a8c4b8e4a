package view

import (
	"maps"
	"slices"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/format"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor/requests"
)

// RequestCharts returns the rate and the latency of the recent requests that the query selects.
func RequestCharts(snapshot *monitor.Snapshot, q Query) []format.Chart {
	timeline, span := snapshot.Requests.History(newSelection(snapshot, q).requestQuery())
	c := newRequestCharts()
	c.add("", &timeline, span, span.From)
	return withSpan(span.Seconds(), c.rate, c.latency)
}

type requestCharts struct{ rate, latency format.Chart }

func newRequestCharts() requestCharts {
	return requestCharts{
		rate:    format.Chart{Title: "requests/s", Unit: format.PerSecond, Named: true},
		latency: format.Chart{Title: "request latency p99", Unit: format.Seconds},
	}
}

// add draws a timeline that covers a span, on an axis that begins at start.
func (c *requestCharts) add(prefix string, t *requests.Timeline, span requests.Span, start time.Time) {
	if len(t.Slots) == 0 {
		return
	}
	rates := []format.Line{{Name: prefix + "tenant", Sampled: true}, {Name: prefix + "provider", Sampled: true}, {Name: prefix + "system", Sampled: true}}
	p99 := format.Line{Name: prefix + "all"}
	// A stretch without requests is drawn by its first and last slot.
	slots := []int64{t.SlotAt(span.From), t.SlotAt(span.To)}
	for n := range maps.Keys(t.Slots) {
		slots = append(slots, max(n-1, slots[0]), n, min(n+1, slots[1]))
	}
	slices.Sort(slots)
	for _, n := range slices.Compact(slots) {
		slot, stats := t.SpanOf(n), t.Slots[n]
		if stats == nil {
			stats = &requests.Stats{}
		}
		slot.From = slices.MaxFunc([]time.Time{slot.From, span.From}, time.Time.Compare)
		slot.To = slices.MinFunc([]time.Time{slot.To, span.To}, time.Time.Compare)
		x := max(0, slot.To.Sub(start).Seconds())
		for i, count := range []int{stats.Tenant, stats.Provider, stats.System} {
			rates[i].Points = append(rates[i].Points, format.Point{X: x, Y: float64(count) / max(1, slot.Seconds())})
		}
		if seconds, known := stats.Latency.Quantile(0.99); known {
			p99.Points = append(p99.Points, format.Point{X: x, Y: seconds})
		}
	}
	c.rate.Lines = append(c.rate.Lines, slices.DeleteFunc(rates, func(l format.Line) bool { return format.Chart{Lines: []format.Line{l}}.Peak() == 0 })...)
	c.latency.Lines = append(c.latency.Lines, p99)
}
