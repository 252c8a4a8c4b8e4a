package scrape

import (
	"cmp"
	"context"
	"slices"
	"strings"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kube"
)

// knownPods selects the pods of kcp and of api-syncagent.
const knownPods = kube.NameLabel + " in (kcp,shard,proxy,cache,kcp-api-syncagent,api-syncagent)"

// Agents scrapes the api-syncagent pods of a service cluster.
func (s *Scraper) Agents(in *kube.Cluster) func(context.Context) {
	health := event.Health{Area: event.AreaMetrics, Name: "pods in " + in.Name(), Helper: true, Optional: true}
	return s.Pods(s.Announce(health), in.Pods(knownPods), func(pods []kube.Pod) ([]Target, error) {
		targets := slices.DeleteFunc(podTargets(nil, in, pods), func(t Target) bool { return t.Kind != event.Agent })
		if len(targets) == 0 {
			return nil, kube.Absent("no api-syncagent pod was found; give its /metrics with --target")
		}
		return targets, nil
	})
}

// Pods scrapes the targets that find makes of a changing set of pods. Its error is the search's state.
func (s *Scraper) Pods(search *kube.Source, pods kube.Collection, find func([]kube.Pod) ([]Target, error)) func(context.Context) {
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

// podTargets returns a target for each running pod of kcp or api-syncagent.
func podTargets(k *kube.KCP, in *kube.Cluster, pods []kube.Pod) []Target {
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

func podTarget(k *kube.KCP, in *kube.Cluster, pod kube.Pod) Target {
	shard := kube.ShardOf(pod)
	secure := func(ctx context.Context) ([]kube.Endpoint, error) {
		ways := k.ForwardTLS(ctx, in, pod.At(kube.SecurePort(pod)), shard)
		if shard != "" {
			return shardRoutes(ways[0]), nil
		}
		return metricsOf(ways...), nil
	}
	var t Target
	switch component := pod.Metadata.Labels[kube.ComponentLabel]; {
	case strings.HasSuffix(pod.Metadata.Labels[kube.NameLabel], "api-syncagent"):
		t.Kind, t.Group = event.Agent, "api-syncagent/"+in.Name()
		ports := []int{8085, 8080} // the latter in v0.1
		if port := pod.FlagPort("--metrics-address"); port > 0 {
			ports = []int{port}
		}
		var routes []kube.Endpoint
		for _, port := range ports {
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
