package scrape

import (
	"cmp"
	"context"
	"slices"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kcp"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kube"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source"
)

// SyncerPods scrapes the pods of the known syncers in a service cluster.
func (s *Scraper) SyncerPods(in *kube.Cluster) func(context.Context) {
	health := event.Health{Area: event.AreaMetrics, Name: "pods in " + in.Name(), Helper: true, Optional: true}
	return s.Pods(s.Announce(health), in.Pods(knownPods()), func(pods []kube.Pod) ([]Target, error) {
		targets := podTargets(nil, in, slices.DeleteFunc(pods, func(pod kube.Pod) bool { return syncerOf(pod) == nil }))
		if len(targets) == 0 {
			return nil, source.Absent("no %s pod was found; one that runs elsewhere is scraped with --target", syncerNames())
		}
		return targets, nil
	})
}

// Pods scrapes the targets that find makes of a changing set of pods. Its error is the search's state.
func (s *Scraper) Pods(search *source.Reporter, pods kube.Collection, find func([]kube.Pod) ([]Target, error)) func(context.Context) {
	return func(ctx context.Context) {
		pool := Pool{Scraper: s}
		defer pool.Wait()
		kube.Mirror(ctx, s.Env, pods, search.ReportFailure, func(pods []kube.Pod) {
			targets, err := find(pods)
			pool.Set(ctx, targets)
			search.Report(err)
		})
	}
}

// podTargets returns a target for each running pod of kcp or of a syncer.
func podTargets(k *kcp.KCP, in *kube.Cluster, pods []kube.Pod) []Target {
	var targets []Target
	for _, pod := range pods {
		t := podTarget(k, in, pod)
		if t.Kind == "" || !pod.Running() {
			continue
		}
		t.Area, t.Service, t.Image = event.AreaMetrics, in.Name(), pod.Image()
		t.Group = cmp.Or(t.Group, string(t.Kind))
		t.Name = t.Group + "/" + pod.Metadata.Name
		if slices.ContainsFunc(targets, func(other Target) bool { return other.Name == t.Name }) {
			t.Name = t.Group + "/" + pod.Metadata.Namespace + "/" + pod.Metadata.Name
		}
		targets = append(targets, t)
	}
	return targets
}

func podTarget(k *kcp.KCP, in *kube.Cluster, pod kube.Pod) Target {
	shard := kcp.ShardOf(pod)
	secure := func(ctx context.Context) ([]kube.Endpoint, error) {
		ways := k.ForwardTLS(ctx, in, pod.At(kcp.SecurePort(pod)), shard)
		if shard != "" {
			return shardRoutes(ways[0]), nil
		}
		return metricsOf(ways...), nil
	}
	var t Target
	metrics := syncerOf(pod)
	switch component := pod.Metadata.Labels[kube.ComponentLabel]; {
	case metrics != nil:
		t.Kind, t.Group = metrics.Kind, string(metrics.Kind)+"/"+in.Name()
		var routes []kube.Endpoint
		for _, port := range metrics.Ports(pod) {
			routes = append(routes, in.Forward(pod.At(port)))
		}
		t.Routes = Via(metricsOf(routes...)...)
	case shard != "":
		t.Kind, t.Group, t.Routes = event.Shard, shardGroup(shard), secure
	case component == "front-proxy" || component == "rootshard-proxy":
		t.Kind, t.Routes = event.FrontProxy, secure
	case component == "cache" || component == "cache-server":
		t.Kind, t.Routes = event.Cache, secure
	case component == "virtual-workspace":
		t.Kind, t.Routes = event.VirtualWorkspaces, secure
	case component == "etcd":
		t.Kind, t.Routes = event.Etcd, Via(metricsOf(in.Forward(pod.At(cmp.Or(pod.FlagPort("--listen-metrics-urls"), 8080))))...)
	}
	return t
}
