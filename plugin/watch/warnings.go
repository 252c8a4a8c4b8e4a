package watch

import (
	"cmp"
	"context"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kcp"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kube"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/match"
)

// Event is a Kubernetes Event in kcp, as client-go's recorder writes it.
type Event struct {
	kube.Object
	Involved corev1.ObjectReference `json:"involvedObject"`
	Type     string                 `json:"type"`
	Reason   string                 `json:"reason"`
	Message  string                 `json:"message"`
	First    time.Time              `json:"firstTimestamp"`
	Last     time.Time              `json:"lastTimestamp"`
	Count    int                    `json:"count"`
}

// Warning returns the Event as the matcher takes it. It is for those whose reason is match.Marks.FailureReason.
func (e Event) Warning() match.Warning {
	return match.Warning{
		Key: e.Key(), Cluster: e.Metadata.Annotations[kube.ClusterAnnotation], UID: string(e.Involved.UID),
		Name:  strings.TrimPrefix(e.Involved.Namespace+"/"+e.Involved.Name, "/"),
		First: cmp.Or(e.First, e.Last), Last: e.Last, Count: max(1, e.Count),
	}
}

// kindWarning is a Warning with the kind of its origin.
type kindWarning struct {
	kind    schema.GroupKind
	warning match.Warning
}

func (w kindWarning) Key() string { return w.warning.Key }

// endpointWarnings holds the Warnings at one endpoint of an export, and hands each to the matcher of its kind.
// It belongs to the queue's goroutine.
type endpointWarnings struct {
	url string
	// all is nil until they have been listed.
	all      kube.Store[kindWarning]
	matchers map[schema.GroupKind]*match.Matcher
}

func (q *queue) warningsAt(url string) *endpointWarnings {
	if q.warnings[url] == nil {
		q.warnings[url] = &endpointWarnings{url: url, matchers: map[schema.GroupKind]*match.Matcher{}}
	}
	return q.warnings[url]
}

// subscribe gives a matcher the Warnings of a kind, from now on.
func (w *endpointWarnings) subscribe(kind schema.GroupKind, m *match.Matcher, at time.Time) {
	w.matchers[kind] = m
	if w.all != nil {
		m.SawWarnings(w.url, true, ofKind(kind, w.all.Sorted()), nil, at)
	}
}

func (w *endpointWarnings) apply(u kube.Update[kindWarning], at time.Time) {
	if w.all == nil {
		w.all = kube.Store[kindWarning]{}
	}
	w.all.Apply(u)
	for kind, m := range w.matchers {
		m.SawWarnings(w.url, u.Whole, ofKind(kind, u.Items), ofKind(kind, u.Removed), at)
	}
}

func ofKind(kind schema.GroupKind, all []kindWarning) (warnings []match.Warning) {
	for _, w := range all {
		if w.kind == kind {
			warnings = append(warnings, w.warning)
		}
	}
	return warnings
}

// followWarnings watches the Events by which a syncer tells the tenants on one shard that passes fail.
func (w *Watcher) followWarnings(e kcp.Export, url, reason string) func(context.Context) {
	shard := w.KCP.ShardName(url)
	reporter := w.Announce(event.Health{
		Area: event.AreaSync, Name: "Events of " + e.String() + " on " + shard, Shard: shard,
		Helper: true, Optional: true, Configuration: true, Warnings: true,
	})
	// A report goes through the queue, so that OK comes after what was listed.
	report := func(err error) { w.queue.do(func(time.Time) { reporter.Report(err) }) }
	return func(ctx context.Context) {
		defer w.queue.await(func(time.Time) { reporter.Close(ctx) })
		c := kube.Collection{Path: "/api/v1/events", Fields: "type=" + corev1.EventTypeWarning + ",reason=" + reason}
		kcp.Follow(ctx, w.Env, w.routes, e, url, c, report, func(events kube.Update[Event]) {
			u := kube.Convert(events, func(e Event) kindWarning { return kindWarning{e.Involved.GroupVersionKind().GroupKind(), e.Warning()} })
			w.queue.do(func(at time.Time) { w.queue.warningsAt(url).apply(u, at) })
		})
	}
}
