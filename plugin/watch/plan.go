package watch

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kube"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/match"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/syncer/syncagent"
)

type resourceKey struct {
	export Ref
	name   string
}

// resource is one resource of one export, as it was last planned.
type resource struct {
	matcher *match.Matcher
	// title names it among the sources.
	title string
	// layout tells when the matcher must be arranged again.
	layout string
	// paired says that a service cluster publishes it.
	paired bool
}

// plan holds the tasks that should run. A task is started again when its key changes.
type plan struct {
	tasks     map[string]func() func(context.Context)
	resources map[resourceKey]*resource
	alone     map[Ref]bool
	// disabled names the PublishedResources that are followed although their synchronization is off.
	disabled []string
}

// replan makes a change to what is known, and then starts and stops watches to match.
func (w *Watcher) replan(ctx context.Context, change func()) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if change(); len(w.heard) < len(w.Services) || ctx.Err() != nil {
		return
	}
	p := plan{tasks: map[string]func() func(context.Context){}, resources: map[resourceKey]*resource{}, alone: map[Ref]bool{}}
	var unbound []string
	for _, workspace := range slices.Sorted(maps.Keys(w.providers)) {
		for _, e := range w.providers[workspace].followed(workspace) {
			if w.planExport(&p, e); len(e.endpoints) == 0 {
				unbound = append(unbound, e.String())
			}
		}
	}
	w.tasks.Keep(ctx, slices.Sorted(maps.Keys(p.tasks)), func(key string) func(context.Context) { return p.tasks[key]() })
	for key, r := range w.resources {
		if p.resources[key] == nil {
			w.queue.do(func(at time.Time) {
				r.matcher.Arrange(match.Layout{}, at)
				delete(w.queue.matchers, r.matcher)
			})
		}
	}
	w.resources = p.resources
	w.note("unbound", unbound, "no workspace is bound to %s yet")
	w.note("disabled", p.disabled, "synchronization is disabled in the PublishedResource %s, so changes wait")
	var alone []string
	for ref := range p.alone {
		alone = append(alone, ref.String())
	}
	if len(w.Services) == 0 {
		w.note("alone", alone, "only kcp's side of %s is seen; add --service-context NAME to get down and up")
	} else {
		w.note("alone", alone, "only kcp's side of %s is seen, as no service cluster given publishes it; check --service-context")
	}
}

func (w *Watcher) note(key string, exports []string, text string) {
	note := event.Note{Area: event.AreaSync, Key: key}
	if slices.Sort(exports); len(exports) > 0 {
		note.Text = fmt.Sprintf(text, strings.Join(exports, ", "))
	}
	if w.notes[key] != note.Text {
		w.notes[key] = note.Text
		w.Emit(note)
	}
}

func (w *Watcher) planExport(p *plan, e export) {
	published := map[string][]*syncagent.Published{}
	alone := true
	for _, schema := range e.schemas {
		published[schema] = w.publishersOf(e, schema)
		alone = alone && published[schema] == nil
	}
	if alone {
		p.alone[e.Ref] = true
	}
	for _, url := range e.endpoints {
		name := fmt.Sprintf("workspaces of %s on %s", e.Ref, w.shardName(url))
		p.tasks[fmt.Sprint("bindings", url, alone)] = func() func(context.Context) { return w.followBindings(name, url, e, alone) }
	}
	for _, schema := range e.schemas {
		w.planResource(p, e, resourceOf(schema), published[schema])
	}
}

// publishersOf returns each service cluster's PublishedResource for a schema of an export, or nil if none has one.
// One that is disabled counts only if no other is enabled: the tenants' changes then wait for it.
func (w *Watcher) publishersOf(e export, schema string) []*syncagent.Published {
	// When a CRD changes, the PublishedResource names its new schema a moment before the export does.
	known := w.resources[resourceKey{e.Ref, resourceOf(schema)}]
	publishes := func(p syncagent.Published) bool {
		name := p.Status.ResourceSchemaName
		return name == schema || known != nil && known.paired && resourceOf(name) == resourceOf(schema)
	}
	for _, enabled := range []bool{true, false} {
		published := make([]*syncagent.Published, len(w.Services))
		for i, all := range w.published {
			if j := slices.IndexFunc(all, func(p syncagent.Published) bool { return publishes(p) && p.Enabled() == enabled }); j >= 0 {
				published[i] = &all[j]
			}
		}
		if cmp.Or(published...) != nil {
			return published
		}
	}
	return nil
}

// sharesCopies reports whether a service cluster publishes a kind as another resource too.
func (w *Watcher) sharesCopies(service int, p *syncagent.Published) bool {
	return slices.ContainsFunc(w.published[service], func(other syncagent.Published) bool {
		sameKind := other.Local().Group == p.Local().Group && other.Local().Kind == p.Local().Kind
		return sameKind && resourceOf(other.Status.ResourceSchemaName) != resourceOf(p.Status.ResourceSchemaName)
	})
}

// resourceOf returns PLURAL.GROUP of a schema's name, which has a version before that.
func resourceOf(schema string) string {
	_, name, _ := strings.Cut(schema, ".")
	return name
}

func (w *Watcher) resource(p *plan, key resourceKey) *resource {
	r := w.resources[key]
	if r == nil {
		r = &resource{title: key.name, matcher: match.New(match.Config{
			Resource: key.name, Syncer: syncagent.Syncer(nil), Sink: w.Sink, NextID: w.queue.nextID,
			ShardOf: func(cluster string) string { return w.queue.shards[boundWorkspace{key.export, cluster}] },
		})}
		for _, others := range []map[resourceKey]*resource{w.resources, p.resources} {
			for _, other := range others {
				if other.title == key.name {
					r.title = key.name + " of " + key.export.String()
				}
			}
		}
		w.queue.do(func(time.Time) { w.queue.matchers[r.matcher] = true })
	}
	p.resources[key] = r
	return r
}

// planResource plans one resource. published has each service's PublishedResource or nil, and is empty for kcp's side alone.
func (w *Watcher) planResource(p *plan, e export, name string, published []*syncagent.Published) {
	r := w.resource(p, resourceKey{e.Ref, name})
	r.paired = published != nil
	m := r.matcher
	plural, group, _ := strings.Cut(name, ".")
	kind := kube.Kind{Group: group, Plural: plural}
	filters, namespaceFilters := syncagent.FiltersOf(published)
	layout := match.Layout{Agent: e.agent, Shards: e.endpoints, ExpectsCopies: !r.paired && len(w.Services) > 0 && e.agent != ""}
	for i, pr := range published {
		service := match.Service{Name: w.Services[i].Name(), Published: pr != nil, FiltersObjects: filters[i] != nil, FiltersNamespaces: namespaceFilters[i] != nil}
		if pr != nil {
			kind.Version, service.SharesCopies = cmp.Or(kind.Version, pr.KCPVersion()), w.sharesCopies(i, pr)
			if !pr.Enabled() {
				p.disabled = append(p.disabled, pr.Metadata.Name+" of "+service.Name)
			}
		}
		layout.Services = append(layout.Services, service)
	}
	if text := fmt.Sprint(layout); text != r.layout {
		r.layout = text
		w.queue.do(func(at time.Time) { m.Arrange(layout, at) })
	}
	mutations := syncagent.MutationsOf(published)
	rules := fmt.Sprint(kind, mutations, filters, namespaceFilters)

	origins := match.Digester{Syncer: syncagent.Syncer(nil), Mutations: mutations}
	if filters.Any() {
		origins.Refusals = func(labels match.Entries) uint64 { return filters.Refusals(labels) }
	}
	for _, url := range e.endpoints {
		title := r.title + " on " + w.shardName(url)
		p.tasks[fmt.Sprint("objects", name, url, rules)] = func() func(context.Context) { return w.shardFeed(m, title, e, url, kind).start(origins) }
		if namespaceFilters.Any() {
			p.tasks[fmt.Sprint("namespaces", name, url, rules)] = func() func(context.Context) {
				return w.followNamespaces("namespaces for "+title, url, e, m, namespaceFilters)
			}
		}
	}
	for i, pr := range published {
		if pr != nil {
			p.tasks[fmt.Sprint("copies", e.Ref, name, i, pr.Local(), mutations, pr.Spec.EnableWorkspacePaths)] = func() func(context.Context) {
				copies := match.Digester{Syncer: syncagent.Syncer(pr), Copies: true, Mutations: mutations}
				return w.serviceFeed(m, r.title+" in "+w.Services[i].Name(), i, pr.Local()).start(copies)
			}
		}
	}
}

func (w *Watcher) shardName(url string) string {
	if name := w.KCP.ShardAt(url); name != "" {
		return "shard " + name
	}
	base, _, _ := strings.Cut(url, "/services/")
	return strings.TrimPrefix(base, "https://")
}
