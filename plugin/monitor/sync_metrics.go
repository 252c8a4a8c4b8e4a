package monitor

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	dto "github.com/prometheus/client_model/go"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor/series"
)

// This file is the source of sync latency named "metrics". It derives latency from scrapes: from the histograms
// that --latency-metric names or, if it names none, from what this plugin's `serve` exports.

// SyncMetric is what one scraped series says about a workspace's sync. A series fills only the fields of its own family.
type SyncMetric struct {
	event.Scope
	// Workspace is the path where that is known, and otherwise the label's value.
	Workspace string
	// Direction is the value of the label "direction", which may be missing.
	Direction string

	// Latency has its bounds in seconds. HasLatency says that it was measured, so that a count of 0 means no changes.
	Latency    series.Histogram
	HasLatency bool

	// Only `serve` exports the rest.
	Pending    int
	HasPending bool
	// OldestSeconds is the age of the oldest pending change, or 0.
	OldestSeconds    float64
	Dropped, Untimed int
	// UntimedFor is the reason of the untimed changes.
	UntimedFor event.Reason
	// InState is the number of objects in State.
	State   event.ObjectState
	InState int
}

// IsServeFamily reports whether a family is one that `serve` exports and SyncMetrics reads back.
func IsServeFamily(family string) bool {
	return family == event.ExportedDuration || slices.ContainsFunc(serveCounts, func(c serveCount) bool { return c.family == family })
}

// ReadsServe reports whether SyncMetrics takes its figures from a `serve` among the targets.
func (s *Snapshot) ReadsServe(targets []*series.Target) bool {
	return len(s.Histograms) == 0 && slices.ContainsFunc(targets, func(t *series.Target) bool { return t.Families[event.ExportedPending] != nil })
}

// SyncMetrics yields what the targets say about sync since a time; the zero time means the whole run.
// It returns notes on the series and families that it could not use.
func (s *Snapshot) SyncMetrics(targets []*series.Target, since time.Time, yield func(SyncMetric)) (notes []string) {
	histograms := s.Histograms
	if len(histograms) == 0 {
		histograms = []event.Histogram{{Family: event.ExportedDuration, WorkspaceLabel: "workspace"}}
	}
	for _, t := range targets {
		for _, h := range histograms {
			reader := syncMetricReader{snapshot: s, target: t, histogram: h, since: since, yield: yield}
			notes = append(notes, reader.readAll()...)
		}
	}
	return notes
}

// serveCount is a family that `serve` exports beside its histogram, and how to read it.
type serveCount struct {
	family string
	fill   func(*SyncMetric, series.Reading)
}

var serveCounts = []serveCount{
	{event.ExportedPending, func(m *SyncMetric, r series.Reading) { m.Pending, m.HasPending = int(lastValue(r)), true }},
	{event.ExportedOldest, func(m *SyncMetric, r series.Reading) { m.OldestSeconds = lastValue(r) }},
	{event.ExportedDropped, func(m *SyncMetric, r series.Reading) { m.Dropped = int(r.Increase.Value) }},
	{event.ExportedUntimed, func(m *SyncMetric, r series.Reading) {
		m.Untimed, m.UntimedFor = int(r.Increase.Value), event.Reason(r.Labels.Get("reason"))
	}},
	{event.ExportedObjects, func(m *SyncMetric, r series.Reading) {
		m.State, m.InState = event.ObjectState(r.Labels.Get("state")), int(lastValue(r))
	}},
}

// lastValue returns a gauge's value, or 0 if its series has gone.
func lastValue(r series.Reading) float64 {
	if r.Value.Known {
		return r.Value.Value
	}
	return 0
}

// syncMetricReader reads one histogram of one target.
type syncMetricReader struct {
	snapshot  *Snapshot
	target    *series.Target
	histogram event.Histogram
	since     time.Time
	yield     func(SyncMetric)
}

func (sr syncMetricReader) readAll() (notes []string) {
	t, h := sr.target, sr.histogram
	unlabelled := sr.read(h.Family, func(m *SyncMetric, r series.Reading) {
		m.Latency, m.HasLatency = bucketsInSeconds(h.Family, r.Buckets), r.Increase.Known
	})
	if unlabelled > 0 {
		notes = append(notes, fmt.Sprintf("%s: %d series of %s have no label %q, and are left out; name the label with --workspace-label", t.Name, unlabelled, h.Family, h.WorkspaceLabel))
	}
	if f := t.Families[h.Family]; f != nil && f.Type != dto.MetricType_HISTOGRAM {
		notes = append(notes, fmt.Sprintf("%s: %s is no histogram, so it gives no quantiles; check --latency-metric", t.Name, h.Family))
	}
	if h.Family == event.ExportedDuration {
		for _, count := range serveCounts {
			sr.read(count.family, count.fill)
		}
	}
	return notes
}

// read yields a SyncMetric for each series of a family, and returns the number of series that name no workspace.
func (sr syncMetricReader) read(family string, fill func(*SyncMetric, series.Reading)) (unlabelled int) {
	for r := range sr.target.Read(family, sr.since) {
		m := SyncMetric{
			Scope:     event.Scope{Source: event.FromMetrics, Service: cmp.Or(r.Labels.Get("service"), sr.target.Group), Resource: r.Labels.Get("resource")},
			Workspace: r.Labels.Get(sr.histogram.WorkspaceLabel),
			Direction: r.Labels.Get("direction"),
		}
		if path, isClusterID := sr.snapshot.Sync.PathOf(m.Workspace); isClusterID {
			m.Cluster, m.Workspace = m.Workspace, path
		}
		switch {
		case m.Workspace == "":
			unlabelled++
		case r.Value.Known || sr.since.IsZero(): // a series that has gone is left out of a window, but not of the whole run
			fill(&m, r)
			sr.yield(m)
		}
	}
	return unlabelled
}

// InMilliseconds reports whether a family's name says that it counts milliseconds.
func InMilliseconds(family string) bool {
	family = strings.TrimSuffix(family, "_total")
	return strings.HasSuffix(family, "_ms") || strings.HasSuffix(family, "_milliseconds")
}

// bucketsInSeconds returns a family's buckets with their bounds in seconds.
func bucketsInSeconds(family string, h series.Histogram) series.Histogram {
	if !InMilliseconds(family) {
		return h
	}
	scaled := make(series.Histogram, len(h))
	for i, b := range h {
		scaled[i] = series.Bucket{Bound: b.Bound / 1000, Count: b.Count}
	}
	return scaled
}
