// Package watch measures api-syncagent's latency. It watches the synced objects in kcp and in
// each service cluster, and times both with one clock. docs/latency.md gives the rules.
package watch

import (
	"context"
	"sync"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kube"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source/task"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/syncer/syncagent"
)

// Watcher follows exports and the service clusters that serve them.
type Watcher struct {
	kube.Env
	KCP      *kube.KCP
	Services []*kube.Cluster
	// Exports are those to follow. Without any, they are searched for.
	Exports []Ref
	Paths   *kube.Paths

	queue      *queue
	workspaces *workspaces
	routes     routes

	mu        sync.Mutex
	providers map[string]*provider
	// published holds each service's PublishedResources, and heard those that have answered or failed.
	published [][]syncagent.Published
	heard     map[int]bool
	resources map[resourceKey]*resource
	// secrets holds the resources that are known to be Secrets.
	secrets map[string]bool
	notes   map[string]string
	tasks   task.Set[string]
}

// Start announces the watcher, and returns the function that runs it until its context ends.
func (w *Watcher) Start() func(context.Context) {
	w.queue = newQueue(w.Env)
	w.workspaces = &workspaces{Env: w.Env, paths: w.Paths, bound: map[string]map[binding]bool{}}
	w.providers, w.resources = map[string]*provider{}, map[resourceKey]*resource{}
	w.published, w.heard = make([][]syncagent.Published, len(w.Services)), map[int]bool{}
	w.secrets, w.notes = map[string]bool{}, map[string]string{}

	runs := []func(context.Context){w.queue.ticks}
	for i := range w.Services {
		runs = append(runs, w.followPublished(i))
	}
	named := map[string][]string{}
	for _, ref := range w.Exports {
		named[ref.Workspace] = append(named[ref.Workspace], ref.Name)
	}
	for workspace, names := range named {
		runs = append(runs, w.followProvider(workspace, names))
	}
	if len(named) == 0 {
		runs = append(runs, w.findExports())
	}
	return func(ctx context.Context) {
		var worker sync.WaitGroup
		worker.Go(w.queue.run)
		task.All(runs...)(ctx)
		w.tasks.Wait()
		close(w.queue.work)
		worker.Wait()
	}
}

func (w *Watcher) followPublished(index int) func(context.Context) {
	service := w.Services[index]
	source := w.Announce(event.Health{Area: event.AreaSync, Name: "PublishedResources in " + service.Name(), Helper: true, Configuration: true})
	return func(ctx context.Context) {
		kube.Mirror(ctx, w.Env, kube.Collection{Endpoint: service.Server(), Path: syncagent.PublishedPath}, func(err error) {
			w.replan(ctx, func() { w.heard[index] = true })
			if kube.Is(err, event.Absent) {
				err = kube.Absent("there are none, so api-syncagent does not run there; check --service-context")
			}
			source.Report(err)
		}, func(all []syncagent.Published) {
			w.replan(ctx, func() { w.published[index], w.heard[index] = all, true })
		})
	}
}
