package view

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/format"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor/latency"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor/series"
)

// Run is one of the runs in a set of charts. Its name, if it has one, starts the names of its lines.
type Run struct {
	Name string
	*monitor.Snapshot
}

// mostLines bounds the components that one run has in a chart.
const mostLines = 4

// Charts returns latency, backlog, CPU and memory over time on one axis, the distribution of latency, and its stages.
func Charts(runs ...Run) []format.Chart {
	c := newCharts()
	span := 0.0
	for _, run := range runs {
		span = max(span, run.Now.Sub(run.Start).Seconds())
		prefix := strings.TrimPrefix(run.Name+" ", " ")
		c.addTimeline(prefix, &run.Sync.Timeline, run.Start)
		c.addStages(prefix, &run.Sync.Timeline)
		c.lifecycle.addTimeline(prefix, run.Lifecycle.Timeline(), run.Start)
		c.requests.add(prefix, &run.Requests.Timeline, run.Requests.Span, run.Start)
		targets := slices.DeleteFunc(run.Targets(), func(t *series.Target) bool { return t.Saved || len(t.Usage.Memory) == 0 })
		slices.SortStableFunc(targets, func(a, b *series.Target) int {
			return cmp.Compare(b.Sum(series.CPU, time.Time{}).Increase.Value, a.Sum(series.CPU, time.Time{}).Increase.Value)
		})
		if most := mostLines * 2 / len(runs); len(targets) > most {
			targets = targets[:most]
			c.cpu.Title, c.memory.Title = "CPU of the busiest, in cores", "memory of the busiest"
		}
		for _, t := range targets {
			c.addUsage(prefix+t.Name, t, run.Start)
		}
	}
	return append(stepCharts(runs), c.drawn(span)...)
}

// WorkspaceCharts returns the charts of what the query selects, with up to n points each.
func WorkspaceCharts(snapshot *monitor.Snapshot, q Query, n int) []format.Chart {
	s := newSelection(snapshot, q)
	var cells []*latency.Cell
	syncRecords(s, func(rec syncRecord) {
		if rec.cell != nil && selects(syncNames, q.Only, rec) {
			cells = append(cells, rec.cell)
		}
	})
	from := s.retainedFrom()
	history := latency.History(cells, from, s.Now, n)
	c := newCharts()
	c.addTimeline("", &history, from)
	return c.drawn(s.Now.Sub(from).Seconds())
}

// ComponentCharts returns a component's CPU and memory, and the work of its busiest controllers, over the window.
func ComponentCharts(snapshot *monitor.Snapshot, q Query, controllers []string) []format.Chart {
	s := newSelection(snapshot, q)
	from := s.retainedFrom()
	c := newCharts()
	passes := format.Chart{Title: "passes/s", Unit: format.PerSecond, Named: true}
	if t := s.target(); t != nil {
		c.addUsage(t.Name, t, from)
		for _, controller := range controllers {
			belongs := func(l series.Labels) bool { return foldQueue(l.Get("controller", "name")) == controller }
			family := queueWork
			if t.Families[reconcileTime] != nil {
				family = reconcileTime
			}
			passes.Lines = append(passes.Lines, lineOf(controller, t.Curve(family, from, belongs), from))
		}
	}
	return append(c.drawn(s.Now.Sub(from).Seconds()), withSpan(s.Now.Sub(from).Seconds(), passes)...)
}

// FamilyCharts returns the sum of a component's series of a family over the window.
func FamilyCharts(snapshot *monitor.Snapshot, q Query, family string) []format.Chart {
	s := newSelection(snapshot, q)
	t, from := s.target(), s.retainedFrom()
	if t == nil || t.Families[family] == nil {
		return nil
	}
	chart := format.Chart{Title: "value", Unit: format.Count}
	if t.Families[family].Cumulative() {
		chart.Title = "rate a second"
	} else if !monitor.InMilliseconds(family) {
		chart.Unit = unitOf(family)
	}
	chart.Lines = []format.Line{lineOf("all series", t.Curve(family, from, func(series.Labels) bool { return true }), from)}
	return withSpan(s.Now.Sub(from).Seconds(), chart)
}

func (s *selection) target() *series.Target {
	for _, t := range s.Targets() {
		if t.Name == s.Only["component"] {
			return t
		}
	}
	return nil
}

type charts struct {
	timelineCharts
	// lifecycle is for workspaces and bindings.
	lifecycle           timelineCharts
	cpu, memory, stages format.Chart
	requests            requestCharts
}

type timelineCharts struct{ latency, backlog, spread format.Chart }

// spreadBounds are the upper bounds of the distribution's bars.
var spreadBounds = []float64{0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60}

func newCharts() *charts {
	c := &charts{
		timelineCharts: newTimelineCharts("latency p99", "backlog", "changes by latency"),
		lifecycle:      newTimelineCharts("workspaces and bindings: p99", "workspaces and bindings: pending", "workspaces and bindings by latency"),
		requests:       newRequestCharts(),
		cpu:            format.Chart{Title: "CPU, in cores", Unit: format.Cores},
		memory:         format.Chart{Title: "memory", Unit: format.Bytes},
		stages:         format.Chart{Title: "time in each stage", Unit: format.Seconds, Named: true},
	}
	for stage := range event.StageCount {
		c.stages.Ticks = append(c.stages.Ticks, stage.String())
	}
	return c
}

func newTimelineCharts(latencyTitle, backlogTitle, spreadTitle string) timelineCharts {
	c := timelineCharts{
		latency: format.Chart{Title: latencyTitle, Unit: format.Seconds, Named: true},
		backlog: format.Chart{Title: backlogTitle, Unit: format.Count},
		spread:  format.Chart{Title: spreadTitle, Unit: format.Count, Named: true},
	}
	for _, bound := range spreadBounds {
		c.spread.Ticks = append(c.spread.Ticks, "≤"+format.Seconds.Format(bound))
	}
	c.spread.Ticks = append(c.spread.Ticks, "more")
	return c
}

func (c *timelineCharts) addTimeline(prefix string, t *latency.Timeline, start time.Time) {
	backlog := format.Line{Name: prefix + "pending"}
	p99s, all := map[latency.Track][]format.Point{}, map[latency.Track]*latency.Dist{}
	for i, slot := range t.Slots {
		x := max(0, (t.Start.Sub(start) + time.Duration(i)*t.Width + t.Width/2).Seconds())
		backlog.Points = append(backlog.Points, format.Point{X: x, Y: float64(slot.Backlog)})
		for track, dist := range slot.Latency {
			p99, _ := dist.Quantile(0.99)
			p99s[track] = append(p99s[track], format.Point{X: x, Y: p99})
			all[track] = cmp.Or(all[track], &latency.Dist{})
			all[track].Merge(dist)
		}
	}
	if len(all) > 0 || t.Peak(time.Time{}) > 0 {
		c.backlog.Lines = append(c.backlog.Lines, backlog)
	}
	for _, track := range slices.SortedFunc(maps.Keys(all), func(a, b latency.Track) int {
		return cmp.Or(cmp.Compare(b.Source, a.Source), cmp.Compare(a.Direction, b.Direction))
	}) {
		bars := format.Line{Name: prefix + track.Direction}
		if track.Source != event.FromWatch {
			bars.Name += " (" + string(track.Source) + ")"
		}
		for i, count := range all[track].Histogram(spreadBounds) {
			bars.Points = append(bars.Points, format.Point{X: float64(i), Y: float64(count)})
		}
		c.latency.Lines = append(c.latency.Lines, format.Line{Name: bars.Name, Points: p99s[track]})
		c.spread.Lines = append(c.spread.Lines, bars)
	}
}

func (c *charts) addStages(prefix string, t *latency.Timeline) {
	for _, q := range []float64{0.5, 0.99} {
		bars := format.Line{Name: fmt.Sprintf("%sp%.0f", prefix, 100*q)}
		for stage := range event.StageCount {
			if seconds, known := t.Stages[stage].Quantile(q); known {
				bars.Points = append(bars.Points, format.Point{X: float64(stage), Y: seconds})
			}
		}
		c.stages.Lines = append(c.stages.Lines, bars)
	}
}

func (c *charts) addUsage(name string, t *series.Target, start time.Time) {
	c.cpu.Lines = append(c.cpu.Lines, lineOf(name, t.Usage.CPU, start))
	c.memory.Lines = append(c.memory.Lines, lineOf(name, t.Usage.Memory, start))
}

func (c *charts) drawn(span float64) []format.Chart {
	return withSpan(span, c.latency, c.backlog, c.cpu, c.memory, c.spread, c.stages, c.lifecycle.latency, c.lifecycle.backlog, c.lifecycle.spread,
		c.requests.rate, c.requests.latency)
}

// withSpan returns the charts that have something to show.
func withSpan(span float64, all ...format.Chart) []format.Chart {
	all = slices.DeleteFunc(all, func(c format.Chart) bool {
		return !slices.ContainsFunc(c.Lines, func(l format.Line) bool { return len(l.Points) > 0 })
	})
	for i := range all {
		all[i].Span = span
	}
	return all
}

func lineOf(name string, points []series.Point, start time.Time) format.Line {
	line := format.Line{Name: name, Sampled: true}
	for _, p := range points {
		if !p.At.Before(start) {
			line.Points = append(line.Points, format.Point{X: p.At.Sub(start).Seconds(), Y: p.Value})
		}
	}
	return line
}
