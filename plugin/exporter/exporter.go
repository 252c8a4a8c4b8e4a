// Package exporter offers what is measured to Prometheus.
package exporter

import (
	"errors"
	"fmt"
	"net/http"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor/latency"
)

// Exporter is a prometheus.Collector. All but its histograms are computed from the snapshot at each scrape.
type Exporter struct {
	// Monitor is to be given the events.
	Monitor *monitor.Monitor

	workspace string
	durations *prometheus.HistogramVec
	empty     figure
	// observed holds the streams that have samples. The monitor's lock guards it.
	observed map[stream]prometheus.Histogram
}

// stream is the changes of one workspace, to one service, in one direction. It holds valid label values.
type stream struct{ direction, service, workspace string }

func streamOf(w *latency.Workspace, service, direction string) stream {
	return stream{direction, valid(service), valid(w.Name())}
}

func (s stream) values() []string { return []string{s.direction, s.service, s.workspace} }

// New returns an exporter of a workspace and those below it, or of all. tee is as for monitor.New.
func New(workspace string, tee event.Sink) *Exporter {
	e := &Exporter{workspace: workspace, durations: newDurations(), empty: emptyHistogram(), observed: map[stream]prometheus.Histogram{}}
	e.Monitor = monitor.New(latency.Options{Forget: true, ForgetIdleLogs: time.Hour, OnLanded: e.observe}, tee)
	return e
}

func (e *Exporter) observe(w *latency.Workspace, c *latency.Change) {
	s := streamOf(w, c.Service, latency.Direction(c.Op))
	if e.observed[s] == nil {
		e.observed[s], _ = e.durations.WithLabelValues(s.values()...).(prometheus.Histogram) // as in emptyHistogram
	}
	for range c.Count() {
		e.observed[s].Observe(c.Age(c.Until).Seconds())
	}
}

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
	untimed          map[event.Reason]int
}

func (e *Exporter) collect(s *monitor.Snapshot) (metrics []prometheus.Metric) {
	backlogs := map[stream]*backlog{}
	for _, w := range s.Sync.Workspaces {
		if latency.Within(w.Name(), e.workspace) {
			addBacklogs(backlogs, w, s.Now)
			metrics = appendConditions(metrics, w, s.Now)
		}
	}
	for st, b := range backlogs {
		labels := prometheus.MakeLabelPairs(pending, st.values())
		var histogram prometheus.Metric = figure{desc: e.empty.desc, labels: labels, histogram: e.empty.histogram}
		if e.observed[st] != nil {
			histogram = e.observed[st]
		}
		metrics = append(metrics, histogram, figure{desc: pending, labels: labels, value: float64(b.pending)},
			figure{desc: oldest, labels: labels, value: b.oldest.Seconds()}, figure{desc: dropped, labels: labels, value: float64(b.dropped)})
		for reason, count := range b.untimed {
			metrics = append(metrics, prometheus.MustNewConstMetric(untimed, prometheus.CounterValue, float64(count), st.direction, string(reason), st.service, st.workspace))
		}
	}
	for st := range e.observed {
		if backlogs[st] == nil {
			delete(e.observed, st)
			e.durations.DeleteLabelValues(st.values()...)
		}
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

// addBacklogs adds both directions of each service that the workspace has objects or changes for,
// so that a series is there, at 0, before its first sample, and rate() misses none.
func addBacklogs(all map[stream]*backlog, w *latency.Workspace, now time.Time) {
	open := func(service string) {
		directions := []string{"down", "up"}
		if service == "" {
			directions = []string{string(event.Pickup), string(event.RoundTrip)}
		}
		for _, direction := range directions {
			if s := streamOf(w, service, direction); all[s] == nil {
				all[s] = &backlog{}
			}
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
		b := all[streamOf(w, cell.Service, latency.Direction(cell.Op))]
		waiting, troubles := cell.Backlog(now), cell.Troubles()
		b.pending, b.oldest, b.dropped = b.pending+waiting.Count, max(b.oldest, waiting.Oldest), b.dropped+troubles.Dropped
		for reason, waits := range troubles.Untimed {
			if b.untimed == nil {
				b.untimed = map[event.Reason]int{}
			}
			b.untimed[reason] += waits.Count
		}
	}
}

// appendConditions adds a count for each state and each service that the workspace has copies in, and an age where that is not 0.
func appendConditions(metrics []prometheus.Metric, w *latency.Workspace, now time.Time) []prometheus.Metric {
	type group struct {
		service string
		state   event.ObjectState
	}
	counts, ages := map[group]int{}, map[group]time.Duration{}
	for _, synced := range w.Objects {
		for _, state := range event.ObjectStates() {
			if synced.Service != "" {
				counts[group{synced.Service, state}] = 0
			}
		}
	}
	for _, c := range w.Conditions {
		g := group{c.Service, c.State}
		counts[g]++
		ages[g] = max(ages[g], now.Sub(c.Since))
	}
	for g, count := range counts {
		labels := prometheus.MakeLabelPairs(objects, []string{valid(g.service), string(g.state), valid(w.Name())})
		metrics = append(metrics, figure{desc: objects, labels: labels, value: float64(count)})
		if count > 0 {
			metrics = append(metrics, figure{desc: oldestObject, labels: labels, value: ages[g].Seconds()})
		}
	}
	return metrics
}

// Handler serves /metrics, /healthz and /readyz.
func (e *Exporter) Handler() http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(e, collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), collectors.NewGoCollector())
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", withDeadlines(promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: mostScrapes})))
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
