package exporter

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor/latency"
)

// The series of workspaces and bindings have no label whose values a tenant can add to, such as a parent, a type or an export.
var (
	lifecycleLabelNames = []string{"kind", "op"}

	lifecyclePending = prometheus.NewDesc("kcpmetrics_lifecycle_pending", "Creates or deletes that have not ended.", lifecycleLabelNames, nil)
	lifecycleOldest  = prometheus.NewDesc("kcpmetrics_lifecycle_oldest_pending_seconds", "Age of the oldest of them, or 0 if there is none.", lifecycleLabelNames, nil)
	lifecycleFailing = prometheus.NewDesc("kcpmetrics_lifecycle_failing", "Workspaces that are Unavailable, or bindings that have become invalid.", []string{"kind"}, nil)
	// lifecycleUp is apart from up, so that an alert on that does not fire for a user who has no rights in root.
	lifecycleUp = prometheus.NewDesc("kcpmetrics_lifecycle_source_up", "Whether a source of workspaces or bindings is being read.", []string{"source"}, nil)
)

// lifecycleCounters holds what is counted of the creates and deletes that have ended.
type lifecycleCounters struct {
	durations, phases *prometheus.HistogramVec
	unsampled         *prometheus.CounterVec
}

func newLifecycleCounters() *lifecycleCounters {
	return &lifecycleCounters{
		durations: prometheus.NewHistogramVec(latencyOptions("kcpmetrics_lifecycle_duration_seconds", "Time until a workspace is Ready, a binding is Bound, or either is gone."), lifecycleLabelNames),
		phases:    prometheus.NewHistogramVec(latencyOptions("kcpmetrics_lifecycle_phase_duration_seconds", "Time that a new workspace spent in a phase."), []string{"phase"}),
		unsampled: prometheus.NewCounterVec(prometheus.CounterOpts{Name: "kcpmetrics_lifecycle_unsampled_total", Help: "Creates or deletes that were dropped or untimed."}, []string{"kind", "op", "outcome"}),
	}
}

func (c *lifecycleCounters) observe(e event.Settled, workspace string) {
	switch {
	case e.Op == "" || !latency.Within(e.Parent, workspace):
	case e.Outcome == event.Landed:
		c.durations.WithLabelValues(string(e.Kind), string(e.Op)).Observe(e.Seconds)
		for phase, seconds := range e.Phases {
			c.phases.WithLabelValues(validUTF8(phase)).Observe(seconds)
		}
	default:
		c.unsampled.WithLabelValues(string(e.Kind), string(e.Op), string(e.Outcome)).Inc()
	}
}

// appendLifecycle adds the gauges of each kind that is watched. It says nothing of one that is not.
func (e *Exporter) appendLifecycle(metrics []prometheus.Metric, s *monitor.Snapshot) []prometheus.Metric {
	type group struct {
		kind event.LifecycleKind
		op   event.Op
	}
	counts, ages := map[group]int{}, map[group]time.Duration{}
	for _, o := range s.Lifecycle.Unsettled {
		if g := (group{o.Kind, o.Op}); o.Within(e.workspace) {
			counts[g]++
			ages[g] = max(ages[g], o.Age(s.Now))
		}
	}
	gauge := func(desc *prometheus.Desc, value float64, labels ...string) {
		metrics = append(metrics, prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...))
	}
	for _, kind := range []event.LifecycleKind{event.WorkspaceKind, event.BindingKind} {
		if !s.Lifecycle.Sight.Sees(kind) {
			continue
		}
		gauge(lifecycleFailing, float64(counts[group{kind, ""}]), string(kind))
		for _, op := range []event.Op{event.Create, event.Delete} {
			gauge(lifecyclePending, float64(counts[group{kind, op}]), string(kind), string(op))
			gauge(lifecycleOldest, ages[group{kind, op}].Seconds(), string(kind), string(op))
			e.lifecycle.durations.WithLabelValues(string(kind), string(op)) // it is there before its first sample, so that rate() misses none
		}
	}
	return metrics
}

func (c *lifecycleCounters) collect(out chan<- prometheus.Metric) {
	c.durations.Collect(out)
	c.phases.Collect(out)
	c.unsampled.Collect(out)
}
