package watch

import (
	"cmp"
	"context"
	"reflect"
	"slices"
	"strings"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kcp"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/match"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/source"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/syncer"
)

// Listener is told of a syncer's exports each time that they are planned. Its methods must not block.
type Listener interface {
	// SawAgent takes the name of the instance that serves an export, which may be empty.
	SawAgent(name string)
	// SawDisabled takes the publications of a resource that are switched off, which may be none.
	SawDisabled(event.Disabled)
}

type resourceKey struct {
	export kcp.Ref
	// syncer is nil for a resource that is answered in place.
	syncer *watchedSyncer
	name   string
}

// resource is one resource of one export, as it was last planned.
type resource struct {
	matcher matcher
	// title names it among the sources.
	title string
	// layout is the one that the matcher was last given, or nil.
	layout *match.Layout
}

// collection is what a task watches. Tasks start in this order.
type collection int

const (
	bindings collection = iota
	copies
	namespaces
	origins
	warnings
)

// taskKey holds all that a watch depends on, so that it starts again when any of that changes.
// A field that does not apply to the collection is zero.
type taskKey struct {
	collection collection
	resource   string
	// route is for a watch in kcp. export and service are for one in a service cluster.
	route   kcp.RouteKey
	export  kcp.Ref
	service int
	sides   kcp.Sides
	// settings is an index of Watcher.settings.
	settings int
}

// plan holds the watches that should run.
type plan struct {
	// keys holds those of tasks, in the order in which they were planned.
	keys      []taskKey
	tasks     map[taskKey]source.Func
	resources map[resourceKey]*resource
	// schemas holds those of all the exports that are followed.
	schemas map[string]bool
	notes   subjects
	// isAnySynced says that a syncer serves one of them.
	isAnySynced bool
}

func (p *plan) add(key taskKey, start source.Func) {
	p.keys, p.tasks[key] = append(p.keys, key), start
}

// replan makes a change to what is known, and then starts and stops watches to match.
func (w *Watcher) replan(ctx context.Context, change func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	change()
	if ctx.Err() != nil {
		return
	}
	for _, e := range w.exports {
		for _, run := range w.startPublications(w.syncerFor(e)) {
			w.laterPublications.Go(func() { run(ctx) })
		}
	}
	if len(w.awaited) > 0 {
		return
	}
	p := &plan{tasks: map[taskKey]source.Func{}, resources: map[resourceKey]*resource{}, schemas: map[string]bool{}}
	for _, e := range w.exports {
		for _, schema := range e.Schemas {
			p.schemas[schema] = true
		}
	}
	for _, e := range w.exports {
		switch s, onlyByFinalizer := w.servedBy(p, e); {
		case s == nil:
			w.planInPlace(ctx, p, e)
		case onlyByFinalizer && w.isIncidental(e.Metadata): // it is synced to other service clusters than the user asked about
			p.notes.elsewhere = append(p.notes.elsewhere, e.String())
		default:
			w.planExport(p, e, s)
			p.isAnySynced = true
		}
	}
	if !p.isAnySynced && len(w.exports) > 0 && !w.ExportsAreNamed {
		p.notes.unexported = w.publishers()
	}
	slices.SortStableFunc(p.keys, func(a, b taskKey) int { return cmp.Compare(a.collection, b.collection) })
	w.tasks.Keep(ctx, p.keys, func(key taskKey) func(context.Context) { return p.tasks[key].Start() })
	for key, r := range w.resources {
		if p.resources[key] == nil {
			w.queue.do(func(at time.Time) {
				r.matcher.Arrange(match.Layout{}, at)
				delete(w.queue.matchers, r.matcher)
			})
		}
	}
	w.resources = p.resources
	w.emitNotes(p.notes)
}

// publishers names the service clusters that have any publication.
func (w *Watcher) publishers() (names []string) {
	for _, s := range w.syncers {
		for _, publication := range s.catalog.Publications() {
			names = append(names, w.Services[publication.Service].Name())
		}
	}
	return names
}

// isSecret reports whether a resource must not be read, and notes it if so. copiesAreSecrets is what its publications say now.
func (w *Watcher) isSecret(p *plan, name string, copiesAreSecrets bool) bool {
	if strings.HasPrefix(name+".", "secrets.") || copiesAreSecrets {
		w.secrets[name] = true // never cleared: once their publication has gone, nothing else tells that they are Secrets
	}
	if w.secrets[name] {
		p.notes.secrets = append(p.notes.secrets, name)
	}
	return w.secrets[name]
}

func (w *Watcher) planBindings(p *plan, e kcp.Export, sides kcp.Sides) {
	for _, url := range e.Endpoints {
		p.add(taskKey{collection: bindings, route: w.routes.Update(e, url), sides: sides}, func() func(context.Context) {
			return w.bindings.Start(e, url, sides, func(cluster string, bound bool) { w.queue.bind(boundWorkspace{e.Ref, cluster}, url, bound) })
		})
	}
}

func (w *Watcher) planExport(p *plan, e kcp.Export, s *watchedSyncer) {
	listener := w.Listeners[s.name]
	if listener != nil {
		listener.SawAgent(s.AgentOf(e.Metadata))
	}
	sides := kcp.KCPOnly
	for _, schema := range e.Schemas {
		name, synced := kcp.ResourceOf(schema), s.catalog.Resource(schema, p.schemas)
		if synced.Services != nil {
			sides = kcp.BothSides
		}
		if listener != nil {
			listener.SawDisabled(event.Disabled{Resource: name, Publications: synced.Disabled})
		}
		if !w.isSecret(p, name, synced.IsSecret) {
			w.planResource(p, e, resourceKey{e.Ref, s, name}, synced)
		}
	}
	if sides == kcp.KCPOnly {
		p.notes.kcpOnly = append(p.notes.kcpOnly, e.String())
	}
	if e.Complete && len(e.Endpoints) == 0 {
		p.notes.unbound = append(p.notes.unbound, e.String())
	}
	w.planBindings(p, e, sides)
	for _, url := range e.Endpoints {
		if reason := s.Marks().FailureReason; reason != "" && slices.Contains(e.Claims, event.EventsClaim) {
			p.add(taskKey{collection: warnings, route: w.routes.Update(e, url)}, func() func(context.Context) { return w.followWarnings(e, url, reason) })
		}
	}
}

func (w *Watcher) planResource(p *plan, e kcp.Export, key resourceKey, synced syncer.Resource) {
	r := w.resources[key]
	if r == nil {
		r = w.newResource(p, key, key.name, match.New(match.Config{
			Resource: key.name, Marks: key.syncer.Marks(), Sink: w.Sink, NextID: w.IDs.Next, Trace: w.Trace, Errors: &w.queue.errors, SeesAllObjects: true,
			ShardOf: func(cluster string) string { return w.queue.shards[boundWorkspace{key.export, cluster}] },
		}))
	}
	p.resources[key] = r
	p.notes.disabled = append(p.notes.disabled, synced.Disabled...)
	p.notes.related = append(p.notes.related, synced.Related...)
	if synced.TooManyFilters {
		p.notes.tooManyFilters = append(p.notes.tooManyFilters, key.name)
	}

	m, _ := r.matcher.(*match.Matcher) // a key with a syncer has no other
	agent := key.syncer.AgentOf(e.Metadata)
	layout := match.Layout{Agent: agent, Shards: e.Endpoints, Services: synced.Services, ExpectsCopies: synced.Services == nil && len(w.Services) > 0 && agent != ""}
	w.arrange(r, layout)

	settings := w.indexOf(synced.Origins.Settings)
	for _, url := range e.Endpoints {
		title, route := r.title+" on "+w.KCP.ShardName(url), w.routes.Update(e, url)
		p.add(taskKey{collection: origins, resource: key.name, route: route, settings: settings}, func() func(context.Context) {
			return w.shardFeed(m, title, e, url, synced.Origins.Kind).start(synced.Origins.Digester)
		})
		if slices.ContainsFunc(layout.Services, func(s match.Service) bool { return s.FiltersNamespaces }) {
			p.add(taskKey{collection: namespaces, resource: key.name, route: route, settings: settings}, func() func(context.Context) {
				return w.followNamespaces("namespaces for "+title, url, e, m, synced.Origins.NamespaceRefusals)
			})
		}
	}
	for _, c := range synced.Copies {
		c.Digester.Copies = true
		p.add(taskKey{collection: copies, resource: key.name, export: e.Ref, service: c.Service, settings: w.indexOf(c.Settings)}, func() func(context.Context) {
			return w.serviceFeed(m, r.title+" in "+w.Services[c.Service].Name(), c.Service, c.Kind).start(c.Digester)
		})
	}
}

// arrange gives a resource's matcher a layout, unless it has that already.
func (w *Watcher) arrange(r *resource, layout match.Layout) {
	if !reflect.DeepEqual(r.layout, &layout) {
		r.layout = &layout
		w.queue.do(func(at time.Time) { r.matcher.Arrange(layout, at) })
	}
}

// newResource gives a resource its matcher. It adds the export to a title that another resource has.
func (w *Watcher) newResource(p *plan, key resourceKey, title string, m matcher) *resource {
	r := &resource{title: title, matcher: m}
	for _, others := range []map[resourceKey]*resource{w.resources, p.resources} {
		for _, other := range others {
			if other.title == title {
				r.title = title + " of " + key.export.String()
			}
		}
	}
	w.queue.do(func(time.Time) { w.queue.matchers[r.matcher] = true })
	return r
}

// indexOf returns the same number for equal settings, and a new one for any others.
func (w *Watcher) indexOf(settings syncer.Settings) int {
	i := slices.IndexFunc(w.settings, func(seen syncer.Settings) bool { return reflect.DeepEqual(seen, settings) })
	if i < 0 {
		i = len(w.settings)
		w.settings = append(w.settings, settings)
	}
	return i
}
