package kcp

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kube"
)

// Tenants can create exports too, and each that is followed costs watches. So a search follows only so many.
const (
	mostProviders = 50
	mostExports   = 200
)

// foundProviders follows the workspaces in which a search finds exports.
type foundProviders struct {
	*Exports
	followers sync.WaitGroup
	// first is closed when one has been found.
	first chan struct{}

	mu sync.Mutex
	// followed and leftOut hold logical clusters, and exports what the former had when they were found.
	followed, leftOut map[string]bool
	exports           []Export
	// areEnough is Clues.Suffice.
	areEnough func([]Export) bool
}

// follow follows a workspace until ctx ends, if a syncer serves one of its exports. The workspace is given by its path or id.
func (f *foundProviders) follow(ctx context.Context, workspace string, all []apiExport) {
	served := (&provider{exports: all}).followed(workspace, f.IsServed)
	if len(served) == 0 {
		return
	}
	cluster := cmp.Or(served[0].cluster, workspace)
	if workspace == served[0].cluster && workspace != f.KCP.Path {
		workspace = listedWorkspace{cluster, served[0].Metadata.Annotations[PathAnnotation]}.address()
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	switch {
	case f.followed[cluster] || f.leftOut[cluster]:
	case len(f.followed) == mostProviders:
		f.leftOut[cluster] = true
		f.Emit(event.Note{Area: event.AreaSync, Key: "too many providers", Gap: !f.sufficeLocked(), Text: fmt.Sprintf(
			"the exports of only %d workspaces are followed, and not those of %d more, such as %s; name those that you want with --export PATH:NAME",
			mostProviders, len(f.leftOut), workspace)})
	default:
		f.followed[cluster], f.exports = true, append(f.exports, served...)
		run := f.followProvider(workspace, nil, !slices.ContainsFunc(served, f.isNeeded))
		f.followers.Go(func() { run(ctx) })
		if len(f.followed) == 1 {
			close(f.first)
		}
	}
}

func (f *foundProviders) isEmpty() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return len(f.followed) == 0
}

// hasNeeded reports whether an export has been found that is not incidental.
func (f *foundProviders) hasNeeded() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return slices.ContainsFunc(f.exports, f.isNeeded)
}

func (f *foundProviders) setSuffice(areEnough func([]Export) bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.areEnough = areEnough
}

// suffice reports whether all that the service clusters publish is followed.
func (f *foundProviders) suffice() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.sufficeLocked()
}

func (f *foundProviders) sufficeLocked() bool { return f.areEnough != nil && f.areEnough(f.exports) }

// followAll lists the exports of all workspaces on each shard, and watches for new ones until ctx ends.
// It reports whether it could, which takes system:masters.
func (f *foundProviders) followAll(ctx context.Context) bool {
	collections := f.KCP.exportsOfShards(ctx)
	all, err := fromEach(collections, func(c shardCollection) ([]apiExport, error) { return kube.List[apiExport](ctx, c.Collection) })
	if err != nil || len(collections) == 0 {
		return false
	}
	f.followEach(ctx, all)
	for _, c := range collections {
		reporter := f.Announce(event.Health{Area: event.AreaSync, Name: "exports on shard " + c.shard, Helper: true, Configuration: true})
		f.followers.Go(func() {
			kube.Follow(ctx, f.Env, c.Collection, reporter.Report, func(u kube.Update[apiExport]) { f.followEach(ctx, u.Items) })
		})
	}
	return true
}

// followEach is follow for the exports of several workspaces.
func (f *foundProviders) followEach(ctx context.Context, all []apiExport) {
	byCluster := map[string][]apiExport{}
	for _, e := range all {
		cluster := e.Metadata.Annotations[kube.ClusterAnnotation]
		byCluster[cluster] = append(byCluster[cluster], e)
	}
	for _, cluster := range slices.Sorted(maps.Keys(byCluster)) {
		f.follow(ctx, cluster, byCluster[cluster])
	}
}

type shardCollection struct {
	kube.Collection
	shard string
}

// exportsOfShards returns each shard's collection of all its exports, or none if one is out of reach.
func (k *KCP) exportsOfShards(ctx context.Context) []shardCollection {
	const everywhere = "/clusters/*"
	// The context's server answers at once, where a shard that is not public may keep a request waiting.
	if len(k.ShardContexts) == 0 {
		if _, err := kube.List[kube.Object](ctx, kube.Collection{Endpoint: k.Sub(everywhere), Path: exportsPath, Limit: 1}); err != nil {
			return nil
		}
	}
	shards, _ := k.Shards(ctx) // there are none without the right to list them
	var all []shardCollection
	for _, shard := range shards {
		endpoint, err := k.Reach(ctx, shard.Spec.BaseURL)
		if err != nil {
			return nil
		}
		all = append(all, shardCollection{kube.Collection{Endpoint: endpoint.Sub(everywhere), Path: exportsPath}, shard.Metadata.Name})
	}
	return all
}
