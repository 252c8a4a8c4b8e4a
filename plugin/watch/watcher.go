// Package watch carries watches to the matcher. For each resource of each export it watches the origins in kcp
// and the copies in each service cluster, and stamps both with one clock. docs/latency.md gives the rules.
package watch

import (
	"cmp"
	"context"
	"strings"
	"sync"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kcp"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kube"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source/task"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/syncer"
)

// Watcher is the source that times syncers by watching their objects.
type Watcher struct {
	source.Env
	KCP      *kcp.KCP
	Services []*kube.Cluster
	// FollowExports has changed told of the exports that NewSearch finds, for as long as the function that it returns runs.
	FollowExports func(changed func(context.Context, []kcp.Export)) (run func(context.Context))
	Paths         *kcp.Paths
	// ExportsAreNamed says that the user chose the exports.
	ExportsAreNamed bool
	// Syncers must have one with Objects. Those without are ignored.
	Syncers []syncer.Syncer
	// Listeners holds, by a syncer's name, who is told what each plan finds out about it.
	Listeners map[string]Listener
	// Trace is as in match.Config.
	Trace func(message string, keysAndValues ...any)

	queue    *queue
	unread   unreadErrors
	links    kube.Links
	routes   *kcp.Routes
	bindings *kcp.Bindings
	syncers  []*watchedSyncer
	// laterPublications runs the watches of publications that an export has called for.
	laterPublications sync.WaitGroup

	// mu guards the rest, and the syncers' catalogs.
	mu      sync.Mutex
	exports []kcp.Export
	// awaited holds the watches of publications that have neither answered nor failed. Nothing is planned while there are any.
	awaited   map[publicationsKey]bool
	resources map[resourceKey]*resource
	// finalizedBy holds the exports that no syncer claims, and of which an object has had a syncer's finalizer.
	finalizedBy map[kcp.Ref]*watchedSyncer
	// secrets holds the resources that are known to be Secrets.
	secrets map[string]bool
	// notes holds the last text of each note.
	notes map[string]string
	// settings holds each different syncer.Settings seen so far, so that a task's key can name one by its index.
	settings []syncer.Settings
	tasks    task.Set[taskKey]
}

// watchedSyncer is a syncer, with what the service clusters publish through it.
type watchedSyncer struct {
	syncer.Objects
	name    string
	catalog syncer.Catalog
	// started says that its publications are being watched.
	started bool
}

type publicationsKey struct {
	syncer  *watchedSyncer
	service int
}

// NewSearch returns the source that follows the named exports or, without any, those that the syncers serve. The caller sets its Changed.
func NewSearch(env source.Env, k *kcp.KCP, named []kcp.Ref, syncers []syncer.Syncer) *kcp.Exports {
	var names []string
	for _, s := range syncers {
		if s.Objects != nil || s.InPlace != nil {
			names = append(names, s.Name)
		}
	}
	return &kcp.Exports{
		Env: env, KCP: k, Named: named, SyncerNames: strings.Join(names, " or "),
		IsServed: func(export kube.Meta) bool { return syncer.Follows(syncers, export) },
	}
}

// Start implements source.Source.
func (w *Watcher) Start() func(context.Context) {
	w.queue = newQueue(w.Env, &w.unread)
	w.routes = &kcp.Routes{KCP: w.KCP}
	w.bindings = &kcp.Bindings{Env: w.Env, Routes: w.routes, Paths: w.Paths}
	w.awaited, w.resources = map[publicationsKey]bool{}, map[resourceKey]*resource{}
	w.secrets, w.notes, w.finalizedBy = map[string]bool{}, map[string]string{}, map[kcp.Ref]*watchedSyncer{}

	runs := []func(context.Context){w.queue.ticks}
	for _, s := range w.Syncers {
		if s.Objects == nil {
			continue
		}
		watched := &watchedSyncer{Objects: s.Objects, name: s.Name, catalog: s.Objects.NewCatalog(w.Services)}
		w.syncers = append(w.syncers, watched)
	}
	// The first syncer's publications are read while the exports are searched for. Another's are
	// read only once an export is its own, so that no user needs rights for a syncer that they do not run.
	runs = append(runs, w.startPublications(w.syncers[0])...)
	runs = append(runs, w.FollowExports(func(ctx context.Context, all []kcp.Export) { w.replan(ctx, func() { w.exports = all }) }))
	return func(ctx context.Context) {
		var worker sync.WaitGroup
		worker.Go(w.queue.run)
		task.All(runs...)(ctx)
		w.laterPublications.Wait()
		w.tasks.Wait()
		close(w.queue.work)
		worker.Wait()
	}
}

// syncerOf returns the syncer that serves an export, or nil.
func (w *Watcher) syncerOf(export kube.Meta) *watchedSyncer {
	for _, s := range w.syncers {
		if s.AgentOf(export) != "" {
			return s
		}
	}
	return nil
}

// syncerFor is syncerOf, with the first syncer for an export that none claims: its publications tell whether it serves that too.
func (w *Watcher) syncerFor(e kcp.Export) *watchedSyncer {
	return cmp.Or(w.syncerOf(e.Metadata), w.syncers[0])
}

// startPublications announces the watches of a syncer's publications, and returns the functions that run them.
// It returns none if they have started before.
func (w *Watcher) startPublications(s *watchedSyncer) (runs []func(context.Context)) {
	if s.started {
		return nil
	}
	s.started = true
	for i := range w.Services {
		runs = append(runs, w.followPublications(s, i))
	}
	return runs
}

// followPublications announces the watch of one syncer's publications in one service cluster, and returns the function that runs it.
func (w *Watcher) followPublications(s *watchedSyncer, service int) func(context.Context) {
	key := publicationsKey{s, service}
	w.awaited[key] = true
	reporter := w.Announce(event.Health{Area: event.AreaSync, Name: s.PublicationKind() + "s in " + w.Services[service].Name(), Helper: true, Configuration: true})
	return func(ctx context.Context) {
		report := func(err error) {
			w.replan(ctx, func() { delete(w.awaited, key) })
			if source.Is(err, event.Absent) {
				err = source.Absent("there are none, so %s does not run there; check --service-context", s.name)
			}
			reporter.Report(err)
		}
		s.catalog.Follow(ctx, w.Env, service, report, func(change func()) {
			w.replan(ctx, func() {
				change()
				delete(w.awaited, key)
			})
		})
	}
}
