package lookup

import (
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kcp"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kube"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/monitor/latency"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source/clock"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/story"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/syncer"
)

// mostCandidates bounds the logical clusters that are asked for their path, at one endpoint.
const mostCandidates = 100

// throughExport returns an object's workspace as an export's virtual workspace shows it.
func (s *search) throughExport(ctx context.Context, ref story.Ref) (kube.Endpoint, bool) {
	routes := &kcp.Routes{KCP: s.KCP}
	for _, export := range s.exports(ctx) {
		for _, address := range export.Endpoints {
			routes.Update(export, address)
			all, err := routes.Reach(ctx, export, address)
			if err != nil {
				continue
			}
			if workspace, found := workspaceAt(ctx, all, export, ref); found {
				return workspace, true
			}
		}
	}
	return kube.Endpoint{}, false
}

// workspaceAt looks for a workspace at one endpoint. That takes only ids, so a path is looked for among the logical clusters that have such an object.
func workspaceAt(ctx context.Context, all kube.Endpoint, export kcp.Export, ref story.Ref) (kube.Endpoint, bool) {
	resource, err := kube.ResolveName(ctx, all, ref.Resource)
	isOwn := slices.ContainsFunc(export.Schemas, func(schema string) bool { return kcp.ResourceOf(schema) == resource.Name() })
	if err != nil || !isOwn {
		return kube.Endpoint{}, false
	}
	clusters := []string{ref.Workspace}
	if !event.IsClusterID(ref.Workspace) {
		objects, _ := kube.List[kube.Object](ctx, kube.Collection{Endpoint: all, Path: resource.Path, Fields: named(ref.Name)}) // the workspace's refusal is the one to tell
		clusters = nil
		for _, o := range objects {
			if o.Metadata.Namespace == ref.Namespace || !resource.Namespaced {
				clusters = append(clusters, o.Metadata.Annotations[kube.ClusterAnnotation])
			}
		}
	}
	clusters = clusters[:min(len(clusters), mostCandidates)]
	found := make(chan kube.Endpoint, len(clusters))
	var requests sync.WaitGroup
	for _, cluster := range clusters {
		requests.Go(func() {
			workspace := all
			workspace.URL = strings.TrimSuffix(all.URL, "*") + cluster
			bindings, _ := kcp.ListBindings(ctx, workspace) // as above
			if len(bindings) > 0 && (cluster == ref.Workspace || bindings[0].Metadata.Annotations[kcp.PathAnnotation] == ref.Workspace) {
				found <- workspace
			}
		})
	}
	requests.Wait()
	close(found)
	workspace, isFound := <-found
	return workspace, isFound
}

// exports finds the exports as a live run does, and stops there.
func (s *search) exports(ctx context.Context) []kcp.Export {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.followed) > 0 {
		return s.followed
	}
	running, stop := context.WithCancel(ctx)
	m := monitor.New(latency.Options{}, nil)
	var found []kcp.Export
	run := (&kcp.Exports{
		Env: source.Env{Clock: clock.New(running), Sink: m.Emit, IDs: &source.IDs{}}, KCP: s.KCP, Named: s.Exports,
		IsServed: func(export kube.Meta) bool { return syncer.Follows(s.Syncers, export) },
		Changed: func(ctx context.Context, all []kcp.Export) {
			if ctx.Err() == nil {
				found = all
			}
		},
	}).Start()
	var following sync.WaitGroup
	following.Go(func() { run(running) })
	m.Await(ctx, func(s *monitor.Snapshot) bool { return !s.Starting() })
	stop()
	following.Wait()
	if ctx.Err() == nil {
		s.followed = found
	}
	return found
}
