package watch

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kcp"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kube"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/match"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/syncer"
)

// This file plans the watches of the exports whose provider answers on the objects in kcp.

// servedBy returns the syncer that copies an export's objects, or nil if they are answered in place. An old syncer does not
// mark its export, and is known by a service cluster that publishes one of the resources, or by its finalizer on an object.
func (w *Watcher) servedBy(p *plan, e kcp.Export) (s *watchedSyncer, onlyByFinalizer bool) {
	if s := w.syncerOf(e.Metadata); s != nil {
		return s, false
	}
	for _, s := range w.syncers {
		if slices.ContainsFunc(e.Schemas, func(schema string) bool { return s.catalog.Resource(schema, p.schemas).Services != nil }) {
			return s, false
		}
	}
	s = w.finalizedBy[e.Ref]
	return s, s != nil
}

// Incidental returns a function that reports whether a run can do without an export: the user asked about
// some service clusters, and the search came across this export, which no syncer claims.
func Incidental(syncers []syncer.Syncer, hasServices, exportsAreNamed bool) func(export kube.Meta) bool {
	return func(export kube.Meta) bool { return hasServices && !exportsAreNamed && !syncer.Claims(syncers, export) }
}

func (w *Watcher) isIncidental(export kube.Meta) bool {
	return Incidental(w.Syncers, len(w.Services) > 0, w.ExportsAreNamed)(export)
}

func (w *Watcher) planInPlace(ctx context.Context, p *plan, e kcp.Export) {
	for _, schema := range e.Schemas {
		key := resourceKey{export: e.Ref, name: kcp.ResourceOf(schema)}
		if w.isSecret(p, key.name, false) {
			continue
		}
		r := w.resources[key]
		if r == nil {
			r = w.newResource(p, key, key.name+" in place", match.NewInPlace(match.InPlaceConfig{
				Export: e.String(), Resource: key.name, Sink: w.Sink, NextID: w.IDs.Next, Trace: w.Trace,
				SawSyncer: func(finalizer string) { w.sawFinalizer(ctx, e.Ref, finalizer) },
			}))
		}
		p.resources[key] = r
		w.arrange(r, match.Layout{Shards: e.Endpoints})
		for _, url := range e.Endpoints {
			p.add(taskKey{collection: origins, resource: key.name, route: w.routes.Update(e, url), sides: kcp.InPlace}, func() func(context.Context) {
				return w.inPlaceFeed(r, e, schema, url).start(syncer.InPlaceAmong(w.Syncers).Digester(w.Syncers))
			})
		}
	}
	if e.Complete && len(e.Endpoints) == 0 && !w.isIncidental(e.Metadata) {
		p.notes.unbound = append(p.notes.unbound, e.String())
	}
	w.planBindings(p, e, kcp.InPlace)
}

func (w *Watcher) inPlaceFeed(r *resource, e kcp.Export, schema, url string) *feed {
	m, _ := r.matcher.(*match.InPlaceMatcher) // planInPlace makes no other
	f := w.originsFeed(m, r.title+" on "+w.KCP.ShardName(url), e, url, func(ctx context.Context) (kube.Kind, error) {
		declared, _ := w.KCP.StoredSchema(ctx, e.Workspace, schema) // without it, the objects alone tell how the kind is answered
		answers := syncer.InPlaceAmong(w.Syncers).Answers(declared)
		w.queue.do(func(time.Time) { m.Expect(answers) })
		plural, group, _ := strings.Cut(kcp.ResourceOf(schema), ".")
		return kube.Kind{Group: group, Plural: plural}, nil
	})
	f.health.InPlace, f.health.Optional = true, w.isIncidental(e.Metadata)
	return f
}

// sawFinalizer hands an export to the syncer whose finalizer one of its objects has. It is called on the
// queue's goroutine, for which a new plan waits. Until that is made, a source is starting, so that no run ends in between.
func (w *Watcher) sawFinalizer(ctx context.Context, export kcp.Ref, finalizer string) {
	reporter := w.Announce(event.Health{Area: event.AreaSync, Name: "syncer of " + export.String(), Helper: true, Optional: true})
	go func() {
		defer reporter.Retire()
		w.replan(ctx, func() {
			w.finalizedBy[export] = w.syncers[slices.IndexFunc(w.syncers, func(s *watchedSyncer) bool { return s.Marks().Finalizer == finalizer })]
		})
	}()
}
