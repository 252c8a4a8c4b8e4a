package scrape

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kcp"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kube"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source/task"
)

// shardsEvery is how often the shards are listed again.
const shardsEvery = 30 * time.Second

// KCP scrapes every shard and the front-proxy: replica by replica where the host cluster has
// their pods, and at their URLs otherwise.
func (s *Scraper) KCP(k *kcp.KCP) func(context.Context) {
	f := &kcpFinder{kcp: k, pool: Pool{Scraper: s}, awaitsPods: k.HostCluster != nil}
	f.listing = s.Announce(event.Health{Area: event.AreaMetrics, Name: "kcp shards", Helper: true, Optional: true})
	runs := []func(context.Context){f.followShards}
	if k.HostCluster != nil {
		f.search = s.Announce(event.Health{Area: event.AreaMetrics, Name: "pods in host " + k.HostCluster.Name(), Helper: true})
		runs = append(runs, f.followPods)
	}
	return func(ctx context.Context) {
		task.All(runs...)(ctx)
		f.pool.Wait()
	}
}

type kcpFinder struct {
	kcp             *kcp.KCP
	listing, search *source.Reporter

	mu         sync.Mutex
	pool       Pool
	byURL      []Target
	byPod      []Target
	awaitsPods bool
}

func (f *kcpFinder) followShards(ctx context.Context) {
	f.listing.Poll(ctx, cmp.Or(f.pool.ShardsEvery, shardsEvery), func() error { return f.listShards(ctx) })
}

func (f *kcpFinder) listShards(ctx context.Context) error {
	shards, err := f.kcp.Shards(ctx)
	if !source.Is(err, event.Absent) {
		f.update(ctx, func() { f.byURL = f.urlTargets(shards) })
	}
	return err
}

func (f *kcpFinder) followPods(ctx context.Context) {
	host := f.kcp.HostCluster
	kube.Mirror(ctx, f.pool.Env, host.Pods(knownPods()), func(err error) {
		f.update(ctx, func() { f.awaitsPods = false })
		f.search.Report(err)
	}, func(pods []kube.Pod) {
		f.update(ctx, func() { f.byPod = podTargets(f.kcp, host, pods) })
	})
}

func (f *kcpFinder) update(ctx context.Context, change func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	change()
	targets := slices.Clone(f.byPod)
	for _, t := range f.byURL {
		if !f.awaitsPods && !slices.ContainsFunc(f.byPod, func(pod Target) bool { return pod.Group == t.Group }) {
			targets = append(targets, t)
		}
	}
	f.pool.Set(ctx, targets)
}

func (f *kcpFinder) urlTargets(shards []kcp.Shard) []Target {
	if len(shards) == 0 {
		// Without the right to list shards, the context's server still leads to the root shard.
		var root kcp.Shard
		root.Metadata.Name, root.Spec.BaseURL = kcp.RootWorkspace, f.kcp.URL
		shards = []kcp.Shard{root}
	}
	proxy := event.Target{Area: event.AreaMetrics, Name: string(event.FrontProxy), Kind: event.FrontProxy, Group: string(event.FrontProxy)}
	targets := []Target{{Target: proxy, Routes: Via(f.kcp.Sub("/metrics")), Guess: true}}
	for _, shard := range shards {
		name := shardGroup(shard.Metadata.Name)
		targets = append(targets, Target{
			Target:  event.Target{Area: event.AreaMetrics, Name: name, Kind: event.Shard, Group: name},
			Routes:  func(ctx context.Context) ([]kube.Endpoint, error) { return f.routes(ctx, shard, len(shards) == 1) },
			Address: shard.Spec.BaseURL,
			Hint:    "for a shard that is not public, use --host-context, or --shard-context " + shard.Metadata.Name + "=CONTEXT",
		})
	}
	return targets
}

func (f *kcpFinder) routes(ctx context.Context, shard kcp.Shard, only bool) ([]kube.Endpoint, error) {
	var base kube.Endpoint
	var err error
	if own := f.kcp.ShardContexts[shard.Metadata.Name]; own != nil {
		base = kcp.Base(own)
	} else {
		base, err = f.kcp.Reach(ctx, shard.Spec.BaseURL)
	}
	if err != nil && !only {
		return nil, err
	}
	var routes []kube.Endpoint
	if err == nil {
		routes = shardRoutes(base)
	}
	switch {
	case base.URL == f.kcp.URL:
	case only:
		routes = append(routes, shardRoutes(f.kcp.Endpoint)...)
	case shard.Metadata.Name == kcp.RootWorkspace:
		routes = append(routes, shardRoutes(f.kcp.Endpoint)[1]) // a front-proxy passes this one to the root shard
	}
	return routes, nil
}

// shardRoutes returns a shard's /metrics, which kcp before v0.32 opens to non-admins only below /clusters/root.
func shardRoutes(base kube.Endpoint) []kube.Endpoint {
	base = base.GrantedIn(kcp.RootWorkspace).Needing(metricsRight())
	return metricsOf(base, base.Sub("/clusters/root"))
}

func shardGroup(shard string) string { return "kcp/" + shard }
