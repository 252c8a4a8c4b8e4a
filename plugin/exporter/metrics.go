package exporter

import (
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
)

// labelNames are those of the series about changes, in alphabetical order.
var labelNames = []string{"direction", "service", "workspace"}

// conditionLabelNames are those of the series about objects' states.
var conditionLabelNames = []string{"service", "state", "workspace"}

var (
	pending      = prometheus.NewDesc(event.ExportedPending, "Changes that have not arrived.", labelNames, nil)
	oldest       = prometheus.NewDesc(event.ExportedOldest, "Age of the oldest change that has not arrived, or 0 if there is none.", labelNames, nil)
	dropped      = prometheus.NewDesc(event.ExportedDropped, "Changes that could no longer arrive.", labelNames, nil)
	untimed      = prometheus.NewDesc(event.ExportedUntimed, "Changes that gave no sample.", []string{"direction", "reason", "service", "workspace"}, nil)
	objects      = prometheus.NewDesc(event.ExportedObjects, "Objects that are failing, terminating, drifted or orphaned.", conditionLabelNames, nil)
	oldestObject = prometheus.NewDesc("kcpmetrics_sync_oldest_object_seconds", "How long the first of those objects has been in its state.", conditionLabelNames, nil)
	up           = prometheus.NewDesc("kcpmetrics_source_up", "Whether a source of the measurements is being read.", []string{"source"}, nil)
)

func newDurations() *prometheus.HistogramVec {
	return prometheus.NewHistogramVec(latencyOptions(event.ExportedDuration, "Time from a change on its origin side until the other side holds it or a later one."), labelNames)
}

func latencyOptions(name, help string) prometheus.HistogramOpts {
	return prometheus.HistogramOpts{
		Name: name, Help: help,
		Buckets:                     []float64{0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 30, 60, 300},
		NativeHistogramBucketFactor: 1.1, NativeHistogramMaxBucketNumber: 160, NativeHistogramMaxExemplars: -1,
	}
}

// sharedMetric is a constant metric that shares its label pairs with other metrics. Empty histograms share their buckets too.
// With 10,000 workspaces, constant metrics that each had their own would double the memory of a scrape.
type sharedMetric struct {
	desc      *prometheus.Desc
	labels    []*dto.LabelPair
	value     float64
	histogram *dto.Histogram
}

func (f sharedMetric) Desc() *prometheus.Desc { return f.desc }

func (f sharedMetric) Write(m *dto.Metric) error {
	m.Label = f.labels
	switch {
	case f.histogram != nil:
		m.Histogram = f.histogram
	case f.desc == dropped:
		m.Counter = &dto.Counter{Value: new(f.value)}
	default:
		m.Gauge = &dto.Gauge{Value: new(f.value)}
	}
	return nil
}

// emptyHistogram returns a histogram without samples, and without labels yet.
func emptyHistogram() sharedMetric {
	model, _ := newDurations().WithLabelValues("", "", "").(prometheus.Histogram) // a HistogramVec holds nothing else
	var m dto.Metric
	_ = model.Write(&m) // it cannot fail
	m.Histogram.CreatedTimestamp = nil
	return sharedMetric{desc: model.Desc(), histogram: m.Histogram}
}

// validUTF8 replaces the bytes that are not UTF-8. One such label value would fail the whole scrape.
func validUTF8(label string) string { return strings.ToValidUTF8(label, "\uFFFD") }
