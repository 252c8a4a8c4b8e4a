package watch

import (
	"context"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kcp"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kube"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/match"
)

// followNamespaces tells a matcher which filters refuse each namespace of a shard.
func (w *Watcher) followNamespaces(name, url string, e kcp.Export, m *match.Matcher, refusals func(labels map[string]string) uint64) func(context.Context) {
	reporter := w.Announce(event.Health{Area: event.AreaSync, Name: name, Shard: w.KCP.ShardName(url), Helper: true, Configuration: true})
	namespaceOf := func(o kube.Object) match.Namespace {
		return match.Namespace{Cluster: o.Metadata.Annotations[kube.ClusterAnnotation], Name: o.Metadata.Name, RefusedBy: refusals(o.Metadata.Labels)}
	}
	return func(ctx context.Context) {
		defer reporter.Close(ctx)
		kcp.Follow(ctx, w.Env, w.routes, e, url, kube.Collection{Path: "/api/v1/namespaces"}, reporter.Report, func(objects kube.Update[kube.Object]) {
			u := kube.Convert(objects, namespaceOf)
			w.queue.do(func(at time.Time) { m.SawNamespaces(u.Items, u.Removed, at) })
		})
	}
}
