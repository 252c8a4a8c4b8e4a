package exporter

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor/latency"
)

// stageHistograms holds the times of stages. They have no workspace label, which would triple the series of each workspace.
// The monitor's lock guards it.
type stageHistograms map[stageLabels]*[event.StageCount]prometheus.Histogram

type stageLabels struct{ resource, service string }

func stageLabelsOf(scope event.Scope) stageLabels {
	return stageLabels{validUTF8(scope.Resource), validUTF8(scope.Service)}
}

func (h stageHistograms) of(labels stageLabels, stage event.Stage) prometheus.Histogram {
	if h[labels] == nil {
		h[labels] = &[event.StageCount]prometheus.Histogram{}
	}
	if h[labels][stage] == nil {
		options := latencyOptions("kcpmetrics_stage_duration_seconds", "Time that a change spent in a stage.")
		options.ConstLabels = prometheus.Labels{"resource": labels.resource, "service": labels.service, "stage": stage.String()}
		h[labels][stage] = prometheus.NewHistogram(options)
	}
	return h[labels][stage]
}

func (e *Exporter) observeStage(w *latency.Workspace, scope event.Scope, stage event.Stage, took time.Duration) {
	if latency.Within(w.Name(), e.workspace) {
		e.stages.of(stageLabelsOf(scope), stage).Observe(took.Seconds())
	}
}

// appendStages adds the histograms of the resources that some workspace has, and forgets the others.
// Where both sides are watched, all are there before their first sample, so that rate() misses none.
func (e *Exporter) appendStages(metrics []prometheus.Metric, store *latency.Store) []prometheus.Metric {
	paired := map[stageLabels]bool{}
	for _, w := range store.Workspaces {
		if !latency.Within(w.Name(), e.workspace) {
			continue
		}
		for _, objects := range w.Objects {
			paired[stageLabelsOf(objects.Scope)] = objects.Service != ""
		}
		for _, cell := range w.Cells {
			labels := stageLabelsOf(cell.Scope)
			paired[labels] = paired[labels] || cell.Source == event.FromWatch && cell.Service != ""
		}
	}
	for labels, isPaired := range paired {
		for stage := range event.StageCount {
			if isPaired || e.stages[labels] != nil && e.stages[labels][stage] != nil {
				metrics = append(metrics, e.stages.of(labels, stage))
			}
		}
	}
	for labels := range e.stages {
		if _, exists := paired[labels]; !exists {
			delete(e.stages, labels)
		}
	}
	return metrics
}
