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
	// Monitor holds what is exported. Send the events to its Emit.
	Monitor *monitor.Monitor

	workspace string
	durations *prometheus.HistogramVec
	empty     sharedMetric
	// observed holds the histograms that have samples. The monitor's lock guards it.
	observed  map[changeLabels]prometheus.Histogram
	stages    stageHistograms
	lifecycle *lifecycleCounters
	requests  *requestCounters
	// readiness returns why /readyz fails.
	readiness func(*monitor.Snapshot) error
}

// changeLabels holds the label values of the changes of one workspace, to one service, in one direction. They are valid UTF-8.
type changeLabels struct{ direction, service, workspace string }

func labelsOf(w *latency.Workspace, service, direction string) changeLabels {
	return changeLabels{direction, validUTF8(service), validUTF8(w.Name())}
}

func (s changeLabels) values() []string { return []string{s.direction, s.service, s.workspace} }

// New returns an exporter of a workspace and those below it, or of all if workspace is empty.
// If tee is not nil, it gets every event.
func New(workspace string, tee event.Sink) *Exporter {
	e := &Exporter{workspace: workspace, durations: newDurations(), empty: emptyHistogram(), observed: map[changeLabels]prometheus.Histogram{}, stages: stageHistograms{}}
	e.lifecycle, e.requests, e.readiness = newLifecycleCounters(), newRequestCounters(workspace), syncReadiness
	options := latency.Options{Forget: true, ForgetIdleLogs: time.Hour, OnLanded: e.observe, OnStage: e.observeStage, RequestsBy: [][]string{}}
	e.Monitor = monitor.New(options, func(at time.Time, each event.Event) {
		if settled, ok := each.(event.Settled); ok {
			e.lifecycle.observe(settled, workspace)
		}
		if batch, ok := each.(event.Requests); ok {
			e.requests.observe(batch)
		}
		if tee != nil {
			tee(at, each)
		}
	})
	e.Monitor.Read(func(s *monitor.Snapshot) { e.requests.store = s.Requests }) // this monitor is never reset
	return e
}

// NewForAuditLog is New for an exporter that is ready while an audit log gives requests.
func NewForAuditLog(workspace string, tee event.Sink) *Exporter {
	e := New(workspace, tee)
	e.readiness = auditReadiness
	return e
}

func (e *Exporter) observe(w *latency.Workspace, c *latency.Change) {
	s := labelsOf(w, c.Service, latency.Direction(c.Op))
	if e.observed[s] == nil {
		e.observed[s], _ = e.durations.WithLabelValues(s.values()...).(prometheus.Histogram) // a HistogramVec holds nothing else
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
	e.lifecycle.collect(out)
}

// backlog holds the gauges and counters of one set of labels.
type backlog struct {
	pending, dropped int
	oldest           time.Duration
	untimed          map[event.Reason]int
}

func (e *Exporter) collect(s *monitor.Snapshot) (metrics []prometheus.Metric) {
	backlogs, seesFailures := map[changeLabels]*backlog{}, s.SeesFailures()
	for _, w := range s.Sync.Workspaces {
		if latency.Within(w.Name(), e.workspace) {
			addBacklogs(backlogs, w, s.Now)
			metrics = appendConditions(metrics, w, seesFailures(w), s.Now)
		}
	}
	for key, b := range backlogs {
		labels := prometheus.MakeLabelPairs(pending, key.values())
		var histogram prometheus.Metric = sharedMetric{desc: e.empty.desc, labels: labels, histogram: e.empty.histogram}
		if e.observed[key] != nil {
			histogram = e.observed[key]
		}
		metrics = append(metrics, histogram, sharedMetric{desc: pending, labels: labels, value: float64(b.pending)},
			sharedMetric{desc: oldest, labels: labels, value: b.oldest.Seconds()}, sharedMetric{desc: dropped, labels: labels, value: float64(b.dropped)})
		for reason, count := range b.untimed {
			metrics = append(metrics, prometheus.MustNewConstMetric(untimed, prometheus.CounterValue, float64(count), key.direction, string(reason), key.service, key.workspace))
		}
	}
	for key := range e.observed {
		if backlogs[key] == nil {
			delete(e.observed, key)
			e.durations.DeleteLabelValues(key.values()...)
		}
	}
	metrics = e.appendStages(metrics, s.Sync)
	metrics = e.appendLifecycle(metrics, s)
	metrics = e.requests.appendTo(metrics, s.Now)
	for _, source := range s.Sources() {
		if source.Optional && !source.Answered {
			continue // an optional source that never answered must not raise an alert
		}
		desc, value := up, 0.0
		if source.Area == event.AreaLifecycle {
			desc = lifecycleUp
		}
		if source.State == event.OK {
			value = 1
		}
		metrics = append(metrics, prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, validUTF8(source.Name)))
	}
	return metrics
}

// addBacklogs adds both directions of each service that the workspace has objects or changes for,
// so that a series is there, at 0, before its first sample, and rate() misses none.
func addBacklogs(all map[changeLabels]*backlog, w *latency.Workspace, now time.Time) {
	addService := func(scope event.Scope) {
		directions := []string{"down", "up"}
		if scope.InPlace() {
			directions = []string{string(event.RoundTrip)}
		} else if scope.Service == "" {
			directions = []string{string(event.Pickup), string(event.RoundTrip)}
		}
		for _, direction := range directions {
			if s := labelsOf(w, scope.Service, direction); all[s] == nil {
				all[s] = &backlog{}
			}
		}
	}
	for _, objects := range w.Objects {
		addService(objects.Scope)
	}
	for _, cell := range w.Cells {
		if cell.Op == event.Upsync || cell.Empty() {
			continue
		}
		addService(cell.Scope)
		labels := labelsOf(w, cell.Service, latency.Direction(cell.Op))
		if all[labels] == nil {
			all[labels] = &backlog{}
		}
		b := all[labels]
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

// appendConditions adds the number of objects in each state, for each service that the workspace has copies in.
// Where that number is not 0, it adds the age of the oldest too. Where failures cannot be seen, it does not say that there are none.
func appendConditions(metrics []prometheus.Metric, w *latency.Workspace, seesFailures bool, now time.Time) []prometheus.Metric {
	type group struct {
		service string
		state   event.ObjectState
	}
	counts, ages := map[group]int{}, map[group]time.Duration{}
	for _, synced := range w.Objects {
		for _, state := range event.ObjectStates() {
			if synced.Service != "" && (state != event.Failing || seesFailures) || synced.InPlace() && state == event.Terminating {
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
		labels := prometheus.MakeLabelPairs(objects, []string{validUTF8(g.service), string(g.state), validUTF8(w.Name())})
		metrics = append(metrics, sharedMetric{desc: objects, labels: labels, value: float64(count)})
		if count > 0 {
			metrics = append(metrics, sharedMetric{desc: oldestObject, labels: labels, value: ages[g].Seconds()})
		}
	}
	return metrics
}

func syncReadiness(s *monitor.Snapshot) error {
	if s.Starting(event.AreaSync) && !s.Answered(event.AreaSync) {
		return errors.New("starting")
	}
	return s.Failure(event.AreaSync)
}

// Handler serves /metrics, /healthz and /readyz.
func (e *Exporter) Handler() http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(e, collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}), collectors.NewGoCollector())
	mux := http.NewServeMux()
	mux.Handle("GET /metrics", withDeadlines(promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: maxScrapes})))
	mux.HandleFunc("GET /healthz", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprintln(w, "ok") })
	mux.HandleFunc("GET /readyz", func(w http.ResponseWriter, _ *http.Request) {
		var err error
		e.Monitor.Read(func(s *monitor.Snapshot) { err = e.readiness(s) })
		if err != nil {
			http.Error(w, err.Error(), http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	})
	return mux
}
