package kcp

import (
	"context"
	"fmt"
	"slices"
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
	// byCluster holds each logical cluster's bindings.
	byCluster map[string][]apiBinding
}

// apiBinding is what is kept of an APIBinding.
type apiBinding struct {
	// path is that of its workspace, or "".
	cluster, name, path string
	*bindingsAt
	unaccepted []string
	// seesEvents says that the workspace's Events show through the export.
	seesEvents bool
}

// bindingsAt is the endpoint of an export at which some bindings are seen.
type bindingsAt struct {
	export Ref
	shard  string
	sides  Sides
}

// Sides says how much of an export's objects is watched.
type Sides int

const (
	// BothSides is for origins with their copies.
	BothSides Sides = iota
	// KCPOnly is for origins whose copies are out of sight.
	KCPOnly
	// InPlace is for objects that have no copies.
	InPlace
)

func (b apiBinding) Key() string { return b.cluster + "|" + b.name }

func (at *bindingsAt) keep(b Binding) apiBinding {
	return apiBinding{
		cluster: b.Metadata.Annotations[kube.ClusterAnnotation], name: b.Metadata.Name, path: b.Metadata.Annotations[PathAnnotation],
		bindingsAt: at, unaccepted: b.Unaccepted(), seesEvents: b.Accepts(event.EventsClaim),
	}
}

// Start announces the bindings at one endpoint of an export, and returns the function that follows them.
// changed is told of each logical cluster that is bound or unbound there.
func (bs *Bindings) Start(e Export, url string, sides Sides, changed func(cluster string, bound bool)) func(context.Context) {
	shard := bs.Routes.KCP.ShardName(url)
	reporter := bs.Announce(event.Health{Area: event.AreaSync, Name: fmt.Sprintf("workspaces of %s on %s", e.Ref, shard), Optional: true, Configuration: true})
	at, store := &bindingsAt{e.Ref, shard, sides}, kube.Store[apiBinding]{}
	apply := func(u kube.Update[apiBinding]) {
		for _, b := range u.Items {
			if _, known := store[b.Key()]; !known {
				changed(b.cluster, true)
			}
			bs.set(b, true)
		}
		for _, b := range store.Apply(u) {
			bs.set(b, false)
			changed(b.cluster, false)
		}
	}
	return func(ctx context.Context) {
		Follow(ctx, bs.Env, bs.Routes, e, url, kube.Collection{Path: bindingsPath}, reporter.Report, func(u kube.Update[Binding]) { apply(kube.Convert(u, at.keep)) })
		removed := reporter.Close(ctx)
		if removed {
			apply(kube.Update[apiBinding]{Whole: true})
		}
	}
}

// set adds, updates or removes a binding, and tells what its workspace now is.
func (bs *Bindings) set(b apiBinding, exists bool) {
	bs.mu.Lock()
	defer bs.mu.Unlock()
	if bs.byCluster == nil {
		bs.byCluster = map[string][]apiBinding{}
	}
	all, known := bs.byCluster[b.cluster]
	if !known && b.path == "" {
		bs.Paths.Ask(b.cluster)
	}
	all = slices.DeleteFunc(all, func(other apiBinding) bool { return other.bindingsAt == b.bindingsAt && other.name == b.name })
	if exists {
		all = append(all, b)
	}
	bs.byCluster[b.cluster] = all
	if len(all) == 0 {
		delete(bs.byCluster, b.cluster)
	}

	e := event.Workspace{Cluster: b.cluster, Path: b.path, Shard: b.shard, Gone: len(all) == 0}
	missesEvents := false
	for _, each := range all {
		if each.sides == InPlace { // its controller's Events are not read, and it may do without its claims
			e.InPlace = true
			continue
		}
		e.KCPOnly, e.Paired = e.KCPOnly || each.sides == KCPOnly, e.Paired || each.sides == BothSides
		missesEvents = missesEvents || !each.seesEvents
		if len(each.unaccepted) > 0 {
			e.Unaccepted = append(e.Unaccepted, event.Claims{Binding: each.name, Export: each.export.String(), Resources: each.unaccepted})
		}
	}
	e.SeesEvents = (e.Paired || e.KCPOnly) && !missesEvents
	bs.Emit(e)
}
