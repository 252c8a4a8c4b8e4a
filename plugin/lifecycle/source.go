// Package lifecycle times the creates and deletes of kcp's Workspaces and APIBindings, and tells what holds up
// those that wait. docs/lifecycle.md gives the rules.
package lifecycle

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kcp"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kube"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source/task"
)

// probeTimeout bounds the question whether a shard shows all its bindings. Most installs hide their shards.
const probeTimeout = 2 * time.Second

// Source watches the Workspaces of every shard, and the APIBindings that the user may see.
type Source struct {
	source.Env
	KCP *kcp.KCP
	// FollowExports has changed told of the followed exports, for as long as the function that it returns runs.
	FollowExports func(changed func(context.Context, []kcp.Export)) (run func(context.Context))
	// InvalidBindings returns those that the search for exports has come across.
	InvalidBindings func() []kcp.InvalidBinding

	began  time.Time
	links  kube.Links
	routes *kcp.Routes
	// work is done in order by one goroutine, which owns the fields up to watchedUntil. Readers only stamp and hand over.
	work     chan func()
	tree     kcp.Tree
	trackers map[*tracker]bool
	sight    event.LifecycleSight
	// watchedUntil holds when each watch was taken away, so that one which replaces it counts nothing again.
	watchedUntil map[string]time.Time
	// shardsChanged is signalled when there may be a new shard, and spareFailed when a spare watch should be stopped.
	shardsChanged, spareFailed chan struct{}

	// mu guards the rest.
	mu sync.Mutex
	known
	spares spares
	tasks  task.Set[watchKey]
}

// Start implements source.Source.
func (s *Source) Start() func(context.Context) {
	s.began, s.routes = s.Clock.Now(), &kcp.Routes{KCP: s.KCP}
	s.work, s.trackers, s.watchedUntil = make(chan func(), queueLength), map[*tracker]bool{}, map[string]time.Time{}
	s.shardsChanged, s.spareFailed = make(chan struct{}, 1), make(chan struct{}, 1)
	tenancy := &kcp.Exports{
		Env: s.Env, KCP: s.KCP, Named: []kcp.Ref{kcp.TenancyExport},
		Changed: func(ctx context.Context, all []kcp.Export) {
			s.replan(ctx, func() { s.tenancy = all })
			signal(s.shardsChanged)
		},
	}
	tenancy.Sink = s.inOwnArea
	run := task.All(
		tenancy.Start(), s.startShards(), s.stopFailedSpares,
		s.FollowExports(func(ctx context.Context, all []kcp.Export) { s.replan(ctx, func() { s.exports = all }) }),
	)
	return func(ctx context.Context) {
		var worker sync.WaitGroup
		worker.Go(func() {
			for work := range s.work {
				work()
			}
		})
		run(ctx)
		s.tasks.Wait()
		close(s.work)
		worker.Wait()
	}
}

// inOwnArea is the sink of what follows the export of workspaces, which sync must not depend on.
func (s *Source) inOwnArea(at time.Time, e event.Event) {
	switch e := e.(type) {
	case event.Health:
		e.Area, e.Name = event.AreaLifecycle, e.Name+", for workspaces"
		e.Role = cmp.Or(e.Role, event.WorkspaceWatch)
		s.Sink(at, e)
	case event.Note:
		e.Area = event.AreaLifecycle
		s.Sink(at, e)
	}
}

// startShards announces the search for the shards that show all their bindings, and returns the function that runs it.
// Each shard is asked once.
func (s *Source) startShards() func(context.Context) {
	reporter := s.Announce(event.Health{Area: event.AreaLifecycle, Name: "shards", Helper: true, Optional: true})
	return func(ctx context.Context) {
		asked := map[string]bool{}
		for {
			shards, _ := s.KCP.Shards(ctx) // without the right to list them, bindings are seen through their exports
			var probes sync.WaitGroup
			var open sync.Map
			for _, shard := range shards {
				if !asked[shard.Metadata.Name] {
					asked[shard.Metadata.Name] = true
					probes.Go(func() { open.Store(shard.Metadata.Name, s.showsAllBindings(ctx, shard)) })
				}
			}
			probes.Wait()
			s.replan(ctx, func() {
				s.setShards(shards, func(name string) bool {
					isOpen, _ := open.Load(name)
					return isOpen == true
				})
			})
			reporter.Retire()
			select {
			case <-ctx.Done():
				return
			case <-s.shardsChanged:
			}
		}
	}
}

// showsAllBindings reports whether a shard answers for all workspaces at once, as it does to system:masters.
func (s *Source) showsAllBindings(ctx context.Context, shard kcp.Shard) bool {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	all, err := s.allWorkspacesOn(ctx, shard)
	if err == nil {
		_, err = kube.Get[struct{}](ctx, all, BindingsPath+"?limit=1")
	}
	return err == nil
}

func (s *Source) allWorkspacesOn(ctx context.Context, shard kcp.Shard) (kube.Endpoint, error) {
	base, err := s.KCP.Reach(ctx, shard.Spec.BaseURL)
	return base.Sub("/clusters/*"), err
}

func (s *Source) stopFailedSpares(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-s.spareFailed:
			s.replan(ctx, func() {})
		}
	}
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
