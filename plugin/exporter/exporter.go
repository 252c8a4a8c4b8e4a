// Package exporter offers what is measured to Prometheus.
package exporter

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/latency"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor"
)

// Exporter is a prometheus.Collector. All but its histograms are computed from the snapshot at each scrape.
type Exporter struct {
	Monitor *monitor.Monitor
	// Workspace keeps a workspace and those below it.
	Workspace string

	// histograms is guarded by the monitor's lock.
	histograms map[stream]*histogram
}

// stream is the changes of one workspace, to one service, in one direction.
type stream struct{ cluster, service, direction string }

type histogram struct {
	prometheus.Histogram
	// workspace is the label that it was made with.
	workspace string
	current   bool
}

var (
	labels = []string{"workspace", "service", "direction"}

	pending = prometheus.NewDesc(event.ExportedPending, "Changes that have not landed.", labels, nil)
	oldest  = prometheus.NewDesc(event.ExportedOldest, "Age of the oldest change that has not landed, or 0 if there is none.", labels, nil)
	dropped = prometheus.NewDesc(event.ExportedDropped, "Changes that could no longer land.", labels, nil)
	up      = prometheus.NewDesc("kcpmetrics_source_up", "Whether a source of the measurements is being read.", []string{"source"}, nil)

	buckets = []float64{0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300}
)

// Observe takes a sample. It is the monitor's OnLanded.
func (e *Exporter) Observe(w *latency.Workspace, c *latency.Change) {
	e.histogram(w, stream{w.Cluster, c.Service, latency.Direction(c.Op)}).Observe(c.Age(c.Until).Seconds())
}

func (e *Exporter) histogram(w *latency.Workspace, s stream) *histogram {
	h := e.histograms[s]
	if h == nil || h.workspace != w.Name() {
		if e.histograms == nil {
			e.histograms = map[stream]*histogram{}
		}
		h = &histogram{workspace: w.Name(), Histogram: prometheus.NewHistogram(prometheus.HistogramOpts{
			Name: event.ExportedDuration, Help: "Time from a change on its origin side until the other side holds it or a later one.",
			ConstLabels: prometheus.Labels{labels[0]: valid(w.Name()), labels[1]: valid(s.service), labels[2]: s.direction},
			Buckets:     buckets, NativeHistogramBucketFactor: 1.1, NativeHistogramMaxBucketNumber: 160,
		})}
		e.histograms[s] = h
	}
	return h
}

func valid(label string) string { return strings.ToValidUTF8(label, "\uFFFD") }

// Describe sends nothing, which makes this an unchecked collector: its series come and go.
func (e *Exporter) Describe(chan<- *prometheus.Desc) {}

// Collect sends the series of the workspaces that exist now.
func (e *Exporter) Collect(out chan<- prometheus.Metric) {
	var metrics []prometheus.Metric
	e.Monitor.Read(func(s *monitor.Snapshot) { metrics = e.collect(s) })
	for _, metric := range metrics {
		out <- metric
	}
}

type backlog struct {
	pending, dropped int
	oldest           time.Duration
}

func (e *Exporter) collect(s *monitor.Snapshot) (metrics []prometheus.Metric) {
	for _, w := range s.Sync.Workspaces {
		if !latency.Within(w.Name(), e.Workspace) {
			continue
		}
		for st, b := range backlogs(w, s.Now) {
			h := e.histogram(w, st)
			h.current = true
			values := []string{valid(w.Name()), valid(st.service), st.direction}
			metrics = append(metrics, h.Histogram,
				prometheus.MustNewConstMetric(pending, prometheus.GaugeValue, float64(b.pending), values...),
				prometheus.MustNewConstMetric(oldest, prometheus.GaugeValue, b.oldest.Seconds(), values...),
				prometheus.MustNewConstMetric(dropped, prometheus.CounterValue, float64(b.dropped), values...))
		}
	}
	for st, h := range e.histograms {
		if !h.current {
			delete(e.histograms, st)
		}
		h.current = false
	}
	for _, source := range s.Sources() {
		if source.Optional && !source.Answered {
			continue // it was only worth a try
		}
		value := 0.0
		if source.State == event.OK {
			value = 1
		}
		metrics = append(metrics, prometheus.MustNewConstMetric(up, prometheus.GaugeValue, value, valid(source.Name)))
	}
	return metrics
}

// backlogs returns both directions of each service that the workspace has objects or changes for,
// so that a series is there, at 0, before its first sample, and rate() misses none.
func backlogs(w *latency.Workspace, now time.Time) map[stream]backlog {
	all := map[stream]backlog{}
	open := func(service string) {
		directions := []string{"down", "up"}
		if service == "" {
			directions = []string{string(event.Pickup), string(event.RoundTrip)}
		}
		for _, direction := range directions {
			st := stream{w.Cluster, service, direction}
			all[st] = all[st]
		}
	}
	for _, objects := range w.Objects {
		open(objects.Service)
	}
	for _, cell := range w.Cells {
		if cell.Op == event.Upsync || cell.Empty() {
			continue
		}
		open(cell.Service)
		st := stream{w.Cluster, cell.Service, latency.Direction(cell.Op)}
		b := all[st]
		count, first := cell.Backlog(now)
		if b.pending, b.dropped = b.pending+count, b.dropped+cell.Dropped(); count > 0 {
			b.oldest = max(b.oldest, first.Age(now))
		}
		all[st] = b
	}
	return all
}

// Handler serves /metrics, /healthz and /readyz.
func (e *Exporter) Handler() http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(e, collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), collectors.NewGoCollector())
	mux := http.NewServeMux()
	// A workspace that is deleted and made again may have two clusters for a moment. The rest is still good.
	mux.Handle("GET /metrics", promhttp.HandlerFor(registry, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError}))
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		var err error
		e.Monitor.Read(func(s *monitor.Snapshot) {
			if err = s.Failure(); s.Starting(event.AreaSync) && !s.Answered() {
				err = errors.New("starting")
			}
		})
		if err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	})
	return mux
}
