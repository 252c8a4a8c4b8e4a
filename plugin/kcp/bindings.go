package kcp

import (
	"context"
	"fmt"
	"sync"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kube"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source"
)

const bindingsPath = bindingsVersion + "/apibindings"

// Bindings follows the APIBindings of exports, and emits an event.Workspace for each workspace that has one.
type Bindings struct {
	source.Env
	Routes *Routes
	Paths  *Paths

	mu sync.Mutex
	// kcpOnly holds each logical cluster's bindings, and whether their export is watched in kcp only.
	kcpOnly map[string]map[bindingKey]bool
}

// bindingKey identifies an APIBinding among those of one logical cluster.
type bindingKey struct{ url, shard, name string }

// apiBinding is what is kept of an APIBinding. path is that of its workspace, or "".
type apiBinding struct{ cluster, name, path string }

func (b apiBinding) Key() string { return b.cluster + "|" + b.name }

func apiBindingOf(o kube.Object) apiBinding {
	return apiBinding{cluster: o.Metadata.Annotations[kube.ClusterAnnotation], name: o.Metadata.Name, path: o.Metadata.Annotations[PathAnnotation]}
}

// Start announces the bindings at one endpoint of an export, and returns the function that follows them.
// changed is told of each logical cluster that is bound or unbound there.
func (bs *Bindings) Start(e Export, url string, kcpOnly bool, changed func(cluster string, bound bool)) func(context.Context) {
	shard := bs.Routes.KCP.ShardName(url)
	reporter := bs.Announce(event.Health{Area: event.AreaSync, Name: fmt.Sprintf("workspaces of %s on %s", e.Ref, shard), Optional: true, Configuration: true})
	store := kube.Store[apiBinding]{}
	apply := func(u kube.Update[apiBinding]) {
		for _, b := range u.Items {
			if _, known := store[b.Key()]; !known {
				changed(b.cluster, true)
			}
			bs.add(b, bindingKey{url, shard, b.name}, kcpOnly)
		}
		for _, b := range store.Apply(u) {
			bs.remove(b.cluster, bindingKey{url, shard, b.name})
			changed(b.cluster, false)
		}
	}
	return func(ctx context.Context) {
		bs.Routes.Follow(ctx, bs.Env, e, url, bindingsPath, reporter.Report, func(u kube.Update[kube.Object]) { apply(kube.Convert(u, apiBindingOf)) })
		removed := reporter.Close(ctx)
		if removed {
			apply(kube.Update[apiBinding]{Whole: true})
		}
	}
}

func (bs *Bindings) add(b apiBinding, key bindingKey, kcpOnly bool) {
	bs.mu.Lock()
	defer bs.mu.Unlock()
	if bs.kcpOnly == nil {
		bs.kcpOnly = map[string]map[bindingKey]bool{}
	}
	if bs.kcpOnly[b.cluster] == nil {
		bs.kcpOnly[b.cluster] = map[bindingKey]bool{}
		if b.path == "" {
			bs.Paths.Ask(b.cluster)
		}
	}
	bs.kcpOnly[b.cluster][key] = kcpOnly
	bs.emit(b.cluster, b.path, key.shard)
}

func (bs *Bindings) remove(cluster string, key bindingKey) {
	bs.mu.Lock()
	defer bs.mu.Unlock()
	delete(bs.kcpOnly[cluster], key)
	if len(bs.kcpOnly[cluster]) == 0 {
		delete(bs.kcpOnly, cluster)
	}
	bs.emit(cluster, "", key.shard)
}

func (bs *Bindings) emit(cluster, path, shard string) {
	e := event.Workspace{Cluster: cluster, Path: path, Shard: shard, Gone: len(bs.kcpOnly[cluster]) == 0}
	for _, kcpOnly := range bs.kcpOnly[cluster] {
		e.KCPOnly, e.Paired = e.KCPOnly || kcpOnly, e.Paired || !kcpOnly
	}
	bs.Emit(e)
}
