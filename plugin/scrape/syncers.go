package scrape

import (
	"bytes"
	"slices"
	"strings"
	"sync"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kcp"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kube"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/syncer"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/syncer/known"
)

// scrapedSyncers returns the known syncers that serve /metrics.
var scrapedSyncers = sync.OnceValue(func() []syncer.Syncer {
	return slices.DeleteFunc(known.Syncers(), func(s syncer.Syncer) bool { return s.Metrics == nil })
})

// knownPods returns the label selector for the pods of kcp and of the syncers.
func knownPods() string {
	names := []string{kcp.PodNames}
	for _, s := range scrapedSyncers() {
		names = append(names, s.Metrics.PodNames...)
	}
	return kube.NameLabel + " in (" + strings.Join(names, ",") + ")"
}

func syncerNames() string {
	var names []string
	for _, s := range scrapedSyncers() {
		names = append(names, s.Name)
	}
	return strings.Join(names, " or ")
}

// syncerOf returns the metrics of the syncer that a pod runs, or nil.
func syncerOf(pod kube.Pod) *syncer.Metrics {
	for _, s := range scrapedSyncers() {
		if slices.Contains(s.Metrics.PodNames, pod.Metadata.Labels[kube.NameLabel]) {
			return s.Metrics
		}
	}
	return nil
}

// syncerKindOf returns the kind of the syncer that gave a scrape, or "".
func syncerKindOf(text []byte) event.Kind {
	for _, s := range scrapedSyncers() {
		if bytes.Contains(text, []byte(s.Metrics.Marker)) {
			return s.Metrics.Kind
		}
	}
	return ""
}
