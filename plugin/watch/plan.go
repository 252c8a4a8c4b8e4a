package watch

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/event"
	"github.com/kcp-metrics/kubectl-kcp-metrics/plugin/kube"
)

type resourceKey struct {
	export Ref
	name   string
}

// resource is one resource of one export, as it was last planned.
type resource struct {
	matcher *matcher
	// title names it among the sources.
	title string
	// layout and rules tell when the matcher, or its feeds, must be set up again.
	layout, rules string
}

// plan holds the tasks that should run. A task is started again when its key changes.
type plan struct {
	tasks     map[string]func() func(context.Context)
	resources map[resourceKey]*resource
	alone     map[Ref]bool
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
			w.queue.do(func(at instant) {
				r.matcher.arrange(layout{}, at)
				delete(w.queue.matchers, r.matcher)
			})
		}
	}
	w.resources = p.resources
	w.note("unbound", unbound, "no workspace is bound to %s yet")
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
	published := map[string][]*Published{}
	alone := true
	for _, schema := range e.schemas {
		published[schema] = make([]*Published, len(w.Services))
		// When a CRD changes, the PublishedResource names its new schema a moment before the export does.
		publishes := func(p Published) bool {
			return p.Status.ResourceSchemaName == schema || w.served[e.Ref] && resourceOf(p.Status.ResourceSchemaName) == resourceOf(schema)
		}
		for i, all := range w.published {
			if j := slices.IndexFunc(all, publishes); j >= 0 {
				alone = false
				if all[j].enabled() {
					published[schema][i] = &all[j]
				}
			}
		}
	}
	// An export that was served keeps its columns while its last PublishedResource is replaced.
	if w.served[e.Ref] = w.served[e.Ref] || !alone; !w.served[e.Ref] {
		p.alone[e.Ref] = true
	}
	alone = p.alone[e.Ref]
	for _, url := range e.endpoints {
		name := fmt.Sprintf("workspaces of %s on %s", e.Ref, w.shardName(url))
		p.tasks[fmt.Sprint("bindings", url, alone)] = func() func(context.Context) { return w.followBindings(name, url, e, alone) }
	}
	for _, schema := range e.schemas {
		name := resourceOf(schema)
		if alone {
			w.planResource(p, e, name, nil)
		} else if cmp.Or(published[schema]...) != nil {
			w.planResource(p, e, name, published[schema])
		}
	}
}

// resourceOf returns PLURAL.GROUP of a schema's name, which has a version before that.
func resourceOf(schema string) string {
	_, name, _ := strings.Cut(schema, ".")
	return name
}

func (w *Watcher) resource(p *plan, key resourceKey) *resource {
	r := w.resources[key]
	if r == nil {
		r = &resource{matcher: newMatcher(key.name, w.Sink, w.queue.nextID), title: key.name}
		for _, others := range []map[resourceKey]*resource{w.resources, p.resources} {
			for _, other := range others {
				if other.title == key.name {
					r.title = key.name + " of " + key.export.String()
				}
			}
		}
		w.queue.do(func(instant) { w.queue.matchers[r.matcher] = true })
	}
	p.resources[key] = r
	return r
}

// planResource plans one resource. published has each service's PublishedResource or nil, and is empty for kcp's side alone.
func (w *Watcher) planResource(p *plan, e export, name string, published []*Published) {
	r := w.resource(p, resourceKey{e.Ref, name})
	m := r.matcher
	plural, group, _ := strings.Cut(name, ".")
	kind := kube.Kind{Group: group, Plural: plural}
	l := layout{agent: e.agent, shards: e.endpoints}
	filters, namespaceFilters := make([]labels.Selector, len(published)), make([]labels.Selector, len(published))
	for i, pr := range published {
		l.offers = append(l.offers, offer{name: w.Services[i].Name(), published: pr != nil})
		if pr != nil {
			kind.Version = cmp.Or(kind.Version, pr.kcpVersion())
			filters[i], namespaceFilters[i] = selector(pr.Spec.Filter.Resource), selector(pr.Spec.Filter.Namespace)
			l.offers[i].filtersNamespaces = namespaceFilters[i] != nil
		}
	}
	if text := fmt.Sprint(l); text != r.layout {
		r.layout = text
		w.queue.do(func(at instant) { m.arrange(l, at) })
	}
	mutations := mutationsOf(published)
	rules := fmt.Sprint(kind, mutations, filters, namespaceFilters)
	if r.rules != "" && r.rules != rules {
		w.Emit(event.Note{Area: event.AreaSync, Key: "rules " + r.title, Gap: true, Text: fmt.Sprintf(
			"%s: listed again at %s, as its PublishedResource changed; what changed meanwhile gives no sample", r.title, event.TimeOfDay(w.Clock.Now()))})
	}
	r.rules = rules

	for _, url := range e.endpoints {
		title := r.title + " on " + w.shardName(url)
		p.tasks[fmt.Sprint("objects", name, url, rules)] = func() func(context.Context) {
			return w.shardFeed(m, e, url, kind).start(title, digester{mutations: mutations, filters: filters})
		}
		if slices.ContainsFunc(namespaceFilters, isFilter) {
			p.tasks[fmt.Sprint("namespaces", name, url, rules)] = func() func(context.Context) {
				return w.followNamespaces("namespaces for "+title, url, e, m, namespaceFilters)
			}
		}
	}
	for i, pr := range published {
		if pr != nil {
			p.tasks[fmt.Sprint("copies", e.Ref, name, i, pr.Local(), mutations)] = func() func(context.Context) {
				return w.serviceFeed(m, i, pr.Local()).start(r.title+" in "+w.Services[i].Name(), digester{isCopy: true, mutations: mutations})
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
