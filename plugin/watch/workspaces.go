package watch

import (
	"context"
	"sync"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kube"
)

const bindingsPath = "/apis/apis.kcp.io/v1alpha1/apibindings"

// workspaces knows which workspaces are bound to the exports that are followed.
type workspaces struct {
	kube.Env
	paths *kube.Paths

	mu sync.Mutex
	// bound holds each cluster's bindings, and whether their export is watched on kcp's side alone.
	bound map[string]map[binding]bool
}

type binding struct{ url, shard, name string }

// set adds or removes one binding, and tells of its workspace.
func (ws *workspaces) set(cluster string, b binding, present, alone bool, path string) {
	ws.mu.Lock()
	defer ws.mu.Unlock()
	if ws.bound[cluster] == nil {
		ws.bound[cluster] = map[binding]bool{}
		if present && path == "" {
			ws.paths.Ask(cluster)
		}
	}
	if ws.bound[cluster][b] = alone; !present {
		delete(ws.bound[cluster], b)
	}
	e := event.Workspace{Cluster: cluster, Path: path, Shard: b.shard, Gone: len(ws.bound[cluster]) == 0}
	for _, alone := range ws.bound[cluster] {
		e.Alone, e.Paired = e.Alone || alone, e.Paired || !alone
	}
	if e.Gone {
		delete(ws.bound, cluster)
	}
	ws.Emit(e)
}

// followBindings tells of the workspaces that one shard has for an export.
func (w *Watcher) followBindings(name, url string, e export, alone bool) func(context.Context) {
	source := w.Announce(event.Health{Area: event.AreaSync, Name: name, Optional: true, Configuration: true})
	shard := w.shardName(url)
	type place struct{ cluster, name string }
	placeOf := func(o kube.Object) place {
		return place{o.Metadata.Annotations[kube.ClusterAnnotation], o.Metadata.Name}
	}
	known := map[place]bool{}
	remove := func(p place) {
		delete(known, p)
		w.workspaces.set(p.cluster, binding{url, shard, p.name}, false, alone, "")
		w.queue.bind(boundWorkspace{e.Ref, p.cluster}, "")
	}
	return func(ctx context.Context) {
		followIn(ctx, w, e, url, bindingsPath, source, func(u kube.Update[kube.Object]) {
			listed := make(map[place]bool, len(u.Items))
			for _, o := range u.Items {
				p := placeOf(o)
				if !known[p] {
					w.queue.bind(boundWorkspace{e.Ref, p.cluster}, url)
				}
				known[p], listed[p] = true, true
				w.workspaces.set(p.cluster, binding{url, shard, p.name}, true, alone, o.Metadata.Annotations[kube.PathAnnotation])
			}
			for _, o := range u.Removed {
				remove(placeOf(o))
			}
			if u.Whole {
				for p := range known {
					if !listed[p] {
						remove(p)
					}
				}
			}
		})
		if source.Close(ctx) {
			for p := range known {
				remove(p)
			}
		}
	}
}
